//! Where a browser is.

use std::path::{Path, PathBuf};

pub const INSTALL_ADVICE: &str = "Install Chromium (Debian: apt install chromium-headless-shell; Fedora: dnf install \
    chromium-headless) or Google Chrome (Ubuntu: its .deb, since apt's chromium is a snap; macOS: brew install --cask \
    google-chrome), or name one with --browser.";

pub const SANDBOX_ADVICE: &str = "For its sandbox, allow user namespaces (in Docker, with a seccomp profile that \
    permits them; on Ubuntu, use Google Chrome's .deb, which has an AppArmor profile, and not the snap), or install the chromium-sandbox package. \
    A server that runs as root starts the browser as the user nobody, who must be able to run it and to enter TMPDIR. \
    If all HTML is your own, --no-browser-sandbox does without both.";

/// Best first: the headless shell starts and opens tabs faster than a full browser.
const NAMES: &[&str] = &[
    "chromium-headless-shell",
    "chrome-headless-shell",
    "headless_shell",
    // Before Chromium, which on Ubuntu is a snap.
    "google-chrome-stable",
    "chromium",
    "chromium-browser",
    "Chromium",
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
