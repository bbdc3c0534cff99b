//! Reads an account's events, and what became of each.

use renderhook_model::{
    AccountSeq, DeliveryState, EventDelivery, EventId, EventSeq, Time, WebhookId, WebhookSeq,
};
use serde::Deserialize;

use super::{
    event_row::{HEAD_COLUMNS, StoredEvent},
    results::FAILED,
    row::IS_HELD,
};
use crate::{db::params, error::Result, store::Store};

const FIRST_SCAN_EVENTS: i64 = 1000;
const MAX_SCAN_EVENTS: i64 = 100_000;

pub struct EventFilter<'a> {
    pub after: EventSeq,
    pub kind: Option<&'a str>,
    pub limit: i64,
}

/// A webhook, with its delivery of one event.
#[derive(Deserialize)]
struct DeliveryRow {
    seq: WebhookSeq,
    id: WebhookId,
    url: String,
    is_held: bool,
    paused_until: Time,
    due_at: Option<Time>,
}

impl Store {
    /// Oldest first, with the point up to which the log was searched. An account's keys rise in commit order,
    /// so no event can appear later at or before that point.
    pub async fn events(
        &self,
        account: AccountSeq,
        filter: EventFilter<'_>,
    ) -> Result<(Vec<StoredEvent>, EventSeq)> {
        let EventFilter { after, kind, limit } = filter;
        let newest = self.newest_event(account).await?;
        let mut events = Vec::<StoredEvent>::new();
        let mut searched = after;
        let mut scan_size = FIRST_SCAN_EVENTS;
        // An index by type would slow every publish, so a search by type goes through the account's events.
        // It takes a range at a time, since one statement over a long log would time out and keep others waiting.
        while searched < newest {
            let _permit = match searched == after {
                true => None,
                false => Some(self.scan_permit(account).await),
            };
            let mut conn = self.read().await?;
            let sql = "SELECT seq FROM events WHERE account = $1 AND seq > $2 ORDER BY seq LIMIT 1 OFFSET $3";
            let end = match kind {
                Some(_) => {
                    conn.find(sql, &params![account, searched, scan_size])
                        .await?
                }
                None => None,
            };
            let end = newest.min(end.unwrap_or(newest));
            let wanted = limit - events.len() as i64;
            let sql = format!(
                "SELECT {HEAD_COLUMNS}, body FROM events e
                 WHERE account = $1 AND seq > $2 AND seq <= $3 AND ($4 IS NULL OR type = $4) ORDER BY seq LIMIT $5"
            );
            let params = params![account, searched, end, kind, wanted];
            events.append(&mut conn.query(&sql, &params).await?);
            if let Some(last_of_full_page) = events.get(limit as usize - 1) {
                searched = last_of_full_page.head.id.seq();
                break;
            }
            searched = end;
            scan_size = MAX_SCAN_EVENTS.min(4 * scan_size);
        }
        Ok((events, searched))
    }

    pub async fn event(&self, account: AccountSeq, id: EventId) -> Result<Option<StoredEvent>> {
        let sql = format!(
            "SELECT {HEAD_COLUMNS}, body FROM events e WHERE seq = $1 AND salt = $2 AND account = $3"
        );
        self.read()
            .await?
            .find(&sql, &params![id.seq(), id.salt(), account])
            .await
    }

    /// One entry for each of the account's webhooks that the event was queued for.
    pub async fn deliveries_of(
        &self,
        account: AccountSeq,
        event: EventSeq,
    ) -> Result<Vec<EventDelivery>> {
        let sql = format!(
            "SELECT w.seq, w.id, w.url, {IS_HELD} AS is_held, w.paused_until,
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
            let attempts: Vec<_> = attempts
                .extract_if(.., |attempt| attempt.webhook == row.seq)
                .collect();
            let (state, next_attempt_at) = match row.due_at {
                None if attempts.is_empty() => continue,
                None => (DeliveryState::Delivered, None),
                Some(FAILED) => (DeliveryState::Failed, None),
                Some(_) if row.is_held => (DeliveryState::Held, None),
                Some(due_at) => (DeliveryState::Pending, Some(row.paused_until.max(due_at))),
            };
            deliveries.push(EventDelivery {
                webhook_id: row.id,
                url: row.url,
                state,
                next_attempt_at,
                attempts,
            });
        }
        Ok(deliveries)
    }

    pub(super) async fn newest_event(&self, account: AccountSeq) -> Result<EventSeq> {
        let sql = "SELECT coalesce(max(seq), 0) FROM events WHERE account = $1";
        self.read().await?.one(sql, &params![account]).await
    }
}
