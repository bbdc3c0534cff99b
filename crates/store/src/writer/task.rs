//! The writer's loop, and what it does when a batch fails.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::{
    batch::Batch,
    linger::Linger,
    queue::{Item, Queue},
};
use crate::{
    db::Purpose,
    error::{Error, Result},
    tx::{
        Transactions,
        locks::{AccountRef, locked_among},
    },
};

/// Of requests, and again of results.
const MAX_BATCH_ITEMS: usize = 1024;
const RETRY_DELAY: Duration = Duration::from_millis(200);
const BLOCKED_CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// A request that locks have kept from being written for this long is refused.
const LOCK_TIMEOUT: Duration = Duration::from_secs(8);

pub(super) struct Task {
    transactions: Arc<Transactions>,
    receiver: UnboundedReceiver<Item>,
    is_failing: Arc<AtomicBool>,
    queue: Queue,
    linger: Linger,
    /// Halved when a batch fails, until the item at fault is alone.
    batch_limit: usize,
    /// Accounts that another transaction has kept locked. Batches leave them out, so that no other account waits.
    blocked: HashSet<AccountRef>,
    blocked_checked_at: Instant,
}

impl Task {
    pub(super) fn new(
        transactions: Arc<Transactions>,
        receiver: UnboundedReceiver<Item>,
        is_failing: Arc<AtomicBool>,
    ) -> Self {
        Self {
            transactions,
            receiver,
            is_failing,
            queue: Queue::default(),
            linger: Linger::default(),
            batch_limit: MAX_BATCH_ITEMS,
            blocked: HashSet::new(),
            blocked_checked_at: Instant::now(),
        }
    }

    pub(super) async fn run(mut self, stop: CancellationToken) {
        let mut stopped = std::pin::pin!(stop.cancelled());
        // One timer, set only when its deadline changes: most wake-ups are results that join those already waiting.
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        while !stop.is_cancelled() {
            self.receive_waiting();
            if !self.blocked.is_empty()
                && self.blocked_checked_at.elapsed() >= BLOCKED_CHECK_INTERVAL
            {
                let accounts = Vec::from_iter(std::mem::take(&mut self.blocked));
                self.find_blocked(&accounts).await;
            }
            let linger_until = self.linger.until(self.queue.requests.len(), Instant::now());
            if linger_until.is_none() {
                let batch = self.next_batch();
                if batch.len() > 0 {
                    self.write(batch).await;
                    continue;
                }
            }
            let wake_at = linger_until.or(match self.blocked.is_empty() {
                true => self.queue.next_results_at(),
                false => Some(self.blocked_checked_at + BLOCKED_CHECK_INTERVAL),
            });
            if let Some(at) = wake_at.map(Into::into).filter(|at| *at != timer.deadline()) {
                timer.as_mut().reset(at);
            }
            tokio::select! {
                biased;
                Some(item) = self.receiver.recv() => self.queue.push(item),
                () = &mut timer, if wake_at.is_some() => {}
                () = &mut stopped => {}
            }
        }
    }

    fn receive_waiting(&mut self) {
        while let Ok(item) = self.receiver.try_recv() {
            self.queue.push(item);
        }
    }

    fn next_batch(&mut self) -> Batch {
        // On a full disk, results may fit where new events do not.
        if self.is_failing.load(Relaxed) {
            let results = self.queue.take_results(self.batch_limit, &self.blocked);
            if !results.is_empty() {
                return Batch {
                    requests: Vec::new(),
                    results,
                };
            }
        }
        let requests = self.queue.take_requests(self.batch_limit, &self.blocked);
        let results = match self.batch_limit == 1 && !requests.is_empty() {
            true => Vec::new(),
            false => self.queue.take_results(self.batch_limit, &self.blocked),
        };
        Batch { requests, results }
    }

    async fn write(&mut self, batch: Batch) {
        let started = Instant::now();
        match batch.write(&self.transactions).await {
            Ok(outcomes) => {
                if !batch.results.is_empty() {
                    self.is_failing.store(false, Relaxed);
                }
                self.batch_limit = MAX_BATCH_ITEMS.min(2 * self.batch_limit);
                self.receive_waiting();
                let waiting = self.queue.requests.len();
                self.linger
                    .after_batch(outcomes.event_count(), waiting, started..Instant::now());
                batch.reply(outcomes);
            }
            Err(Error::LockTimeout) => {
                let accounts = batch.accounts();
                self.queue.put_back(batch.requests, batch.results);
                self.find_blocked(&accounts).await;
            }
            // One bad item must not fail the others.
            Err(Error::Fault(_)) if batch.len() > 1 => {
                self.batch_limit = batch.requests.len().max(batch.results.len()).div_ceil(2);
                self.queue.put_back(batch.requests, batch.results);
            }
            Err(error) => self.fail(batch, error),
        }
    }

    fn fail(&mut self, mut batch: Batch, error: Error) {
        tracing::error!(%error, requests = batch.requests.len(), results = batch.results.len(), "a batch was not written");
        if !batch.results.is_empty() {
            self.is_failing.store(true, Relaxed);
            self.queue.results_paused_until = Some(Instant::now() + RETRY_DELAY);
        }
        if let Error::Unavailable(_) = error {
            for result in &mut batch.results {
                result.may_be_recorded = true;
            }
            self.queue.put_back(Vec::new(), batch.results);
            // Those who queued meanwhile would only wait as long again for the same error.
            self.receive_waiting();
            if !batch.requests.is_empty() {
                batch.requests.extend(self.queue.requests.drain(..));
            }
        } else {
            // To the back, so that it holds up no other result.
            for result in batch.results {
                self.queue.push(Item::Result(result));
            }
        }
        for request in batch.requests {
            request.fail(&error);
        }
    }

    async fn find_blocked(&mut self, accounts: &[AccountRef]) {
        // If this fails, so does the next batch, which reports it.
        self.blocked
            .extend(self.locked_among(accounts).await.unwrap_or_default());
        self.blocked_checked_at = Instant::now();
        while let Some(request) = self
            .queue
            .requests
            .pop_front_if(|request| request.queued_at.elapsed() > LOCK_TIMEOUT)
        {
            request.fail(&Error::LockTimeout);
        }
    }

    async fn locked_among(&self, accounts: &[AccountRef]) -> Result<HashSet<AccountRef>> {
        let mut tx = self.transactions.open(Purpose::Results).await?;
        locked_among(&mut tx, accounts).await
    }
}
