//! Deletes what has expired or lost its owner, and aggregates attempts for the charts.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use renderhook_model::{AttemptSeq, EventSeq, Seq, Time, WebhookSeq};
use renderhook_store::{Lease, Result, Store};
use tokio::{sync::watch, time::sleep};

use super::{SharedSettings, settings::Settings, valid_lease};
use crate::Files;

const ROUND_INTERVAL: Duration = Duration::from_secs(1);
const MAX_ROUND_INTERVAL: Duration = Duration::from_secs(15);
const ROUNDS_PER_SWEEP: u64 = 60;
const FILE_RETRY_DELAY: Duration = Duration::from_secs(600);
const MIN_AUDIT_RETENTION: Duration = Duration::from_hours(365 * 24);
const FILES_PER_STEP: i64 = 100;
const CONCURRENT_FILE_REMOVALS: usize = 8;

pub(crate) struct Maintenance {
    pub(crate) store: Store,
    pub(crate) files: Files,
    pub(crate) settings: SharedSettings,
}

/// What is from before these times has expired.
struct Cutoffs {
    events: Time,
    /// A job outlasts both its file and the event that points to it.
    jobs: Time,
    audit_log: Time,
}

impl Maintenance {
    /// Works whenever this node is the leader. It can be dropped at any point, since each step is a transaction of its own.
    pub(crate) async fn run(&self, mut leases: watch::Receiver<Option<Lease>>) {
        while let Some(lease) = valid_lease(&mut leases).await {
            let lead = async {
                lease.elected().await;
                if self.store.is_shared() {
                    tracing::info!(
                        "this node is now the leader, and does the cluster's maintenance"
                    );
                }
                tokio::join!(
                    self.expire_rows(),
                    self.expire_jobs(),
                    self.expire_files(),
                    self.report_health(),
                    self.update_charts()
                );
            };
            tokio::select! {
                () = lead => {}
                () = lease.lost() => {}
            }
        }
    }

    /// For each step that deletes, so that a longer retention, given to any node, stops a deletion in progress.
    /// Looking for work goes by the node's copy of the settings instead, so an idle round does not read them.
    async fn stored_cutoffs(&self) -> Result<Cutoffs> {
        Ok(self.cutoffs(&*self.settings.reload().await?))
    }

    fn cached_cutoffs(&self) -> Cutoffs {
        self.cutoffs(&self.settings.get())
    }

    fn cutoffs(&self, settings: &Settings) -> Cutoffs {
        let now = self.store.expiry_time();
        Cutoffs {
            events: now - settings.event_retention,
            jobs: now - settings.event_retention.max(settings.file_retention),
            audit_log: now - settings.event_retention.max(MIN_AUDIT_RETENTION),
        }
    }

    async fn expire_rows(&self) {
        for round in 0_u64.. {
            if let Err(error) = self.expire_rows_once(round).await {
                tracing::warn!(%error, "could not remove expired rows, and will try again");
            }
            sleep(ROUND_INTERVAL).await;
        }
    }

    async fn expire_rows_once(&self, round: u64) -> Result<()> {
        while throttled(self.store.purge_some()).await? {}
        if self
            .store
            .has_log_before(self.cached_cutoffs().events)
            .await?
        {
            self.expire_log().await?;
        }
        if round.is_multiple_of(ROUNDS_PER_SWEEP) {
            self.sweep().await?;
        }
        Ok(())
    }

    /// Events and attempts.
    async fn expire_log(&self) -> Result<()> {
        let store = &self.store;
        let mut position = Some(EventSeq::MIN);
        while let Some(after) = position {
            let cutoff = self.stored_cutoffs().await?.events;
            position = throttled(store.expire_some_events(after, cutoff)).await?;
        }
        while throttled(store.expire_some_attempts(self.stored_cutoffs().await?.events)).await? {}
        Ok(())
    }

    /// What can wait for a minute.
    async fn sweep(&self) -> Result<()> {
        let store = &self.store;
        let cutoffs = || self.stored_cutoffs();
        store.expire_credentials().await?;
        while throttled(store.purge_some_files()).await? {}
        while throttled(store.expire_some_history(cutoffs().await?.events)).await? {}
        while throttled(store.expire_some_audit_entries(cutoffs().await?.audit_log)).await? {}
        Ok(())
    }

    async fn expire_jobs(&self) {
        loop {
            let started = Instant::now();
            if let Err(error) = self.expire_jobs_once().await {
                tracing::warn!(%error, "could not remove expired jobs, and will try again");
            }
            rest_after_round(started).await;
        }
    }

    async fn expire_jobs_once(&self) -> Result<()> {
        let store = &self.store;
        if store
            .has_jobs_ended_before(self.cached_cutoffs().jobs)
            .await?
        {
            while throttled(store.expire_a_batch(self.stored_cutoffs().await?.jobs)).await? {}
            while throttled(store.expire_some_jobs(self.stored_cutoffs().await?.jobs)).await? {}
        }
        Ok(())
    }

    /// Removes files that have expired, were deleted, or never came to belong to a job.
    async fn expire_files(&self) {
        loop {
            match throttled(self.remove_some_files()).await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => {
                    tracing::warn!(%error, "could not remove expired files, and will try again")
                }
            }
            sleep(ROUND_INTERVAL).await;
        }
    }

    /// Returns whether any were removed. One that cannot be goes to the back of the queue, so that it blocks no other.
    async fn remove_some_files(&self) -> Result<bool> {
        let due = self.store.files_due(FILES_PER_STEP).await?;
        if due.is_empty() {
            return Ok(false);
        }
        let remove = |name: String| async move { (self.files.remove(&name).await, name) };
        let mut removals = stream::iter(due)
            .map(remove)
            .buffer_unordered(CONCURRENT_FILE_REMOVALS);
        let mut removed = Vec::new();
        let mut failed = Vec::new();
        while let Some((outcome, name)) = removals.next().await {
            match outcome {
                Ok(()) => removed.push(name),
                Err(error) => {
                    if failed.is_empty() {
                        tracing::warn!(%error, "could not remove an expired file, and will try again later");
                    }
                    failed.push(name);
                }
            }
        }
        let retry_at = self.store.expiry_time() + FILE_RETRY_DELAY;
        self.store
            .record_file_removals(&removed, &failed, retry_at)
            .await?;
        Ok(!removed.is_empty())
    }

    async fn report_health(&self) {
        loop {
            match crate::webhooks::operational::publish_health_changes(&self.store).await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => {
                    tracing::warn!(%error, "could not publish operational events, and will try again")
                }
            }
            sleep(ROUND_INTERVAL).await;
        }
    }

    async fn update_charts(&self) {
        let mut seen = None;
        loop {
            let started = Instant::now();
            if let Err(error) = self.roll_up(&mut seen).await {
                tracing::warn!(%error, "could not count attempts for the charts, and will try again");
            }
            rest_after_round(started).await;
        }
    }

    /// `seen` is the newest attempt at the start of the last round, so that an idle server does nothing.
    async fn roll_up(&self, seen: &mut Option<AttemptSeq>) -> Result<()> {
        let newest = self.store.newest_attempt().await?;
        let mut after = (newest != *seen).then_some(WebhookSeq::MIN);
        while let Some(from) = after {
            after = throttled(self.store.roll_up_some(from)).await?;
        }
        *seen = newest;
        let store = &self.store;
        if store
            .has_expired_counts(self.cached_cutoffs().events)
            .await?
        {
            while throttled(store.expire_some_counts(self.stored_cutoffs().await?.events)).await? {}
        }
        Ok(())
    }
}

/// For a task whose rounds take longer as the store grows: they then become less frequent.
async fn rest_after_round(started: Instant) {
    sleep((started.elapsed() * 20).clamp(ROUND_INTERVAL, MAX_ROUND_INTERVAL)).await;
}

/// Runs one step, then sleeps as long as it took, so that a task never uses more than half of the writer's time.
pub(crate) async fn throttled<T>(step: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let outcome = step.await;
    sleep(started.elapsed()).await;
    outcome
}
