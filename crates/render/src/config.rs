//! How to run the browser, and what one render may use.

use std::{path::PathBuf, time::Duration};

#[derive(Debug, Clone)]
pub struct Config {
    pub browser: PathBuf,
    /// With it, a server that runs as root also starts the browser as an unprivileged user.
    pub sandbox: bool,
    /// Where the browser's profile goes.
    pub scratch: PathBuf,
    /// A program that calls [`crate::pdf_worker::serve`] when its argument is [`crate::pdf_worker::SUBCOMMAND`].
    pub pdf_worker: PathBuf,
    /// How many idle tabs to keep, over all accounts.
    pub warm_tabs: usize,
    /// How long the browser may take to start, or to respond to a command, before it is replaced.
    pub response_timeout: Duration,
    /// How long the browser may take to draw an empty page before its shared processes count as stuck.
    pub stall_timeout: Duration,
    pub limits: Limits,
}

/// Each is for one render.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub time: Duration,
    pub pages: u32,
    pub file_bytes: usize,
    pub memory_bytes: u64,
    /// Requests for assets, redirects included.
    pub assets: usize,
    /// For one asset; all of them together may be five times this.
    pub asset_bytes: usize,
    pub asset_time: Duration,
}

impl Config {
    pub fn new(browser: PathBuf) -> Self {
        Self {
            browser,
            sandbox: true,
            scratch: std::env::temp_dir(),
            pdf_worker: "renderhook".into(),
            warm_tabs: 32,
            response_timeout: Duration::from_secs(20),
            stall_timeout: Duration::from_secs(4),
            limits: Limits::default(),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(30),
            pages: 100,
            file_bytes: 25 << 20,
            memory_bytes: 1 << 30,
            assets: 200,
            asset_bytes: 10 << 20,
            asset_time: Duration::from_secs(10),
        }
    }
}
