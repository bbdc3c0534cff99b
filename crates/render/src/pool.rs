//! A browser and its idle tabs. Opening a tab takes about 100 ms, so tabs are reused, but each only for one account.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{task::JoinHandle, time::timeout};

use crate::{
    browser::Browser,
    failure::RenderError,
    tab::{Document, Tab},
};

/// Whatever Chromium leaks in a tab is given back after this many jobs.
const JOBS_PER_TAB: u32 = 500;
const JOBS_PER_SCRIPT_TAB: u32 = 100;
/// An idle tab drops its last document, which could go on animating and is a customer's data.
const BLANK_AFTER: Duration = Duration::from_secs(5);
const CLOSE_AFTER: Duration = Duration::from_secs(300);
const OPEN_TIMEOUT: Duration = Duration::from_secs(60);
/// A page that takes longer to leave is still running something.
const RENEW_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Pool {
    pub browser: Browser,
    capacity: usize,
    /// Least recently used first.
    idle: Mutex<VecDeque<IdleTab>>,
}

struct IdleTab {
    account: String,
    runs_scripts: bool,
    since: Instant,
    slot: Slot,
}

enum Slot {
    Ready(Box<Tab>),
    /// It is getting a new document, and is closed if that fails.
    Renewing(JoinHandle<Option<Box<Tab>>>),
}

impl Pool {
    pub fn new(browser: Browser, capacity: usize) -> Arc<Self> {
        let pool = Arc::new(Self {
            browser,
            capacity,
            idle: Mutex::default(),
        });
        tokio::spawn(sweep(Arc::downgrade(&pool)));
        pool
    }

    pub async fn take(&self, account: &str, runs_scripts: bool) -> Result<Tab, RenderError> {
        while let Some(slot) = self.take_idle(account, runs_scripts) {
            let tab = match slot {
                Slot::Ready(tab) => Some(tab),
                Slot::Renewing(renewal) => renewal.await.ok().flatten(),
            };
            if let Some(mut tab) = tab
                && tab.wake()
            {
                return Ok(*tab);
            }
        }
        // In a task of its own, so that cancelling a job cannot leave a half-made context behind.
        let opening = timeout(
            OPEN_TIMEOUT,
            Tab::open(self.browser.pipe.clone(), runs_scripts),
        );
        match tokio::spawn(opening).await {
            Ok(Ok(opened)) => opened,
            _ => Err(RenderError::Protocol("a tab did not open".into())),
        }
    }

    /// Only for a tab whose job ran to its end.
    pub fn give_back(&self, account: &str, mut tab: Tab) {
        tab.state.jobs += 1;
        let runs_scripts = tab.runs_scripts;
        let max_jobs = if runs_scripts {
            JOBS_PER_SCRIPT_TAB
        } else {
            JOBS_PER_TAB
        };
        if tab.state.jobs >= max_jobs
            || tab.state.document == Document::Tainted
            || self.capacity == 0
        {
            return;
        }
        let slot = match tab.state.document {
            Document::Spent => renew(Box::new(tab)),
            _ => Slot::Ready(Box::new(tab)),
        };
        let mut idle = self.idle.lock();
        idle.push_back(IdleTab {
            account: account.to_owned(),
            runs_scripts,
            since: Instant::now(),
            slot,
        });
        if idle.len() > self.capacity {
            idle.pop_front();
        }
    }

    /// The most recently used of those that need no waiting for, or else the one that is nearest to ready.
    fn take_idle(&self, account: &str, runs_scripts: bool) -> Option<Slot> {
        let mut idle = self.idle.lock();
        let fits = |tab: &IdleTab| tab.account == account && tab.runs_scripts == runs_scripts;
        let is_ready =
            |tab: &IdleTab| !matches!(&tab.slot, Slot::Renewing(renewal) if !renewal.is_finished());
        let ready = idle.iter().rposition(|tab| fits(tab) && is_ready(tab));
        let index = ready.or_else(|| idle.iter().position(fits))?;
        idle.remove(index).map(|tab| tab.slot)
    }
}

fn renew(mut tab: Box<Tab>) -> Slot {
    Slot::Renewing(tokio::spawn(async move {
        timeout(RENEW_TIMEOUT, tab.renew_document())
            .await
            .ok()?
            .ok()?;
        Some(tab)
    }))
}

async fn sweep(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(BLANK_AFTER).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut idle = pool.idle.lock();
        idle.retain(|tab| tab.since.elapsed() < CLOSE_AFTER);
        let blank_if_due = |tab: IdleTab| match tab.slot {
            Slot::Ready(ready) if tab.since.elapsed() > BLANK_AFTER => IdleTab {
                slot: renew(ready),
                ..tab
            },
            _ => tab,
        };
        *idle = idle.drain(..).map(blank_if_due).collect();
    }
}
