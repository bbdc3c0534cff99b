//! Removes old events and attempts, in transactions small enough to delay nobody.

use std::time::Duration;

use renderhook_model::{AttemptSeq, EventSeq, Seq, Time};
use serde::Deserialize;

use super::row::IS_HELD;
use crate::{
    db::{
        params,
        steps::{ROWS_PER_STEP, rows_in_step},
    },
    error::Result,
    store::Store,
};

#[derive(Deserialize)]
struct Expired {
    seq: i64,
    bytes: usize,
}

impl Store {
    /// Whether any event or attempt is from before `cutoff`.
    pub async fn has_log_before(&self, cutoff: Time) -> Result<bool> {
        let sql = "SELECT coalesce((SELECT min(seq) FROM events) < $1 OR (SELECT min(seq) FROM attempts) < $1, false)";
        let key = self.key_before(cutoff).await?;
        self.read().await?.one(sql, &params![key]).await
    }

    /// Removes some attempts from before `cutoff`. False when none are left.
    pub async fn expire_some_attempts(&self, cutoff: Time) -> Result<bool> {
        let Some(end) = self
            .step_end("attempts", "0", AttemptSeq::MIN, cutoff)
            .await?
        else {
            return Ok(false);
        };
        let mut tx = self.begin_unlocked().await?;
        tx.defer("DELETE FROM attempts WHERE seq <= $1", &params![end])?;
        tx.commit().await?;
        Ok(true)
    }

    /// Removes some events between `after` and `cutoff`, with their held and failed deliveries. An event that is
    /// still being retried stays. Returns where to continue from, or `None` at the end.
    pub async fn expire_some_events(
        &self,
        after: EventSeq,
        cutoff: Time,
    ) -> Result<Option<EventSeq>> {
        let Some(end) = self
            .step_end("events", "length(body)", after, cutoff)
            .await?
        else {
            return Ok(None);
        };
        let mut tx = self.begin_unlocked().await?;
        let sql = format!(
            "DELETE FROM events WHERE seq > $1 AND seq <= $2 AND NOT EXISTS (
                 SELECT 1 FROM deliveries d WHERE d.event = events.seq AND d.state <> 'failed'
                 AND (SELECT NOT {IS_HELD} FROM webhooks w WHERE w.seq = d.webhook))"
        );
        tx.defer(&sql, &params![after, end])?;
        let sql = "DELETE FROM deliveries WHERE event > $1 AND event <= $2
                   AND NOT EXISTS (SELECT 1 FROM events WHERE seq = deliveries.event)";
        tx.defer(sql, &params![after, end])?;
        tx.commit().await?;
        Ok(Some(end))
    }

    /// Removes some past URLs, skipped ranges, traces and idempotency keys from before `cutoff`. False when none are left.
    pub async fn expire_some_history(&self, cutoff: Time) -> Result<bool> {
        // An attempt that was in flight is recorded after its URL was retired.
        let values = params![cutoff - Duration::from_secs(60), ROWS_PER_STEP];
        let mut tx = self.begin_unlocked().await?;
        let mut removed = 0;
        for (table, key, age) in [
            (
                "key_times",
                "written_before",
                "written_before + 86400000000",
            ),
            ("event_traces", "event", "event"),
            ("past_urls", "webhook, version", "retired_at"),
            ("skipped_ranges", "webhook, after_event", "last_event"),
            (
                "idempotent_requests",
                "scope, idempotency_key",
                "created_at",
            ),
        ] {
            let filter = format!("WHERE {age} < $1 LIMIT $2");
            removed += tx.delete_selected(table, key, &filter, &values).await?;
        }
        tx.commit().await?;
        Ok(removed > 0)
    }

    /// The last row of the next step. `size` is that of a row's large values.
    async fn step_end<S: Seq>(
        &self,
        table: &str,
        size: &str,
        after: S,
        cutoff: Time,
    ) -> Result<Option<S>> {
        let sql = format!(
            "SELECT seq, {size} AS bytes FROM {table} WHERE seq > $1 AND seq < $2 ORDER BY seq LIMIT $3"
        );
        let after: i64 = after.into();
        let cutoff = self.key_before(cutoff).await?;
        let params = params![after, cutoff, ROWS_PER_STEP];
        let rows: Vec<Expired> = self.read().await?.query(&sql, &params).await?;
        let count = rows_in_step(rows.iter().map(|row| row.bytes));
        Ok(rows[..count].last().map(|row| row.seq.into()))
    }
}
