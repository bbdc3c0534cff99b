//! Holds all of a browser's processes to the limits while it has work.
//!
//! Each page has a process of its own, which can be ended alone. The others are shared: one draws every page's filters
//! and layers, and one holds every page's blobs and storage. Nothing says which job made a shared process stick or
//! grow, so the whole browser is ended, and each of its jobs is tried again in a browser of its own.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::Pipe;
use crate::{Config, failure::RenderError, tab::Tab};

const MEMORY_INTERVAL: Duration = Duration::from_millis(100);
/// Most renders end sooner, and cause no probe.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// What the shared processes use with many tabs open and none at work.
const SHARED_BASELINE_BYTES: u64 = 192 << 20;

pub(crate) enum Tenancy {
    Shared,
    /// For one job, which may keep the shared processes busy until its time is up. The function is called if the job
    /// does what would have harmed others.
    Private(Box<dyn Fn() + Send + Sync>),
}

pub(crate) struct Watchdog {
    pipe: Pipe,
    tenancy: Tenancy,
    stop: CancellationToken,
    response_timeout: Duration,
    stall_timeout: Duration,
    memory_limit: u64,
    /// When each job in progress began.
    jobs: watch::Sender<Vec<Instant>>,
    processes: Mutex<Vec<Process>>,
    probe_tab: tokio::sync::Mutex<Option<Tab>>,
    is_over_memory: AtomicBool,
    largest_page_bytes: AtomicU64,
}

/// The browser is watched while one of these exists.
pub(crate) struct WatchedJob<'a> {
    watchdog: &'a Watchdog,
    began: Instant,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProcessList {
    process_info: Vec<Process>,
}

#[derive(Clone, Deserialize)]
struct Process {
    id: i32,
    r#type: String,
}

impl Watchdog {
    pub(super) fn start(
        pipe: Pipe,
        config: &Config,
        tenancy: Tenancy,
        stop: CancellationToken,
    ) -> Arc<Self> {
        let watchdog = Arc::new(Self {
            pipe,
            tenancy,
            stop,
            response_timeout: config.response_timeout,
            stall_timeout: config.stall_timeout,
            memory_limit: config.limits.memory_bytes,
            jobs: watch::Sender::default(),
            processes: Mutex::default(),
            probe_tab: Default::default(),
            is_over_memory: AtomicBool::new(false),
            largest_page_bytes: AtomicU64::new(0),
        });
        let this = watchdog.clone();
        tokio::spawn(async move {
            // Side by side, because a browser that is filling memory is slow to respond.
            tokio::select! {
                () = this.stop.cancelled() => {}
                _ = async { tokio::join!(this.list_processes(), this.limit_memory(), this.detect_stalls()) } => {}
            }
        });
        watchdog
    }

    pub fn watch_job(&self) -> WatchedJob<'_> {
        let began = Instant::now();
        self.jobs.send_modify(|jobs| jobs.push(began));
        WatchedJob {
            watchdog: self,
            began,
        }
    }

    /// For a private browser: whether `error` came of its job passing the memory limit.
    pub fn blames_memory(&self, error: &RenderError) -> bool {
        // The script engine ends a page at the limit by itself, which can be between two measurements.
        let was_growing = !cfg!(target_os = "linux")
            || self.largest_page_bytes.load(Ordering::Relaxed) > self.memory_limit / 4;
        self.is_over_memory.load(Ordering::Relaxed)
            || (matches!(error, RenderError::PageCrashed) && was_growing)
    }

    /// Ends a shared browser that can no longer draw. An error means that the browser is gone.
    pub async fn require_progress(&self) -> Result<(), RenderError> {
        if !self.draws_in_time().await {
            self.report_harm("one of its shared processes is stuck");
        }
        match self.pipe.is_closed() {
            true => Err(self.pipe.closed().await),
            false => Ok(()),
        }
    }

    async fn until_busy(&self) {
        // The sender is in `self`, so this cannot fail.
        let _ = self
            .jobs
            .subscribe()
            .wait_for(|jobs| !jobs.is_empty())
            .await;
    }

    async fn list_processes(&self) {
        loop {
            self.until_busy().await;
            let list =
                self.pipe
                    .call::<ProcessList, _>(None, "SystemInfo.getProcessInfo", json!({}));
            match timeout(self.response_timeout, list).await {
                Ok(list) => {
                    *self.processes.lock() = list.map(|list| list.process_info).unwrap_or_default()
                }
                Err(_) => return self.end("it has stopped responding"),
            }
            sleep(MEMORY_INTERVAL).await;
        }
    }

    async fn limit_memory(&self) {
        loop {
            self.until_busy().await;
            sleep(MEMORY_INTERVAL).await;
            let processes = self.processes.lock().clone();
            let mut shared_bytes = 0;
            for process in processes {
                let bytes = resident_memory(process.id).unwrap_or_default();
                if process.r#type != "renderer" {
                    shared_bytes += bytes;
                    continue;
                }
                self.largest_page_bytes.fetch_max(bytes, Ordering::Relaxed);
                if bytes > self.memory_limit {
                    self.is_over_memory.store(true, Ordering::Relaxed);
                    // It may have ended by itself.
                    let _ = Pid::from_raw(process.id).map(|pid| kill_process(pid, Signal::KILL));
                }
            }
            if shared_bytes > self.memory_limit.saturating_add(SHARED_BASELINE_BYTES) {
                self.is_over_memory.store(true, Ordering::Relaxed);
                self.report_harm("its shared processes passed the memory limit");
                return self.stop.cancel();
            }
        }
    }

    async fn detect_stalls(&self) {
        loop {
            self.until_busy().await;
            sleep(PROBE_INTERVAL).await;
            let has_slow_job = self
                .jobs
                .borrow()
                .iter()
                .any(|began| began.elapsed() >= PROBE_INTERVAL);
            if has_slow_job && !self.draws_in_time().await {
                return self.report_harm("one of its shared processes is stuck");
            }
        }
    }

    /// False only for a timeout. After any other failure, the next probe starts from a new tab.
    async fn draws_in_time(&self) -> bool {
        let mut probe_tab = self.probe_tab.lock().await;
        let tab = match probe_tab.take() {
            Some(tab) => tab,
            None => {
                match timeout(self.response_timeout, Tab::open_probe(self.pipe.clone())).await {
                    Ok(Ok(tab)) => tab,
                    outcome => return outcome.is_ok(),
                }
            }
        };
        let screenshot =
            tab.call::<IgnoredAny, _>("Page.captureScreenshot", json!({"optimizeForSpeed": true}));
        let mut tab = tab;
        let outcome = timeout(self.stall_timeout, async {
            tokio::select! {
                drawn = screenshot => drawn.is_ok(),
                _ = tab.crashed() => false,
            }
        });
        let outcome = outcome.await;
        *probe_tab = (outcome == Ok(true)).then_some(tab);
        outcome.is_ok()
    }

    fn report_harm(&self, why: &str) {
        match &self.tenancy {
            Tenancy::Shared => self.end(why),
            Tenancy::Private(on_harm) => on_harm(),
        }
    }

    fn end(&self, why: &str) {
        if !self.stop.is_cancelled() {
            tracing::warn!("replacing the browser, because {why}");
            self.stop.cancel();
        }
    }
}

impl Drop for WatchedJob<'_> {
    fn drop(&mut self) {
        self.watchdog.jobs.send_if_modified(|jobs| {
            let index = jobs.iter().position(|began| *began == self.began);
            index.map(|index| jobs.swap_remove(index));
            false
        });
    }
}

/// Without mapped files, which are mostly the program itself. Known on Linux only; elsewhere the limit binds the script
/// heap alone.
fn resident_memory(pid: i32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status.lines().filter_map(|line| {
        let amount = line
            .strip_prefix("RssAnon:")
            .or(line.strip_prefix("RssShmem:"))?;
        amount.split_whitespace().next()?.parse::<u64>().ok()
    });
    Some(kibibytes.sum::<u64>() << 10)
}
