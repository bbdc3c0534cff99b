//! Reads for the dashboard. Each does a bounded amount of work, however large the store.

use std::collections::HashMap;

use renderhook_model::{EventHead, EventSeq, Time, WebhookSeq};
use serde::Deserialize;

use super::event_row::{HEAD_COLUMNS, StoredEvent, read_head};
use crate::{db::params, error::Result, store::Store};

const BODY_START_BYTES: i64 = 600;

/// A count that stops at a limit.
#[derive(Debug, Clone, Copy, Default)]
pub struct Capped {
    pub count: i64,
    pub has_more: bool,
}

impl Capped {
    pub(crate) fn new(count: i64, cap: i64) -> Self {
        Self {
            count: count.min(cap),
            has_more: count > cap,
        }
    }
}

/// What has not arrived at one webhook.
#[derive(Debug, Clone, Copy)]
pub struct QueueSize {
    pub waiting: Capped,
    pub failed: Capped,
    pub next_due: Option<Time>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Undelivered {
    #[serde(deserialize_with = "read_head")]
    pub event: EventHead,
    pub attempts: i64,
    /// `None` once it is out of attempts.
    pub due_at: Option<Time>,
}

/// An event, and at how many webhooks it is in each state.
#[derive(Debug, Clone)]
pub struct EventSummary {
    pub head: EventHead,
    pub reference: Option<String>,
    pub body_start: String,
    pub delivered: i64,
    pub waiting: i64,
    pub failed: i64,
}

#[derive(Deserialize)]
struct QueueSizeRow {
    waiting: i64,
    failed: i64,
    next_due: Option<Time>,
}

#[derive(Deserialize)]
struct SummaryRow {
    /// With only the start of its body.
    event: StoredEvent,
    reference: Option<String>,
    delivered: i64,
    waiting: i64,
    failed: i64,
}

impl From<SummaryRow> for EventSummary {
    fn from(row: SummaryRow) -> Self {
        let body_start = String::from_utf8_lossy(&row.event.body);
        Self {
            head: row.event.head,
            reference: row.reference,
            body_start: body_start.trim_end_matches('\u{fffd}').into(),
            delivered: row.delivered,
            waiting: row.waiting,
            failed: row.failed,
        }
    }
}

/// Reads as [`Undelivered`] the rows of `deliveries` that `filter` selects, less those whose event is being erased.
fn select_undelivered(filter: &str) -> String {
    format!(
        "SELECT {HEAD_COLUMNS}, d.retry_count AS attempts, d.due_at
         FROM (SELECT * FROM deliveries {filter}) AS d CROSS JOIN events e WHERE e.seq = d.event + 0"
    )
}

impl Store {
    pub async fn queue_size(&self, webhook: WebhookSeq, cap: i64) -> Result<QueueSize> {
        // The order keeps PostgreSQL on the index that starts with the webhook.
        let count = |state| {
            format!(
                "(SELECT count(*) FROM (
                      SELECT 1 FROM deliveries WHERE webhook = $1 AND state = '{state}' ORDER BY due_at LIMIT $2) AS counted)"
            )
        };
        let sql = format!(
            "SELECT {} AS waiting, {} AS failed,
                    (SELECT due_at FROM deliveries WHERE webhook = $1 AND state = 'pending' ORDER BY due_at LIMIT 1) AS next_due",
            count("pending"),
            count("failed"),
        );
        let row: QueueSizeRow = self
            .read()
            .await?
            .one(&sql, &params![webhook, cap + 1])
            .await?;
        Ok(QueueSize {
            waiting: Capped::new(row.waiting, cap),
            failed: Capped::new(row.failed, cap),
            next_due: row.next_due,
        })
    }

    /// The soonest due first.
    pub async fn next_deliveries(
        &self,
        webhook: WebhookSeq,
        limit: i64,
    ) -> Result<Vec<Undelivered>> {
        let rows = select_undelivered(
            "WHERE webhook = $1 AND state = 'pending' ORDER BY due_at, event LIMIT $2",
        );
        let sql = format!("{rows} ORDER BY d.due_at, d.event");
        self.read()
            .await?
            .query(&sql, &params![webhook, limit])
            .await
    }

    /// Those that are out of attempts, newest first.
    pub async fn failed_deliveries(
        &self,
        webhook: WebhookSeq,
        before: EventSeq,
        limit: i64,
    ) -> Result<Vec<Undelivered>> {
        let rows = select_undelivered(
            "WHERE webhook = $1 AND state = 'failed' AND event < $2 ORDER BY event DESC LIMIT $3",
        );
        let sql = format!("{rows} ORDER BY d.event DESC");
        self.read()
            .await?
            .query(&sql, &params![webhook, before, limit])
            .await
    }

    /// Those of the distinct `events` that have not arrived at the webhook.
    pub async fn undelivered_among(
        &self,
        webhook: WebhookSeq,
        events: &[EventSeq],
    ) -> Result<HashMap<EventSeq, Undelivered>> {
        let keys: Vec<_> = events
            .iter()
            .map(|event| params![*event, webhook])
            .collect();
        let sql = select_undelivered("WHERE (event, webhook) IN {rows}");
        let rows: Vec<Undelivered> = self.read().await?.query_rows(&sql, &keys).await?;
        Ok(rows
            .into_iter()
            .map(|delivery| (delivery.event.id.seq(), delivery))
            .collect())
    }

    /// Newest first.
    pub async fn event_summaries(&self, events: &[EventSeq]) -> Result<Vec<EventSummary>> {
        // A deleted webhook's deliveries are removed a moment later, and must not count meanwhile.
        let undelivered = "SELECT count(*) FROM deliveries d WHERE event = e.seq
                           AND EXISTS (SELECT 1 FROM webhooks WHERE seq = d.webhook)";
        let sql = format!(
            "SELECT {HEAD_COLUMNS}, e.reference, substr(e.body, 1, {BODY_START_BYTES}) AS body,
                    (SELECT count(DISTINCT webhook) FROM attempts WHERE event = e.seq AND reason IS NULL) AS delivered,
                    ({undelivered} AND state <> 'failed') AS waiting,
                    ({undelivered} AND state <> 'pending') + (
                        SELECT count(*) FROM (
                            SELECT 1 FROM attempts t WHERE event = e.seq
                            AND NOT EXISTS (SELECT 1 FROM webhooks WHERE seq = t.webhook)
                            GROUP BY webhook HAVING count(reason) = count(*)) AS at_deleted_webhooks) AS failed
             FROM events e WHERE e.seq IN {{rows}}"
        );
        let keys: Vec<_> = events.iter().map(|event| params![*event]).collect();
        let rows: Vec<SummaryRow> = self.read().await?.query_rows(&sql, &keys).await?;
        let mut events: Vec<_> = rows.into_iter().map(EventSummary::from).collect();
        events.sort_by_key(|event| std::cmp::Reverse(event.head.id));
        Ok(events)
    }
}
