//! Counts attempts over time, so that a chart need not read millions of them.
//!
//! Delivery does none of this work. A webhook's attempts are rolled up afterwards, hundreds at a time, so even
//! with thousands of webhooks few rows are written. A chart adds the few attempts that are not rolled up yet.

use std::collections::BTreeMap;

use renderhook_model::{AttemptSeq, Time, WebhookSeq};
use serde::Deserialize;

use crate::{
    db::{Value, params},
    error::Result,
    store::Store,
};

pub const MINUTE: i64 = 60_000_000;
pub const HOUR: i64 = 60 * MINUTE;
const MINUTE_RETENTION: i64 = 2 * HOUR;

/// A webhook is rolled up once it has this many new attempts.
const MIN_ATTEMPTS_PER_ROLL_UP: i64 = 500;
const MAX_ATTEMPTS_PER_ROLL_UP: i64 = 5000;
/// When the roll-up is further behind than this, a chart is too.
const MAX_TAIL: i64 = 3 * MIN_ATTEMPTS_PER_ROLL_UP;
const WEBHOOKS_PER_STEP: i64 = 100;
/// Some counts of span `$1` that start before `$2`.
const EXPIRED_COUNTS: &str = "WHERE span + 0 = $1 AND start < $2 LIMIT 200";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub struct Tally {
    pub succeeded: i64,
    pub failed: i64,
}

/// Equal ranges of time. `width` is a minute or whole hours, and `start` a multiple of it.
#[derive(Debug, Clone, Copy)]
pub struct Periods {
    pub start: Time,
    pub width: i64,
    pub count: usize,
}

#[derive(Deserialize)]
struct PeriodRow {
    period: usize,
    tally: Tally,
}

#[derive(Deserialize)]
struct MinuteRow {
    start: Time,
    last: AttemptSeq,
    tally: Tally,
}

/// How far a webhook's attempts have been rolled up.
#[derive(Clone, Copy, Deserialize)]
struct Progress {
    webhook: WebhookSeq,
    through: AttemptSeq,
}

#[derive(Deserialize)]
struct Candidate {
    progress: Progress,
    is_due: bool,
}

/// What one webhook's next attempts add, by span and start.
struct RollUp {
    from: Progress,
    through: AttemptSeq,
    attempts: i64,
    counts: BTreeMap<(i64, i64), Tally>,
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.succeeded += other.succeeded;
        self.failed += other.failed;
    }
}

impl Store {
    /// One tally for each period, oldest first.
    pub async fn tallies(&self, webhook: WebhookSeq, periods: Periods) -> Result<Vec<Tally>> {
        let Periods {
            start,
            width,
            count,
        } = periods;
        // One statement, so that a roll-up in between cannot count an attempt twice.
        let sql = "SELECT (start - $3) / $4 AS period, CAST(sum(succeeded) AS BIGINT) AS succeeded,
                          CAST(sum(failed) AS BIGINT) AS failed FROM (
                 SELECT start, succeeded, failed FROM attempt_counts WHERE webhook = $1 AND span = $2 AND start >= $3
                 UNION ALL
                 SELECT created_at, 1 - failed, failed FROM (
                     SELECT seq - key_lead AS created_at, CASE WHEN reason IS NULL THEN 0 ELSE 1 END AS failed FROM attempts
                     WHERE webhook = $1 AND seq > (SELECT counted_through FROM webhooks WHERE seq = $1)
                     ORDER BY seq LIMIT $5) AS tail WHERE created_at >= $3
             ) AS counts GROUP BY 1";
        let mut tallies = vec![Tally::default(); count];
        let params = params![webhook, width.min(HOUR), start, width, MAX_TAIL];
        for row in self.read().await?.query::<PeriodRow>(sql, &params).await? {
            // One period may have begun since they were chosen. Later ones were written by a wrong clock.
            if row.period <= count {
                tallies[row.period.min(count - 1)].add(row.tally);
            }
        }
        Ok(tallies)
    }

    pub async fn newest_attempt(&self) -> Result<Option<AttemptSeq>> {
        self.read()
            .await?
            .one("SELECT max(seq) FROM attempts", &[])
            .await
    }

    /// Rolls up some of the webhooks past `after`. Returns where to continue from, or `None` at the end.
    pub async fn roll_up_some(&self, after: WebhookSeq) -> Result<Option<WebhookSeq>> {
        let sql = "SELECT seq AS webhook, counted_through AS through,
                          (SELECT a.seq FROM attempts a WHERE a.webhook = w.seq AND a.seq > w.counted_through
                           ORDER BY a.seq LIMIT 1 OFFSET $3) IS NOT NULL AS is_due
                   FROM webhooks w WHERE seq > $1 ORDER BY seq LIMIT $2";
        let params = params![after, WEBHOOKS_PER_STEP, MIN_ATTEMPTS_PER_ROLL_UP - 1];
        let candidates: Vec<Candidate> = self.read().await?.query(sql, &params).await?;
        let mut roll_ups = Vec::new();
        for candidate in &candidates {
            if candidate.is_due {
                roll_ups.push(self.read_roll_up(candidate.progress).await?);
            }
        }
        if !roll_ups.is_empty() {
            self.save_roll_ups(&roll_ups).await?;
        }
        let has_more = roll_ups
            .iter()
            .any(|roll_up| roll_up.attempts == MAX_ATTEMPTS_PER_ROLL_UP);
        Ok(if has_more {
            Some(after)
        } else {
            candidates.iter().map(|row| row.progress.webhook).max()
        })
    }

    /// A webhook's keys rise in commit order, so no attempt can appear later among those that this has read.
    async fn read_roll_up(&self, from: Progress) -> Result<RollUp> {
        let sql = "SELECT start, max(seq) AS last, count(*) - count(reason) AS succeeded, count(reason) AS failed FROM (
                       SELECT seq, (seq - key_lead) / $4 * $4 AS start, reason FROM attempts
                       WHERE webhook = $1 AND seq > $2 ORDER BY seq LIMIT $3
                   ) AS step GROUP BY start";
        let mut roll_up = RollUp {
            from,
            through: from.through,
            attempts: 0,
            counts: BTreeMap::new(),
        };
        let oldest_minute = self.clock().now().0 - MINUTE_RETENTION;
        let params = params![from.webhook, from.through, MAX_ATTEMPTS_PER_ROLL_UP, MINUTE];
        for MinuteRow { start, last, tally } in self.read().await?.query(sql, &params).await? {
            roll_up.attempts += tally.succeeded + tally.failed;
            roll_up.through = roll_up.through.max(last);
            let minute = (start.0 >= oldest_minute).then_some(MINUTE);
            for span in [HOUR].into_iter().chain(minute) {
                let start = start.0 - start.0 % span;
                roll_up.counts.entry((span, start)).or_default().add(tally);
            }
        }
        Ok(roll_up)
    }

    /// Leaves out a webhook that was deleted meanwhile, or that another node has rolled up.
    async fn save_roll_ups(&self, roll_ups: &[RollUp]) -> Result<()> {
        let mut tx = self.begin_unlocked().await?;
        let sql = "UPDATE webhooks SET counted_through = r.column3 FROM ({rows}) AS r
                   WHERE seq = r.column1 AND counted_through = r.column2 RETURNING seq";
        let step =
            |roll_up: &RollUp| params![roll_up.from.webhook, roll_up.from.through, roll_up.through];
        let steps: Vec<_> = roll_ups.iter().map(step).collect();
        let advanced: Vec<WebhookSeq> = tx.query_rows(sql, &steps).await?;
        let mut rows = Vec::new();
        for RollUp { from, counts, .. } in roll_ups {
            if advanced.contains(&from.webhook) {
                for (&(span, start), tally) in counts {
                    rows.push(params![
                        from.webhook,
                        span,
                        start,
                        tally.succeeded,
                        tally.failed
                    ]);
                }
            }
        }
        let sql = "INSERT INTO attempt_counts (webhook, span, start, succeeded, failed) {rows}
                   ON CONFLICT (webhook, span, start) DO UPDATE SET
                   succeeded = attempt_counts.succeeded + excluded.succeeded, failed = attempt_counts.failed + excluded.failed";
        tx.defer_rows(sql, &rows)?;
        tx.commit().await
    }

    pub async fn has_expired_counts(&self, cutoff: Time) -> Result<bool> {
        Ok(self.find_expired_counts(cutoff).await?.is_some())
    }

    /// Removes some counts that no chart shows any more. False when none are left.
    pub async fn expire_some_counts(&self, cutoff: Time) -> Result<bool> {
        let Some(params) = self.find_expired_counts(cutoff).await? else {
            return Ok(false);
        };
        let mut tx = self.begin_global().await?;
        tx.delete_selected(
            "attempt_counts",
            "webhook, span, start",
            EXPIRED_COUNTS,
            &params,
        )
        .await?;
        tx.commit().await?;
        Ok(true)
    }

    /// The parameters with which [`EXPIRED_COUNTS`] selects some rows, if there are any.
    async fn find_expired_counts(&self, cutoff: Time) -> Result<Option<[Value<'static>; 2]>> {
        let sql = format!("SELECT start FROM attempt_counts {EXPIRED_COUNTS}");
        let minute_cutoff = cutoff.0.max(self.expiry_time().0 - MINUTE_RETENTION);
        for (span, before) in [(MINUTE, minute_cutoff), (HOUR, cutoff.0)] {
            let params = params![span, before - span];
            if self
                .read()
                .await?
                .find::<Time>(&sql, &params)
                .await?
                .is_some()
            {
                return Ok(Some(params));
            }
        }
        Ok(None)
    }
}
