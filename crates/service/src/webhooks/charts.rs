//! Successes and failures over time.

use renderhook_model::{Time, Webhook, string_enum};
use renderhook_store::{HOUR, MINUTE};
pub use renderhook_store::{Periods, Tally};

use crate::{Result, Service};

string_enum! {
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
}
