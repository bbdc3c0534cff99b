//! Deletes what has expired or lost its owner, and aggregates attempts for the charts.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use renderhook_model::{AttemptSeq, EventSeq, Seq, Time, WebhookSeq};
use renderhook_store::{Lease, Result, Store};
use tokio::{sync::watch, time::sleep};

use super::valid_lease;
use crate::{Files, FilesError};

const ROUND_INTERVAL: Duration = Duration::from_secs(1);
const MAX_CHART_INTERVAL: Duration = Duration::from_secs(15);
const ROUNDS_PER_CREDENTIAL_SWEEP: u64 = 60;
const FILES_PER_STEP: i64 = 100;
const CONCURRENT_FILE_REMOVALS: usize = 8;

pub(crate) struct Maintenance {
    pub(crate) store: Store,
    pub(crate) files: Files,
    pub(crate) event_retention: Duration,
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
                    self.expire_files(),
                    self.update_charts()
                );
            };
            tokio::select! {
            () = lead => {}
            () = lease.lost() => {}
            }
        }
    }

    fn retention_cutoff(&self) -> Time {
        self.store.clock().now() - self.event_retention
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
        let cutoff = self.retention_cutoff();
        let mut after = EventSeq::MIN;
        while let Some(next) = throttled(self.store.expire_some_events(after, cutoff)).await? {
            after = next;
        }
        while throttled(self.store.expire_some_attempts(cutoff)).await? {}
        if round.is_multiple_of(ROUNDS_PER_CREDENTIAL_SWEEP) {
            self.store.expire_credentials().await?;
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

    /// Returns whether there were any.
    async fn remove_some_files(&self) -> std::result::Result<bool, FilesError> {
        let due = self.store.files_due(FILES_PER_STEP).await?;
        if due.is_empty() {
            return Ok(false);
        }
        let remove = |name: String| async move { self.files.remove(&name).await };
        stream::iter(due.clone())
            .map(Ok)
            .try_for_each_concurrent(CONCURRENT_FILE_REMOVALS, remove)
            .await?;
        self.store.forget_files(&due).await?;
        Ok(true)
    }

    async fn update_charts(&self) {
        let mut seen = None;
        loop {
            let started = Instant::now();
            if let Err(error) = self.roll_up(&mut seen).await {
                tracing::warn!(%error, "could not count attempts for the charts, and will try again");
            }
            // A round takes longer with more destinations, so rounds become less frequent.
            sleep((started.elapsed() * 20).clamp(ROUND_INTERVAL, MAX_CHART_INTERVAL)).await;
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
        while throttled(self.store.expire_some_counts(self.retention_cutoff())).await? {}
        Ok(())
    }
}

/// Runs one step, then sleeps as long as it took, so that a task never uses more than half of the writer's time.
async fn throttled<T>(step: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let outcome = step.await;
    sleep(started.elapsed()).await;
    outcome
}
