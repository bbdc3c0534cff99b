//! Deletes what has expired or lost its owner, and aggregates attempts for the charts.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use renderhook_model::{AttemptSeq, EventSeq, Seq, Time, WebhookSeq};
use renderhook_store::{Lease, Result, Store};
use tokio::{sync::watch, time::sleep};

use super::{SharedSettings, valid_lease};
use crate::Files;

const ROUND_INTERVAL: Duration = Duration::from_secs(1);
const MAX_ROUND_INTERVAL: Duration = Duration::from_secs(15);
const ROUNDS_PER_CREDENTIAL_SWEEP: u64 = 60;
const FILE_RETRY_DELAY: Duration = Duration::from_secs(600);
const MIN_AUDIT_RETENTION: Duration = Duration::from_hours(365 * 24);
const FILES_PER_STEP: i64 = 100;
const CONCURRENT_FILE_REMOVALS: usize = 8;

pub(crate) struct Maintenance {
    pub(crate) store: Store,
    pub(crate) files: Files,
    pub(crate) settings: SharedSettings,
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

    /// From the store for every step, so that a longer retention, given to any node, stops a deletion in progress.
    async fn retention_cutoff(&self) -> Result<Time> {
        Ok(self.store.expiry_time() - self.settings.reload().await?.event_retention)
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
        let cutoff = || self.retention_cutoff();
        let mut after = EventSeq::MIN;
        while let Some(next) =
            throttled(self.store.expire_some_events(after, cutoff().await?)).await?
        {
            after = next;
        }
        while throttled(self.store.expire_some_attempts(cutoff().await?)).await? {}
        if round.is_multiple_of(ROUNDS_PER_CREDENTIAL_SWEEP) {
            self.store.expire_credentials().await?;
            while throttled(self.store.purge_some_files()).await? {}
            while throttled(self.store.expire_some_history(cutoff().await?)).await? {}
            let latest = self.store.expiry_time() - MIN_AUDIT_RETENTION;
            while throttled(
                self.store
                    .expire_some_audit_entries(cutoff().await?.min(latest)),
            )
            .await?
            {}
        }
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

    /// A job outlasts both its file and the event that points to it.
    async fn job_cutoff(&self) -> Result<Time> {
        let settings = self.settings.reload().await?;
        Ok(self.store.expiry_time() - settings.event_retention.max(settings.file_retention))
    }

    async fn expire_jobs_once(&self) -> Result<()> {
        while throttled(self.store.expire_a_batch(self.job_cutoff().await?)).await? {}
        while throttled(self.store.expire_some_jobs(self.job_cutoff().await?)).await? {}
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
        while throttled(
            self.store
                .expire_some_counts(self.retention_cutoff().await?),
        )
        .await?
        {}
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
