//! One running Chromium.

mod discover;
pub(crate) mod event;
mod flags;
mod pipe;
mod process;
mod profile;

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};

pub use self::discover::{INSTALL_ADVICE, find_browser, sandbox_is_possible};
pub(crate) use self::{event::Event, pipe::Pipe};
use crate::{Config, failure::Stop};

const WATCH_INTERVAL: Duration = Duration::from_millis(250);

/// Dropping it ends the browser.
pub(crate) struct Browser {
    pub pipe: Pipe,
    pub version: String,
    patience: Duration,
    memory_limit: u64,
    stop: DropGuard,
}

#[derive(Deserialize)]
struct Version {
    product: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProcessList {
    process_info: Vec<ProcessInfo>,
}

#[derive(Deserialize)]
struct ProcessInfo {
    id: i32,
    r#type: String,
}

impl Browser {
    pub async fn start(
        config: &Config,
        stop: CancellationToken,
        tasks: &TaskTracker,
    ) -> Result<Self, Stop> {
        let not_started =
            |why: &str| Stop::BrowserLost(format!("The browser did not start: {why}"));
        let guard = stop.clone().drop_guard();
        let (pipe, ended) =
            process::spawn(config, stop, tasks).map_err(|error| not_started(&error.to_string()))?;
        match timeout(
            config.patience,
            pipe.call(None, "Browser.getVersion", json!({})),
        )
        .await
        {
            Ok(Ok(Version { product })) => {
                tracing::info!(
                    version = product,
                    sandbox = config.sandbox,
                    "browser started"
                );
                let memory_limit = config.limits.memory_bytes;
                Ok(Self {
                    pipe,
                    version: product,
                    patience: config.patience,
                    memory_limit,
                    stop: guard,
                })
            }
            Ok(Err(_)) => {
                drop(guard);
                Err(not_started(telling_line(&ended.await.unwrap_or_default())))
            }
            Err(_) => Err(not_started("it did not answer in time.")),
        }
    }

    /// Runs beside a render, and returns only if the browser is lost. Most renders end before its first check.
    pub async fn watch(&self) -> Stop {
        loop {
            tokio::select! {
                lost = self.pipe.closed() => return lost,
                () = tokio::time::sleep(WATCH_INTERVAL) => {}
            }
            if let Err(lost) = self.check().await {
                return lost;
            }
        }
    }

    /// Ends a browser that does not answer, and any page that has outgrown the memory limit.
    pub async fn check(&self) -> Result<(), Stop> {
        let list = self
            .pipe
            .call::<ProcessList, _>(None, "SystemInfo.getProcessInfo", json!({}));
        let Ok(list) = timeout(self.patience, list).await else {
            self.stop.token().cancel();
            return Err(Stop::BrowserLost("The browser stopped answering.".into()));
        };
        let pages = list?
            .process_info
            .into_iter()
            .filter(|process| process.r#type == "renderer");
        for page in pages
            .filter(|page| private_memory(page.id).is_some_and(|bytes| bytes > self.memory_limit))
        {
            // It may have ended by itself.
            let _ = Pid::from_raw(page.id).map(|pid| kill_process(pid, Signal::KILL));
        }
        Ok(())
    }
}

/// Known on Linux only. Elsewhere the limit binds the script heap alone.
fn private_memory(pid: i32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"))?
        .split_whitespace()
        .next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

/// Chromium's output is mostly noise: the cause is its fatal line, or else its last.
fn telling_line(errors: &str) -> &str {
    let cause = errors
        .lines()
        .find(|line| line.contains("FATAL") || line.contains("sandbox"));
    cause
        .or(errors.trim().lines().last())
        .unwrap_or("it exited without a word.")
}
