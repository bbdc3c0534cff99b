//! Reads an account's events, and what became of each.

use bytes::Bytes;
use renderhook_model::{DeliveryState, EventDelivery, EventHead, EventId, Seq, Time};

use crate::{
    Result, Store,
    attempts::select_attempts,
    db::{Row, params},
    queue::IS_HELD,
    results::FAILED,
};

#[derive(Debug, Clone)]
pub struct StoredEvent {
    pub head: EventHead,
    pub body: Bytes,
}

const FIRST_STRETCH: i64 = 1000;
const LONGEST_STRETCH: i64 = 100_000;

/// Reads the columns `seq, salt, type, body`.
pub(crate) fn read_event(row: &mut Row) -> Result<StoredEvent> {
    Ok(StoredEvent {
        head: EventHead::new(EventId::new(row.take()?, row.take()?), row.take()?),
        body: row.take()?,
    })
}

pub struct EventFilter<'a> {
    pub after: Seq,
    pub kind: Option<&'a str>,
    pub limit: i64,
}

impl Store {
    /// Oldest first, with the point up to which the log was searched. Keys rise in commit order,
    /// so no event can turn up later at or before that point.
    pub async fn events(
        &self,
        account: Seq,
        filter: EventFilter<'_>,
    ) -> Result<(Vec<StoredEvent>, Seq)> {
        let EventFilter { after, kind, limit } = filter;
        let newest = "SELECT coalesce(max(seq), 0) FROM events WHERE account = $1";
        let newest: Seq = self.read().await?.one(newest, &params![account]).await?;
        let (mut events, mut searched, mut stretch) = (Vec::new(), after, FIRST_STRETCH);
        // An index by type would slow every publish, so a search by type goes through the account's events.
        // It takes a stretch at a time, since one statement over a long log would time out and keep others waiting.
        while searched < newest {
            let _turn = if searched == after {
                None
            } else {
                Some(self.scan_turn(account).await)
            };
            let mut conn = self.read().await?;
            let sql = "SELECT seq FROM events WHERE account = $1 AND seq > $2 ORDER BY seq LIMIT 1 OFFSET $3";
            let end = if kind.is_some() {
                conn.value(sql, &params![account, searched, stretch])
                    .await?
            } else {
                None
            };
            let (end, wanted) = (
                newest.min(end.unwrap_or(newest)),
                limit - events.len() as i64,
            );
            let sql = "SELECT seq, salt, type, body FROM events
                       WHERE account = $1 AND seq > $2 AND seq <= $3 AND ($4 IS NULL OR type = $4) ORDER BY seq LIMIT $5";
            events.extend(
                conn.query(
                    sql,
                    &params![account, searched, end, kind, wanted],
                    read_event,
                )
                .await?,
            );
            if let Some(last_of_full_page) = events
                .get(limit as usize - 1)
                .map(|event| event.head.id.seq())
            {
                return Ok((events, last_of_full_page));
            }
            (searched, stretch) = (end, LONGEST_STRETCH.min(4 * stretch));
        }
        Ok((events, searched))
    }

    pub async fn event(&self, account: Seq, id: EventId) -> Result<Option<StoredEvent>> {
        let sql = "SELECT seq, salt, type, body FROM events WHERE seq = $1 AND salt = $2 AND account = $3";
        self.read()
            .await?
            .find(sql, &params![id.seq(), id.salt(), account], read_event)
            .await
    }

    /// One entry for each of the account's destinations that the event was queued for.
    pub async fn deliveries_of(&self, account: Seq, event: Seq) -> Result<Vec<EventDelivery>> {
        let mut conn = self.read().await?;
        let sql = format!(
            "SELECT w.seq, w.id, w.url, {IS_HELD}, w.paused_until,
                    (SELECT due_at FROM deliveries WHERE event = $2 AND webhook = w.seq)
             FROM webhooks w WHERE w.account = $1 ORDER BY w.seq DESC"
        );
        let read = |row: &mut Row| {
            let (webhook, webhook_id, url): (Seq, _, _) = (row.take()?, row.parse()?, row.take()?);
            let (is_held, paused_until): (bool, Time) = (row.take()?, row.take()?);
            let (state, next_attempt_at) = match row.take()? {
                None => (DeliveryState::Delivered, None),
                Some(FAILED) => (DeliveryState::Failed, None),
                Some(_) if is_held => (DeliveryState::Held, None),
                Some(due_at) => (DeliveryState::Pending, Some(paused_until.max(due_at))),
            };
            Ok((
                webhook,
                EventDelivery {
                    webhook_id,
                    url,
                    state,
                    next_attempt_at,
                    attempts: Vec::new(),
                },
            ))
        };
        let webhooks = conn.query(&sql, &params![account, event], read).await?;
        // Read second, so that a delivery that has just left the queue is sure to show its success.
        let attempts = select_attempts(
            &mut conn,
            "WHERE t.event = $1 ORDER BY t.seq",
            &params![event],
        )
        .await?;
        let with_attempts = |(webhook, mut delivery): (Seq, EventDelivery)| {
            delivery.attempts = attempts
                .iter()
                .filter(|attempt| attempt.webhook == webhook)
                .cloned()
                .collect();
            (delivery.state != DeliveryState::Delivered || !delivery.attempts.is_empty())
                .then_some(delivery)
        };
        Ok(webhooks.into_iter().filter_map(with_attempts).collect())
    }
}
