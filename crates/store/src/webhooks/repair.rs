//! What a webhook skipped while it was disabled, and the repair that sends everything it has not received.

use renderhook_model::{EventSeq, Seq, Time, Webhook, WebhookSeq};
use serde::Deserialize;

use super::{
    browse::Capped,
    requeue::{EVENTS_PER_SCAN, EVENTS_PER_WRITE, MISSED, Missed, STEP_END, type_filter},
};
use crate::{cluster::notifications::LaneSignal, db::params, error::Result, store::Store, tx::Tx};

/// The newest event of the account of webhook `$1`. Its keys rise in commit order, so this divides the log exactly.
const NEWEST_EVENT: &str = "(SELECT coalesce(max(seq), 0) FROM events
    WHERE account = (SELECT account FROM webhooks WHERE seq = $1))";

#[derive(Deserialize)]
struct SkippedRange {
    after_event: EventSeq,
    /// `None` while the webhook is still disabled.
    last_event: Option<EventSeq>,
}

#[derive(Deserialize)]
struct Queued {
    due_at: Time,
    event: EventSeq,
    retry_count: i64,
}

impl Store {
    /// Enables it, and makes everything due now that is held, waiting, failed or was skipped. Says how many that is.
    /// The attempts of events before `cutoff` may have expired, so those events are left alone.
    pub async fn repair(&self, webhook: &Webhook, cutoff: Time) -> Result<u64> {
        let sql = "SELECT count(*) FROM deliveries WHERE webhook = $1";
        let mut queued: u64 = self.read().await?.one(sql, &params![webhook.seq]).await?;
        self.bring_retries_forward(webhook).await?;
        self.replay(webhook).await?;
        // Most of the work is done while it is still disabled, so that a repair that is cut short can be seen to be.
        let reached = self.newest_event(webhook.account).await?;
        queued += self
            .requeue_skipped(webhook, EventSeq(cutoff.0), reached)
            .await?;
        self.enable_webhook(webhook).await?;
        let newest = self.newest_event(webhook.account).await?;
        queued += self.requeue_skipped(webhook, reached, newest).await?;
        self.forget_skipped(webhook, EventSeq::MIN, newest).await?;
        Ok(queued)
    }

    /// How many events it skipped that are still to be queued. It looks at no more than `max_events` of the log.
    pub async fn count_skipped(
        &self,
        webhook: &Webhook,
        cutoff: Time,
        max_events: i64,
    ) -> Result<Capped> {
        let ranges = self.skipped_ranges(webhook.seq).await?;
        let types = type_filter(webhook);
        let mut skipped = Capped::default();
        for range in &ranges {
            let mut conn = self.read().await?;
            let after = range.after_event.max(EventSeq(cutoff.0));
            let last = range.last_event.unwrap_or(EventSeq::MAX);
            let count = (max_events / ranges.len() as i64).max(1);
            let step = params![webhook.account, after, last, count];
            let Some(end) = conn.one::<Option<EventSeq>>(STEP_END, &step).await? else {
                continue;
            };
            let step = params![webhook.account, after, end, webhook.seq, &types, count];
            let missed: Vec<Missed> = conn.query(MISSED, &step).await?;
            let is_skipped = |event: &&Missed| event.is_for(webhook) && !event.has_failed;
            skipped.count += missed.iter().filter(is_skipped).count() as i64;
            let beyond = params![webhook.account, end, last, 1];
            let next: Option<EventSeq> = conn.one(STEP_END, &beyond).await?;
            skipped.has_more |= next.is_some();
        }
        Ok(skipped)
    }

    /// Takes the events after `after` and up to `last` out of the ranges that have ended.
    pub(super) async fn forget_skipped(
        &self,
        webhook: &Webhook,
        after: EventSeq,
        last: EventSeq,
    ) -> Result<()> {
        let range = params![webhook.seq, after, last];
        let mut tx = self.begin(webhook.account).await?;
        let sql = "DELETE FROM skipped_ranges WHERE webhook = $1 AND after_event >= $2 AND last_event <= $3";
        tx.defer(sql, &range)?;
        let sql = "UPDATE skipped_ranges SET last_event = $2 WHERE webhook = $1 AND last_event > $2 AND last_event <= $3";
        tx.defer(sql, &range)?;
        tx.commit().await
    }

    async fn skipped_ranges(&self, webhook: WebhookSeq) -> Result<Vec<SkippedRange>> {
        let sql = "SELECT * FROM skipped_ranges WHERE webhook = $1 ORDER BY after_event";
        self.read().await?.query(sql, &params![webhook]).await
    }

    async fn requeue_skipped(
        &self,
        webhook: &Webhook,
        after: EventSeq,
        last: EventSeq,
    ) -> Result<u64> {
        let mut queued = 0;
        for range in self.skipped_ranges(webhook.seq).await? {
            let after = after.max(range.after_event);
            let last = last.min(range.last_event.unwrap_or(last));
            queued += self.requeue_missed(webhook, after, last).await?;
        }
        Ok(queued)
    }

    /// Gives the waiting deliveries that have failed before a fresh budget, starting now. It walks from the latest
    /// due to the earliest, so it ends even if they keep failing meanwhile.
    async fn bring_retries_forward(&self, webhook: &Webhook) -> Result<()> {
        let list = "SELECT due_at, event, retry_count FROM deliveries
                    WHERE webhook = $1 AND state = 'pending' AND (due_at, event) < ($2, $3)
                    ORDER BY due_at DESC, event DESC LIMIT $4";
        let update = "UPDATE deliveries SET state = 'pending', retry_count = 0, due_at = r.column3 FROM ({rows}) AS r
                      WHERE event = r.column1 AND webhook = r.column2";
        let mut before = (Time(i64::MAX), EventSeq::MAX);
        loop {
            let step = params![webhook.seq, before.0, before.1, EVENTS_PER_SCAN];
            let mut rows: Vec<Queued> = self.read().await?.query(list, &step).await?;
            let Some(last) = rows.last() else {
                return Ok(());
            };
            before = (last.due_at, last.event);
            rows.retain(|row| row.retry_count > 0);
            for chunk in rows.chunks(EVENTS_PER_WRITE as usize) {
                let mut tx = self.begin(webhook.account).await?;
                let values = |row: &Queued| params![row.event, webhook.seq, tx.now];
                let values: Vec<_> = chunk.iter().map(values).collect();
                tx.defer_rows(update, &values)?;
                tx.signal(webhook.seq, LaneSignal::Due);
                tx.commit().await?;
            }
        }
    }
}

impl Tx<'_> {
    /// For a webhook that has just been disabled.
    pub(super) fn start_skipping(&mut self, webhook: WebhookSeq) -> Result<()> {
        let sql = format!(
            "INSERT INTO skipped_ranges (webhook, after_event) VALUES ($1, {NEWEST_EVENT})
             ON CONFLICT (webhook, after_event) DO UPDATE SET last_event = NULL"
        );
        self.defer(&sql, &params![webhook])
    }

    /// For a webhook that has just been enabled.
    pub(super) fn stop_skipping(&mut self, webhook: WebhookSeq) -> Result<()> {
        let sql = format!(
            "UPDATE skipped_ranges SET last_event = {NEWEST_EVENT} WHERE webhook = $1 AND last_event IS NULL"
        );
        self.defer(&sql, &params![webhook])?;
        let sql = "DELETE FROM skipped_ranges WHERE webhook = $1 AND last_event <= after_event";
        self.defer(sql, &params![webhook])
    }
}
