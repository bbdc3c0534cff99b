//! Resend, replay and recover. The last two walk forward in small transactions, so other writes continue between them,
//! and a delivery that fails again meanwhile is not queued twice.

use renderhook_model::{EventId, EventSeq, Seq, Time, Webhook, WebhookSeq, is_wildcard};
use serde::Deserialize;

use super::row::WebhookRow;
use crate::{cluster::notifications::LaneSignal, db::params, error::Result, store::Store, tx::Tx};

pub(super) const EVENTS_PER_WRITE: i64 = 200;
pub(super) const EVENTS_PER_SCAN: i64 = 5000;
/// The last of the next `$4` events of account `$1`, from after `$2` up to `$3`.
pub(super) const STEP_END: &str = "SELECT max(seq) FROM (
    SELECT seq FROM events WHERE account = $1 AND seq > $2 AND seq <= $3 ORDER BY seq LIMIT $4) AS step";
/// Those between the same points that webhook `$4` missed. LIKE matches the types in `$5`, and a few that resemble
/// them. `+ 0` keeps the planner on an event's few attempts, not the webhook's many.
pub(super) const MISSED: &str = "SELECT e.seq, e.type,
    (SELECT count(*) FROM deliveries WHERE event = e.seq AND webhook = $4) AS has_failed FROM events e
    WHERE e.account = $1 AND e.seq > $2 AND e.seq <= $3 AND ($5 = '*' OR $5 LIKE '%' || e.type || '%')
    AND NOT EXISTS (SELECT 1 FROM deliveries WHERE event = e.seq AND webhook = $4 AND state <> 'failed')
    AND NOT EXISTS (SELECT 1 FROM attempts WHERE event = e.seq AND webhook + 0 = $4 AND reason IS NULL)
    AND EXISTS (SELECT 1 FROM webhooks WHERE seq = $4) ORDER BY e.seq LIMIT $6";

#[derive(Deserialize)]
pub(super) struct Missed {
    seq: EventSeq,
    r#type: String,
    /// It was queued, and ran out of attempts.
    pub(super) has_failed: bool,
}

impl Missed {
    pub(super) fn is_for(&self, webhook: &Webhook) -> bool {
        webhook.takes(&self.r#type)
    }
}

/// `$5` of [`MISSED`]. With a wildcard, every type is read and [`Missed::is_for`] decides.
pub(super) fn type_filter(webhook: &Webhook) -> String {
    match webhook.events.iter().any(|entry| is_wildcard(entry)) {
        true => "*".into(),
        false => webhook.events.join(" "),
    }
}

pub enum Resent {
    Queued,
    WebhookDisabled,
    /// The event or the webhook.
    NotFound,
}

impl Store {
    /// Queues one event afresh, whatever became of it, and has the lane send it at once.
    pub async fn resend(&self, webhook: &Webhook, event: EventId) -> Result<Resent> {
        let mut tx = self.begin(webhook.account).await?;
        let sql = "SELECT disabled_reason IS NOT NULL FROM webhooks WHERE seq = $1
                   AND EXISTS (SELECT 1 FROM events WHERE seq = $2 AND salt = $3 AND account = $4)";
        let values = params![webhook.seq, event.seq(), event.salt(), webhook.account];
        match tx.find(sql, &values).await? {
            None => return Ok(Resent::NotFound),
            Some(true) => return Ok(Resent::WebhookDisabled),
            Some(false) => {}
        }
        // First, or the lane could send it as an ordinary delivery and then again as a resend.
        tx.signal(webhook.seq, LaneSignal::Resend(event.seq()));
        tx.requeue(webhook.seq, &[event.seq()])?;
        tx.commit().await?;
        Ok(Resent::Queued)
    }

    /// Gives every failed delivery a fresh budget of attempts, and says how many there were.
    pub async fn replay(&self, webhook: &Webhook) -> Result<u64> {
        self.update_webhook(webhook, WebhookRow::end_pause).await?;
        let failed = "SELECT event FROM deliveries WHERE webhook = $1 AND state = 'failed' AND event > $2 ORDER BY event LIMIT $3";
        let mut after = EventSeq::MIN;
        let mut replayed = 0;
        loop {
            let mut tx = self.begin(webhook.account).await?;
            let events = tx
                .query(failed, &params![webhook.seq, after, EVENTS_PER_WRITE])
                .await?;
            let Some(last) = events.last() else {
                return Ok(replayed);
            };
            after = *last;
            replayed += tx.requeue(webhook.seq, &events)?;
            tx.commit().await?;
        }
    }

    /// Queues the events from `since` on that the webhook missed: those of its types that it has not received
    /// and that are not waiting. Says how many.
    pub async fn recover(&self, webhook: &Webhook, since: Time) -> Result<u64> {
        self.update_webhook(webhook, WebhookRow::end_pause).await?;
        let after = self.log_position_at(webhook.account, since).await?;
        let newest = self.newest_event(webhook.account).await?;
        let recovered = self.requeue_missed(webhook, after, newest).await?;
        self.forget_skipped(webhook, after, newest).await?;
        Ok(recovered)
    }

    /// The same for the events after `after`, and up to `last`.
    pub(super) async fn requeue_missed(
        &self,
        webhook: &Webhook,
        mut after: EventSeq,
        last: EventSeq,
    ) -> Result<u64> {
        let account = webhook.account;
        let types = type_filter(webhook);
        let mut recovered = 0;
        // Most events have arrived, so a reader skips to the next that has not, and no write waits meanwhile.
        loop {
            let mut reader = self.read().await?;
            let range = params![account, after, last, EVENTS_PER_SCAN];
            let Some(end) = reader.one(STEP_END, &range).await? else {
                return Ok(recovered);
            };
            let range = params![account, after, end, webhook.seq, &types, 1];
            let first: Option<Missed> = reader.find(MISSED, &range).await?;
            drop(reader);
            let Some(first) = first else {
                after = end;
                continue;
            };
            after = EventSeq(first.seq.0 - 1);

            loop {
                let mut tx = self.begin(account).await?;
                let range = params![account, after, last, EVENTS_PER_WRITE];
                let Some(end) = tx.one(STEP_END, &range).await? else {
                    break;
                };
                let range = params![account, after, end, webhook.seq, &types, EVENTS_PER_WRITE];
                let mut missed: Vec<Missed> = tx.query(MISSED, &range).await?;
                missed.retain(|event| event.is_for(webhook));
                after = end;
                if missed.is_empty() {
                    break;
                }
                let events: Vec<_> = missed.iter().map(|event| event.seq).collect();
                recovered += tx.requeue(webhook.seq, &events)?;
                tx.commit().await?;
            }
        }
    }
}

impl Tx<'_> {
    /// Makes them due now, with all of their attempts left. Says how many.
    fn requeue(&mut self, webhook: WebhookSeq, events: &[EventSeq]) -> Result<u64> {
        let rows: Vec<_> = events
            .iter()
            .map(|event| params![*event, webhook, 0, self.now])
            .collect();
        self.signal(webhook, LaneSignal::Due);
        let sql = "INSERT INTO deliveries (event, webhook, retry_count, due_at) {rows}
                   ON CONFLICT (event, webhook) DO UPDATE SET state = 'pending', retry_count = 0, due_at = excluded.due_at";
        self.defer_rows(sql, &rows)?;
        Ok(events.len() as u64)
    }
}
