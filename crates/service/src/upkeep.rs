//! Removes what has expired or lost its owner, slowly enough that nobody notices.

use std::time::{Duration, Instant};

use renderhook_model::Time;
use renderhook_store::Result;
use tokio::time::sleep;

use crate::Service;

const ROUND_INTERVAL: Duration = Duration::from_secs(1);
const ROUNDS_BETWEEN_CREDENTIAL_SWEEPS: u64 = 60;

/// Runs one step, then rests as long as it took, so that tidying never has more than half of the writer.
pub(crate) async fn gently<T>(step: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let outcome = step.await;
    sleep(started.elapsed()).await;
    outcome
}

impl Service {
    /// Events and attempts from before this are no longer kept.
    pub(crate) fn retention_cutoff(&self) -> Time {
        self.now() - self.config.event_retention
    }

    pub(crate) async fn keep_tidy(self) {
        let rounds = async {
            for round in 0_u64.. {
                if let Err(error) = self.tidy(round).await {
                    tracing::warn!(%error, "could not remove expired rows, and will try again");
                }
                sleep(ROUND_INTERVAL).await;
            }
        };
        self.workers.stopping.run_until_cancelled(rounds).await;
    }

    async fn tidy(&self, round: u64) -> Result<()> {
        while gently(self.store.purge_some()).await? {}
        let (cutoff, mut after) = (self.retention_cutoff(), 0);
        while let Some(next) = gently(self.store.expire_some_events(after, cutoff)).await? {
            after = next;
        }
        while gently(self.store.expire_some_attempts(cutoff)).await? {}
        if round.is_multiple_of(ROUNDS_BETWEEN_CREDENTIAL_SWEEPS) {
            self.store.expire_credentials().await?;
        }
        Ok(())
    }
}
