//! Where a browser is.

use std::path::{Path, PathBuf};

pub const INSTALL_ADVICE: &str = "Install Chromium (apt install chromium-headless-shell, dnf install chromium-headless, \
                                  or brew install --cask google-chrome), or name one with --browser.";

/// Best first: the headless shell starts and opens tabs faster than a full browser.
const NAMES: &[&str] = &[
    "chromium-headless-shell",
    "chrome-headless-shell",
    "headless_shell",
    "chromium",
    "chromium-browser",
    "Chromium",
    "google-chrome-stable",
    "google-chrome",
    "chrome",
    "Google Chrome",
    "microsoft-edge-stable",
    "microsoft-edge",
    "Microsoft Edge",
];

const USUAL_FOLDERS: &[&str] = &[
    "/usr/bin",
    "/usr/local/bin",
    "/usr/lib64/chromium-browser",
    "/opt/google/chrome",
    "/opt/homebrew/bin",
    "/snap/bin",
    "/Applications/Chromium.app/Contents/MacOS",
    "/Applications/Google Chrome.app/Contents/MacOS",
    "/Applications/Microsoft Edge.app/Contents/MacOS",
];

/// The program that was `named`, by path or by name, or else the best browser on `PATH` or in the usual places.
pub fn find_browser(named: Option<&Path>) -> Option<PathBuf> {
    let names = named.map_or_else(|| NAMES.iter().map(Path::new).collect(), |name| vec![name]);
    let usual = |name| {
        which::which_in_global(name, Some(USUAL_FOLDERS.join(":")))
            .ok()?
            .next()
    };
    let found = names
        .into_iter()
        .find_map(|name| which::which(name).ok().or_else(|| usual(name)));
    std::path::absolute(found?).ok()
}

/// Chromium refuses to start its sandbox as root.
pub fn sandbox_is_possible() -> bool {
    !rustix::process::geteuid().is_root()
}
