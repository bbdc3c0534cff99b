//! Successes and failures over time.

use std::time::{Duration, Instant};

use renderhook_model::{Seq, Time, Webhook, words};
use renderhook_store::{HOUR, MINUTE};
pub use renderhook_store::{Periods, Tally};

use crate::{Result, Service, upkeep::gently};

const SHORTEST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(15);

words! {
    /// How far back a chart goes.
    pub enum ChartRange {
        Hour = "1h",
        Day = "24h",
        Week = "7d",
        Month = "30d",
    }
}

pub struct Chart {
    pub periods: Periods,
    /// One for each period, oldest first. The last is still filling.
    pub tallies: Vec<Tally>,
}

impl Service {
    pub async fn chart(&self, webhook: &Webhook, range: ChartRange) -> Result<Chart> {
        let (width, count) = match range {
            ChartRange::Hour => (MINUTE, 60),
            ChartRange::Day => (HOUR, 24),
            ChartRange::Week => (4 * HOUR, 42),
            ChartRange::Month => (24 * HOUR, 30),
        };
        let start = Time((self.now().0 / width + 1 - count as i64) * width);
        let periods = Periods {
            start,
            width,
            count,
        };
        Ok(Chart {
            periods,
            tallies: self.store.tallies(webhook.seq, periods).await?,
        })
    }

    pub(crate) async fn keep_charts(self) {
        let rounds = async {
            let mut seen = None;
            loop {
                let started = Instant::now();
                if let Err(error) = self.roll_up(&mut seen).await {
                    tracing::warn!(%error, "could not count attempts for the charts, and will try again");
                }
                // The more destinations there are, the less often they are all looked at.
                tokio::time::sleep((started.elapsed() * 20).clamp(SHORTEST_REST, LONGEST_REST))
                    .await;
            }
        };
        self.workers.stopping.run_until_cancelled(rounds).await;
    }

    /// `seen` is the newest attempt at the start of the last round, so that an idle server does nothing.
    async fn roll_up(&self, seen: &mut Option<Seq>) -> renderhook_store::Result<()> {
        let newest = self.store.newest_attempt().await?;
        let mut after = (newest != *seen).then_some(0);
        while let Some(from) = after {
            after = gently(self.store.roll_up_some(from)).await?;
        }
        *seen = newest;
        while gently(self.store.expire_some_counts(self.retention_cutoff())).await? {}
        Ok(())
    }
}
