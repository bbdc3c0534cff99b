//! Counts attempts over time, so that a chart need not read millions of them.
//!
//! Delivery does none of this work. A destination's attempts are rolled up afterwards, hundreds at a time, so even
//! with thousands of destinations few rows are written. A chart adds the few attempts that are not rolled up yet.

use std::collections::{BTreeMap, HashSet};

use renderhook_model::{Seq, Time};

use crate::{
    Result, Store,
    db::{Row, params},
};

pub const MINUTE: i64 = 60_000_000;
pub const HOUR: i64 = 60 * MINUTE;
const MINUTES_KEPT: i64 = 2 * HOUR;

/// A destination is rolled up once it has this many new attempts.
const FEWEST: i64 = 500;
const MOST: i64 = 5000;
/// When the roll-up is further behind than this, a chart is too.
const LONGEST_TAIL: i64 = 3 * FEWEST;
const WEBHOOKS_A_STEP: i64 = 100;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub succeeded: i64,
    pub failed: i64,
}

/// Equal stretches of time. `width` is a minute or whole hours, and `start` a multiple of it.
#[derive(Debug, Clone, Copy)]
pub struct Periods {
    pub start: Time,
    pub width: i64,
    pub count: usize,
}

/// The key of the last attempt that is rolled up for `webhook`.
fn counted_through(webhook: &str) -> String {
    format!(
        "coalesce((SELECT last_attempt FROM attempt_counts WHERE webhook = {webhook} AND span = {HOUR}
                   ORDER BY start DESC LIMIT 1), 0)"
    )
}

/// What one destination's next attempts add, by span and start.
struct RollUp {
    webhook: Seq,
    after: Seq,
    attempts: i64,
    counts: BTreeMap<(i64, i64), (Tally, Seq)>,
}

impl Store {
    /// One tally for each period, oldest first.
    pub async fn tallies(&self, webhook: Seq, periods: Periods) -> Result<Vec<Tally>> {
        let Periods {
            start,
            width,
            count,
        } = periods;
        // One statement, so that a roll-up in between cannot count an attempt twice.
        let sql = format!(
            "SELECT (start - $3) / $4, CAST(sum(succeeded) AS BIGINT), CAST(sum(failed) AS BIGINT) FROM (
                 SELECT start, succeeded, failed FROM attempt_counts WHERE webhook = $1 AND span = $2 AND start >= $3
                 UNION ALL
                 SELECT seq, 1 - failed, failed FROM (
                     SELECT seq, CASE WHEN reason IS NULL THEN 0 ELSE 1 END AS failed FROM attempts
                     WHERE webhook = $1 AND seq > {} ORDER BY seq LIMIT $5) AS tail WHERE seq >= $3
             ) AS counts GROUP BY 1",
            counted_through("$1")
        );
        let mut tallies = vec![Tally::default(); count];
        let add = |row: &mut Row| {
            // Another node's clock may be a little ahead.
            let tally = &mut tallies[(row.take::<i64>()? as usize).min(count - 1)];
            tally.succeeded += row.take::<i64>()?;
            tally.failed += row.take::<i64>()?;
            Ok(())
        };
        self.read()
            .await?
            .query(
                &sql,
                &params![webhook, width.min(HOUR), start, width, LONGEST_TAIL],
                add,
            )
            .await?;
        Ok(tallies)
    }

    pub async fn newest_attempt(&self) -> Result<Option<Seq>> {
        self.read()
            .await?
            .one("SELECT max(seq) FROM attempts", &[])
            .await
    }

    /// Rolls up some of the destinations past `after`. Returns where to go on from, or `None` at the end.
    pub async fn roll_up_some(&self, after: Seq) -> Result<Option<Seq>> {
        let sql = format!(
            "SELECT seq, through, (SELECT a.seq FROM attempts a WHERE a.webhook = step.seq AND a.seq > through
                                   ORDER BY a.seq LIMIT 1 OFFSET $3) IS NOT NULL
             FROM (SELECT w.seq, {} AS through FROM webhooks w WHERE w.seq > $1 ORDER BY w.seq LIMIT $2) AS step",
            counted_through("w.seq")
        );
        let read =
            |row: &mut Row| Ok((row.take::<Seq>()?, row.take::<Seq>()?, row.take::<bool>()?));
        let webhooks = self
            .read()
            .await?
            .query(&sql, &params![after, WEBHOOKS_A_STEP, FEWEST - 1], read)
            .await?;
        let mut roll_ups = Vec::new();
        for &(webhook, through, is_due) in &webhooks {
            if is_due {
                roll_ups.push(self.read_roll_up(webhook, through).await?);
            }
        }
        if !roll_ups.is_empty() {
            self.save_roll_ups(&roll_ups).await?;
        }
        let has_more = roll_ups.iter().any(|roll_up| roll_up.attempts == MOST);
        Ok(if has_more {
            Some(after)
        } else {
            webhooks.iter().map(|(webhook, ..)| *webhook).max()
        })
    }

    /// Keys rise in commit order, so no attempt can turn up later among those that this has read.
    async fn read_roll_up(&self, webhook: Seq, after: Seq) -> Result<RollUp> {
        let sql = "SELECT max(seq), count(*), count(reason) FROM (
                       SELECT seq, reason FROM attempts WHERE webhook = $1 AND seq > $2 ORDER BY seq LIMIT $3
                   ) AS step GROUP BY seq / $4";
        let mut roll_up = RollUp {
            webhook,
            after,
            attempts: 0,
            counts: BTreeMap::new(),
        };
        let oldest_minute = self.clock().now().0 - MINUTES_KEPT;
        let add = |row: &mut Row| {
            let (last, attempts, failed): (Seq, i64, i64) = (row.take()?, row.take()?, row.take()?);
            roll_up.attempts += attempts;
            for span in [HOUR]
                .into_iter()
                .chain((last >= oldest_minute).then_some(MINUTE))
            {
                let (tally, last_attempt) = roll_up
                    .counts
                    .entry((span, last - last % span))
                    .or_default();
                tally.succeeded += attempts - failed;
                tally.failed += failed;
                *last_attempt = last.max(*last_attempt);
            }
            Ok(())
        };
        self.read()
            .await?
            .query(sql, &params![webhook, after, MOST, MINUTE], add)
            .await?;
        Ok(roll_up)
    }

    /// Leaves out a destination that was deleted meanwhile, or that another node has rolled up.
    async fn save_roll_ups(&self, roll_ups: &[RollUp]) -> Result<()> {
        let mut tx = self.begin().await?;
        let sql = format!(
            "SELECT w.seq, {} FROM webhooks w WHERE w.seq IN {{rows}}",
            counted_through("w.seq")
        );
        let keys: Vec<_> = roll_ups
            .iter()
            .map(|roll_up| params![roll_up.webhook])
            .collect();
        let current = tx
            .query_rows(&sql, &keys, |row| Ok((row.take()?, row.take()?)))
            .await?;
        let current: HashSet<(Seq, Seq)> = current.into_iter().collect();
        let mut rows = Vec::new();
        for roll_up in roll_ups
            .iter()
            .filter(|roll_up| current.contains(&(roll_up.webhook, roll_up.after)))
        {
            for (&(span, start), &(tally, last)) in &roll_up.counts {
                rows.push(params![
                    roll_up.webhook,
                    span,
                    start,
                    tally.succeeded,
                    tally.failed,
                    last
                ]);
            }
        }
        let sql = "INSERT INTO attempt_counts (webhook, span, start, succeeded, failed, last_attempt) {rows}
                   ON CONFLICT (webhook, span, start) DO UPDATE SET last_attempt = excluded.last_attempt,
                   succeeded = attempt_counts.succeeded + excluded.succeeded,
                   failed = attempt_counts.failed + excluded.failed";
        tx.execute_rows(sql, &rows).await?;
        tx.commit().await
    }

    /// Removes some counts that no chart shows any more. False when none are left.
    pub async fn expire_some_counts(&self, cutoff: Time) -> Result<bool> {
        let expired = "WHERE span + 0 = $1 AND start < $2 LIMIT 200";
        let any = format!("SELECT start FROM attempt_counts {expired}");
        for (span, before) in [
            (MINUTE, cutoff.0.max(self.clock().now().0 - MINUTES_KEPT)),
            (HOUR, cutoff.0),
        ] {
            let params = params![span, before - span];
            if self
                .read()
                .await?
                .value::<Seq>(&any, &params)
                .await?
                .is_some()
            {
                let mut tx = self.begin().await?;
                tx.delete_picked("attempt_counts", "webhook, span, start", expired, &params)
                    .await?;
                tx.commit().await?;
                return Ok(true);
            }
        }
        Ok(false)
    }
}
