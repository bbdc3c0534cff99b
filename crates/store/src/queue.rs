//! What lanes read: their destination, and the part of its backlog that is next.

use std::collections::HashMap;

use bytes::Bytes;
use renderhook_model::{
    Delivery, EventId, Pause, RENDER_SUCCEEDED, Seq, Time, WebhookId, shard_bit,
};

use crate::{
    Result, Store,
    db::{Row, params},
    event_log::read_event,
};

/// A destination, as its lane needs it.
pub struct Destination {
    pub id: WebhookId,
    pub url: String,
    pub sealed_secret: Vec<u8>,
    /// With the time at which it stops signing.
    pub sealed_previous_secret: Option<(Vec<u8>, Time)>,
    /// Disabled, or its account is suspended.
    pub is_held: bool,
    pub failure_count: i64,
    pub pause: Pause,
    pub test: Option<Delivery>,
}

pub struct Waiting {
    pub event: Seq,
    pub retry_count: i64,
    pub due_at: Time,
    pub body_bytes: usize,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Backlog {
    /// For enabled destinations of active accounts.
    pub pending: i64,
    pub held: i64,
    pub failed: i64,
    /// When the oldest pending delivery's event was made.
    pub oldest_pending: Option<Time>,
    pub disabled_by_failures: i64,
    pub disabled_by_owner: i64,
}

/// True of a destination `w` whose deliveries are held.
pub(crate) const IS_HELD: &str = "(w.disabled_reason IS NOT NULL OR (SELECT status FROM accounts WHERE seq = w.account) <> 'active')";

impl Store {
    pub async fn destination(&self, webhook: Seq) -> Result<Option<Destination>> {
        let sql = format!(
            "SELECT id, url, secret, previous_secret, previous_secret_expires_at, {IS_HELD}, failure_count, paused_until,
                    failed_probes, test_event, test_body FROM webhooks w WHERE seq = $1"
        );
        let test = |(event, body): (EventId, Bytes)| Delivery {
            event,
            kind: RENDER_SUCCEEDED.into(),
            body,
            retry_count: 0,
        };
        let read = |row: &mut Row| {
            Ok(Destination {
                id: row.parse()?,
                url: row.take()?,
                sealed_secret: row.take()?,
                sealed_previous_secret: Option::zip(row.take()?, row.take()?),
                is_held: row.take()?,
                failure_count: row.take()?,
                pause: Pause {
                    until: row.take()?,
                    failed_probes: row.take()?,
                },
                test: Option::zip(row.parse_optional()?, row.take()?).map(test),
            })
        };
        self.read().await?.find(&sql, &params![webhook], read).await
    }

    /// The soonest due first, without their bodies.
    pub async fn waiting(&self, webhook: Seq, limit: usize) -> Result<Vec<Waiting>> {
        let sql = "SELECT event, retry_count, due_at, coalesce((SELECT length(body) FROM events WHERE seq = event), 0)
                   FROM deliveries WHERE webhook = $1 AND due_at >= 0 ORDER BY due_at, event LIMIT $2";
        let read = |row: &mut Row| {
            let (event, retry_count, due_at) = (row.take()?, row.take()?, row.take()?);
            Ok(Waiting {
                event,
                retry_count,
                due_at,
                body_bytes: row.take::<i64>()? as usize,
            })
        };
        self.read()
            .await?
            .query(sql, &params![webhook, limit as i64], read)
            .await
    }

    /// In the order given, less any whose event has just expired.
    pub async fn with_bodies(&self, waiting: &[Waiting]) -> Result<Vec<Delivery>> {
        let keys: Vec<_> = waiting.iter().map(|row| params![row.event]).collect();
        let sql = "SELECT seq, salt, type, body FROM events WHERE seq IN {rows}";
        let events = self
            .read()
            .await?
            .query_rows(sql, &keys, read_event)
            .await?;
        let mut events: HashMap<_, _> = events
            .into_iter()
            .map(|event| (event.head.id.seq(), event))
            .collect();
        let delivery = |row: &Waiting| {
            let stored = events.remove(&row.event)?;
            let (event, kind) = (stored.head.id, stored.head.kind.into());
            Some(Delivery {
                event,
                kind,
                body: stored.body,
                retry_count: row.retry_count,
            })
        };
        Ok(waiting.iter().filter_map(delivery).collect())
    }

    /// The destinations in `shards` that have something to send, now or later.
    pub async fn webhooks_with_work(&self, shards: u64) -> Result<Vec<Seq>> {
        let sql = "SELECT seq FROM webhooks w WHERE test_event IS NOT NULL
                   OR (disabled_reason IS NULL AND (SELECT max(due_at) FROM deliveries WHERE webhook = w.seq) >= 0)";
        let mut webhooks = self.read().await?.query(sql, &[], Row::take).await?;
        webhooks.retain(|webhook| shard_bit(*webhook) & shards != 0);
        Ok(webhooks)
    }

    /// Counts the whole queue's index, so it takes longer the more is waiting.
    pub async fn backlog(&self) -> Result<Backlog> {
        let sql = format!(
            "SELECT {IS_HELD}, coalesce(disabled_reason, ''),
                    (SELECT count(*) FROM deliveries WHERE webhook = w.seq AND due_at >= 0),
                    (SELECT count(*) FROM deliveries WHERE webhook = w.seq AND due_at = -1),
                    CASE WHEN NOT {IS_HELD} THEN (SELECT min(event + 0) FROM deliveries WHERE webhook = w.seq AND due_at >= 0) END
             FROM webhooks w"
        );
        let mut backlog = Backlog::default();
        let count = |row: &mut Row| {
            let (is_held, reason): (bool, String) = (row.take()?, row.take()?);
            *(if is_held {
                &mut backlog.held
            } else {
                &mut backlog.pending
            }) += row.take::<i64>()?;
            backlog.failed += row.take::<i64>()?;
            backlog.oldest_pending = backlog
                .oldest_pending
                .into_iter()
                .chain(row.take::<Option<Time>>()?)
                .min();
            backlog.disabled_by_failures += i64::from(reason == "delivery_failure");
            backlog.disabled_by_owner += i64::from(reason == "owner_request");
            Ok(())
        };
        self.read().await?.query(&sql, &[], count).await?;
        Ok(backlog)
    }
}
