//! The queue of deliveries, as lanes and metrics read it.

use std::collections::HashMap;

use renderhook_model::{Delivery, DisabledReason, EventSeq, Time, WebhookSeq, shard_bit};
use serde::Deserialize;

use super::{
    event_row::{DeliverableEvent, deliverable_columns},
    row::IS_HELD,
};
use crate::{db::params, error::Result, store::Store};

#[derive(Clone, Copy, Deserialize)]
pub struct Waiting {
    pub event: EventSeq,
    pub retry_count: i64,
    pub due_at: Time,
    pub body_bytes: usize,
}

/// A delivery that a probe could use.
#[derive(Deserialize)]
pub struct Candidate {
    pub delivery: Waiting,
    pub r#type: String,
}

/// Reads as [`Candidate`] the rows of `deliveries` that `filter` selects, less those whose event is being erased.
fn select_candidates(filter: &str) -> String {
    format!(
        "SELECT d.event, d.retry_count, d.due_at, length(e.body) AS body_bytes, e.type
         FROM (SELECT * FROM deliveries {filter}) AS d CROSS JOIN events e WHERE e.seq = d.event + 0
         ORDER BY d.due_at DESC, d.event DESC"
    )
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Backlog {
    /// For enabled webhooks of active accounts.
    pub pending: i64,
    pub held: i64,
    pub failed: i64,
    /// When the oldest pending delivery's event was created.
    pub oldest_pending: Option<Time>,
    pub disabled_by_failures: i64,
    pub disabled_by_owner: i64,
}

#[derive(Deserialize)]
struct WebhookBacklog {
    is_held: bool,
    disabled_reason: Option<DisabledReason>,
    waiting: i64,
    failed: i64,
    oldest_pending: Option<Time>,
}

impl Store {
    /// The soonest due first, without their bodies.
    pub async fn waiting(&self, webhook: WebhookSeq, limit: usize) -> Result<Vec<Waiting>> {
        let sql = "SELECT event, retry_count, due_at, coalesce((SELECT length(body) FROM events WHERE seq = event), 0) AS body_bytes
                   FROM deliveries WHERE webhook = $1 AND state = 'pending' ORDER BY due_at, event LIMIT $2";
        self.read()
            .await?
            .query(sql, &params![webhook, limit as i64])
            .await
    }

    /// Those with no attempt yet that became due from `since` on, the latest first.
    pub async fn newest_untried(
        &self,
        webhook: WebhookSeq,
        since: Time,
        limit: usize,
    ) -> Result<Vec<Candidate>> {
        let sql = select_candidates(
            "WHERE webhook = $1 AND state = 'pending' AND due_at >= $2 AND retry_count = 0 ORDER BY due_at DESC, event DESC LIMIT $3",
        );
        let values = params![webhook, since, limit as i64];
        self.read().await?.query(&sql, &values).await
    }

    /// `None` if it has arrived, or is out of attempts.
    pub async fn waiting_delivery(
        &self,
        webhook: WebhookSeq,
        event: EventSeq,
    ) -> Result<Option<Waiting>> {
        let sql = select_candidates("WHERE webhook = $1 AND event = $2 AND state <> 'failed'");
        self.read()
            .await?
            .find(&sql, &params![webhook, event])
            .await
    }

    /// In the order given, less any whose event has just expired.
    pub async fn with_bodies(&self, waiting: &[Waiting]) -> Result<Vec<Delivery>> {
        let keys: Vec<_> = waiting.iter().map(|row| params![row.event]).collect();
        let columns = deliverable_columns(self.options());
        let sql = format!("SELECT {columns} FROM events e WHERE seq IN {{rows}}");
        let events: Vec<DeliverableEvent> = self.read().await?.query_rows(&sql, &keys).await?;
        let mut events: HashMap<_, _> = events
            .into_iter()
            .map(|event| (event.stored.head.id.seq(), event))
            .collect();
        let delivery =
            |row: &Waiting| Some(events.remove(&row.event)?.into_delivery(row.retry_count));
        Ok(waiting.iter().filter_map(delivery).collect())
    }

    /// The webhooks in `shards` that have something to send, now or later.
    pub async fn webhooks_with_work(&self, shards: u64) -> Result<Vec<WebhookSeq>> {
        let sql = "SELECT seq FROM webhooks w WHERE test_event IS NOT NULL
                   OR (disabled_reason IS NULL AND (SELECT max(due_at) FROM deliveries WHERE webhook = w.seq AND state = 'pending') IS NOT NULL)";
        let mut webhooks = self.read().await?.query(sql, &[]).await?;
        webhooks.retain(|webhook| shard_bit(*webhook) & shards != 0);
        Ok(webhooks)
    }

    /// Counts the whole queue's index, so it takes longer the more is waiting.
    pub async fn backlog(&self) -> Result<Backlog> {
        let sql = format!(
            "SELECT {IS_HELD} AS is_held, disabled_reason,
                    (SELECT count(*) FROM deliveries WHERE webhook = w.seq AND state = 'pending') AS waiting,
                    (SELECT count(*) FROM deliveries WHERE webhook = w.seq AND state = 'failed') AS failed,
                    CASE WHEN NOT {IS_HELD} THEN
                        (SELECT seq - key_lead FROM events WHERE seq =
                            (SELECT min(event + 0) FROM deliveries WHERE webhook = w.seq AND state = 'pending'))
                    END AS oldest_pending
             FROM webhooks w"
        );
        let webhooks: Vec<WebhookBacklog> = self.read().await?.query(&sql, &[]).await?;
        let mut total = Backlog {
            oldest_pending: webhooks
                .iter()
                .filter_map(|webhook| webhook.oldest_pending)
                .min(),
            ..Backlog::default()
        };
        for webhook in webhooks {
            match webhook.is_held {
                true => total.held += webhook.waiting,
                false => total.pending += webhook.waiting,
            }
            total.failed += webhook.failed;
            match webhook.disabled_reason {
                Some(DisabledReason::DeliveryFailure) => total.disabled_by_failures += 1,
                Some(DisabledReason::OwnerRequest) => total.disabled_by_owner += 1,
                None => {}
            }
        }
        Ok(total)
    }
}
