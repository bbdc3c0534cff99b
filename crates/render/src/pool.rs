//! A browser and its tabs. A new tab costs as much as ten invoices, so tabs are kept warm, under two rules:
//! a tab only ever serves one account, and one that has run a script is never used again.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::task::JoinHandle;

use crate::{
    browser::Browser,
    failure::Stop,
    tab::{Document, Tab},
};

/// Whatever Chromium leaks in a tab is given back after this many jobs.
const JOBS_PER_TAB: u32 = 500;
/// An idle tab drops its last document, which could go on animating and is a customer's data.
const BLANK_AFTER: Duration = Duration::from_secs(5);
const CLOSE_AFTER: Duration = Duration::from_secs(300);
const OPEN_TIMEOUT: Duration = Duration::from_secs(60);

type Opening = JoinHandle<Result<Tab, Stop>>;

pub(crate) struct Pool {
    pub browser: Browser,
    capacity: usize,
    /// With their accounts, least recently used first.
    warm: Mutex<VecDeque<(String, Tab)>>,
    /// Opened ahead for the next job with scripts, once there has been one.
    fresh: Mutex<Option<Opening>>,
}

impl Pool {
    pub fn new(browser: Browser, capacity: usize) -> Arc<Self> {
        let pool = Arc::new(Self {
            browser,
            capacity,
            warm: Mutex::default(),
            fresh: Mutex::default(),
        });
        tokio::spawn(tidy(Arc::downgrade(&pool)));
        pool
    }

    pub async fn take(&self, account: &str, runs_scripts: bool) -> Result<Tab, Stop> {
        let opening = if runs_scripts {
            let ahead = self.fresh.lock().replace(self.open(true));
            ahead.unwrap_or_else(|| self.open(true))
        } else {
            let mut warm = self.warm.lock();
            while let Some(newest) = warm.iter().rposition(|(owner, _)| owner == account)
                && let Some((_, mut tab)) = warm.remove(newest)
            {
                if tab.wake() {
                    return Ok(tab);
                }
            }
            self.open(false)
        };
        opening
            .await
            .map_err(|error| Stop::Refused(error.to_string()))?
    }

    /// Only for a tab whose job ran to its end.
    pub fn give_back(&self, account: &str, mut tab: Tab) {
        tab.state.jobs += 1;
        tab.state.idle_since = Instant::now();
        if !tab.runs_scripts && tab.state.jobs < JOBS_PER_TAB {
            self.keep(account.to_owned(), tab);
        }
    }

    fn keep(&self, account: String, tab: Tab) {
        let mut warm = self.warm.lock();
        let place =
            warm.partition_point(|(_, other)| other.state.idle_since <= tab.state.idle_since);
        warm.insert(place, (account, tab));
        if warm.len() > self.capacity {
            warm.pop_front();
        }
    }

    /// In a task of its own, so that cancelling a job cannot leave a half-made context behind.
    fn open(&self, runs_scripts: bool) -> Opening {
        let opening = tokio::time::timeout(
            OPEN_TIMEOUT,
            Tab::open(self.browser.pipe.clone(), runs_scripts),
        );
        tokio::spawn(async {
            opening
                .await
                .unwrap_or_else(|_| Err(Stop::Refused("a tab did not open".into())))
        })
    }

    fn take_one_to_blank(&self) -> Option<(String, Tab)> {
        let mut warm = self.warm.lock();
        warm.retain(|(_, tab)| tab.state.idle_since.elapsed() < CLOSE_AFTER);
        let is_due = |tab: &Tab| {
            tab.state.document != Document::Blank && tab.state.idle_since.elapsed() > BLANK_AFTER
        };
        let index = warm.iter().position(|(_, tab)| is_due(tab))?;
        warm.remove(index)
    }
}

async fn tidy(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(BLANK_AFTER).await;
        let Some(pool) = pool.upgrade() else { return };
        while let Some((account, mut tab)) = pool.take_one_to_blank() {
            if let Ok(Ok(())) = tokio::time::timeout(BLANK_AFTER, tab.renew_document()).await {
                pool.keep(account, tab);
            }
        }
    }
}
