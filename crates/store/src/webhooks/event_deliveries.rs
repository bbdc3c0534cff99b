//! What became of one event, and its erasure.

use renderhook_model::{
    AccountSeq, Attempt, DeliveryState, EventDelivery, EventId, EventSeq, Time, WebhookId,
    WebhookSeq,
};
use serde::Deserialize;
use serde_bytes::ByteBuf;

use super::row::IS_HELD;
use crate::{cluster::notifications::LaneSignal, db::params, error::Result, store::Store};

/// A webhook, with its delivery of one event.
#[derive(Deserialize)]
struct DeliveryRow {
    seq: WebhookSeq,
    id: WebhookId,
    url: String,
    is_held: bool,
    paused_until: Time,
    /// Pending or failed. `None` if there is no delivery.
    state: Option<DeliveryState>,
    due_at: Option<Time>,
}

impl DeliveryRow {
    fn into_delivery(self, attempts: Vec<Attempt>) -> Option<EventDelivery> {
        let (state, next_attempt_at) = match (self.state, self.due_at) {
            (None, _) => (DeliveryState::Delivered, None),
            (Some(DeliveryState::Pending), _) if self.is_held => (DeliveryState::Held, None),
            (Some(state), due_at) => (state, due_at.map(|at| at.max(self.paused_until))),
        };
        let url = match state {
            DeliveryState::Delivered => attempts.last()?.url.clone(),
            _ => self.url,
        };
        Some(EventDelivery {
            webhook_id: self.id,
            webhook_deleted: false,
            url,
            state,
            next_attempt_at,
            attempts,
        })
    }
}

fn to_deleted_webhook(id: WebhookId, attempts: Vec<Attempt>) -> Option<EventDelivery> {
    let success = attempts.iter().rfind(|attempt| attempt.reason.is_none());
    Some(EventDelivery {
        webhook_id: id,
        webhook_deleted: true,
        url: success.or(attempts.last())?.url.clone(),
        state: match success {
            Some(_) => DeliveryState::Delivered,
            None => DeliveryState::Failed,
        },
        next_attempt_at: None,
        attempts,
    })
}

impl Store {
    /// One entry for each of the account's webhooks that the event was queued for, and for each deleted one at which
    /// it was attempted.
    pub async fn deliveries_of(
        &self,
        account: AccountSeq,
        event: EventSeq,
    ) -> Result<Vec<EventDelivery>> {
        let sql = format!(
            "SELECT w.seq, w.id, w.url, {IS_HELD} AS is_held, w.paused_until,
                    (SELECT state FROM deliveries WHERE event = $2 AND webhook = w.seq) AS state,
                    (SELECT due_at FROM deliveries WHERE event = $2 AND webhook = w.seq) AS due_at
             FROM webhooks w WHERE w.account = $1 ORDER BY w.seq DESC"
        );
        let rows: Vec<DeliveryRow> = self
            .read()
            .await?
            .query(&sql, &params![account, event])
            .await?;
        // Read second, so that a delivery that has just left the queue is sure to show its success.
        let filter = "WHERE t.event = $1 ORDER BY t.seq";
        let mut attempts = self.select_attempts(filter, &params![event]).await?;
        let mut deliveries = Vec::new();
        for row in rows {
            let own = attempts.extract_if(.., |attempt| attempt.webhook == row.seq);
            let own = own.collect();
            deliveries.extend(row.into_delivery(own));
        }
        while let Some(webhook) = attempts.first().map(|attempt| attempt.webhook) {
            let own = attempts.extract_if(.., |attempt| attempt.webhook == webhook);
            let own = own.collect();
            let sql = "SELECT webhook_id FROM past_urls WHERE webhook = $1 LIMIT 1";
            let id = self.read().await?.find(sql, &params![webhook]).await?;
            deliveries.extend(id.and_then(|id| to_deleted_webhook(id, own)));
        }
        Ok(deliveries)
    }

    /// Whether the event has this reference, and a body that `is_same` accepts.
    pub async fn event_matches(
        &self,
        event: EventSeq,
        reference: Option<&str>,
        is_same: impl FnOnce(&[u8]) -> bool,
    ) -> Result<bool> {
        let sql = "SELECT body FROM events WHERE seq = $1 AND coalesce(reference, '') = $2";
        let params = params![event, reference.unwrap_or_default()];
        // The connection is held meanwhile, so no more bodies are in memory than there are readers.
        let mut conn = self.read().await?;
        let body: Option<ByteBuf> = conn.find(sql, &params).await?;
        Ok(body.is_some_and(|body| is_same(&body)))
    }

    pub async fn event_reference(&self, event: EventSeq) -> Result<Option<String>> {
        let sql = "SELECT reference FROM events WHERE seq = $1 AND reference IS NOT NULL";
        self.read().await?.find(sql, &params![event]).await
    }

    /// Removes it with its deliveries and its stored responses. Its attempts stay. False if there is no such event.
    pub async fn erase_event(&self, account: AccountSeq, id: EventId) -> Result<bool> {
        let event = id.seq();
        let mut tx = self.begin(account).await?;
        let sql = "DELETE FROM events WHERE seq = $1 AND salt = $2 AND account = $3";
        if tx.execute(sql, &params![event, id.salt(), account]).await? == 0 {
            return Ok(false);
        }
        let sql = "UPDATE attempts SET response = NULL WHERE event = $1 AND response IS NOT NULL";
        tx.defer(sql, &params![event])?;
        let sql = "DELETE FROM deliveries WHERE event = $1 RETURNING webhook";
        for webhook in tx.query(sql, &params![event]).await? {
            // Its lane may have the body in memory.
            tx.signal(webhook, LaneSignal::Changed);
        }
        tx.scrub_later()?;
        tx.commit().await?;
        Ok(true)
    }
}
