//! The flags of `renderhook serve` that are about rendering.

use std::{num::NonZero, path::PathBuf, time::Duration};

use anyhow::{Result, bail};
use clap::value_parser;
use ipnet::IpNet;
use renderhook_render::{Config, Limits, find_browser};
use renderhook_service::{Files, RenderSettings};

use super::{
    DataFolder, Options,
    options::{parse_duration, parse_network},
};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Rendering")]
pub struct RenderOptions {
    /// Chromium, its headless shell, Chrome or Edge [default: found on PATH and in the usual places]
    #[arg(long, value_name = "PATH")]
    pub browser: Option<PathBuf>,
    /// Run the browser without its sandbox, and as the server's own user even if that is root; for trusted HTML only
    #[arg(long)]
    pub no_browser_sandbox: bool,
    /// Networks from which documents may load assets; any account can read these hosts into a file
    #[arg(long, value_name = "CIDR,…", value_delimiter = ',', value_parser = parse_network)]
    pub allow_assets: Vec<IpNet>,
    /// Renders at once on this node [default: one more than its cores]
    #[arg(long, value_name = "N")]
    pub render_concurrency: Option<NonZero<usize>>,
    /// Idle tabs kept ready, over all accounts; each takes some 30 MiB
    #[arg(long, value_name = "N", default_value_t = 32)]
    pub warm_tabs: usize,
    /// Longest time for one render
    #[arg(long, value_name = "D", default_value = "30s", value_parser = parse_duration)]
    pub render_timeout: Duration,
    /// Most pages in a PDF
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..=50_000))]
    pub max_pages: u32,
    /// Largest file, in MiB
    #[arg(long, value_name = "MIB", default_value_t = 25, value_parser = value_parser!(u16).range(1..=1024))]
    pub max_file_size: u16,
    /// Most memory for one render's page, and for the browser's shared processes, in MiB
    #[arg(long, value_name = "MIB", default_value_t = 1024, value_parser = value_parser!(u16).range(64..))]
    pub max_render_memory: u16,
    /// Most queued and running jobs for one account
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = value_parser!(u32).range(1..))]
    pub max_live_jobs: u32,
    /// How long files are retained [default: as last given, or 30d]
    #[arg(long, value_name = "D",  value_parser = parse_duration)]
    pub file_retention: Option<Duration>,
}

impl RenderOptions {
    /// `None` if there is no browser.
    pub fn browser_config(&self) -> Option<Config> {
        let usual = Config::new(find_browser(self.browser.as_deref())?);
        let limits = Limits {
            time: self.render_timeout,
            pages: self.max_pages,
            file_bytes: usize::from(self.max_file_size) << 20,
            memory_bytes: u64::from(self.max_render_memory) << 20,
            ..usual.limits
        };
        Some(Config {
            sandbox: !self.no_browser_sandbox,
            warm_tabs: self.warm_tabs,
            limits,
            ..usual
        })
    }

    pub(super) fn settings(&self, files: Files) -> RenderSettings {
        // One more, because a render also waits: for the disk, for assets, and between the browser's processes.
        let usual_concurrency = || std::thread::available_parallelism().map_or(1, NonZero::get) + 1;
        let browser = self.browser_config();
        if let (None, Some(named)) = (&browser, &self.browser) {
            tracing::warn!(
                "--browser names {}, which is not a program",
                named.display()
            );
        }
        RenderSettings {
            browser,
            allow_assets: self.allow_assets.clone(),
            files,
            concurrency: self
                .render_concurrency
                .map_or_else(usual_concurrency, NonZero::get),
            max_live_jobs: self.max_live_jobs,
        }
    }
}

/// The file storage that the flags name.
pub fn open_files(options: &Options) -> Result<Files> {
    match (&options.files_url, &options.database_url) {
        (Some(url), _) => Ok(Files::at_url(url)?),
        (None, Some(_)) => {
            bail!("with --database-url, give --files-url too: a place that every node sees")
        }
        (None, None) => Ok(Files::in_folder(
            &DataFolder::create(&options.data)?.path(DataFolder::FILES),
        )?),
    }
}
