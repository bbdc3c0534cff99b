//! Reads for people who are looking around. Each does a bounded amount of work, however large the store.

use std::collections::HashMap;

use renderhook_model::{Account, EventHead, EventId, Seq, Time, Webhook};

use crate::{
    Result, Store,
    accounts::{ACCOUNT_COLUMNS, read_account},
    db::{Row, Value, params},
    event_log::read_event,
    queue::IS_HELD,
    results::FAILED,
    templates::containing,
    webhooks::select_webhooks,
};

/// No index leads to one type of event, so a search looks through this many at a time.
const EVENTS_A_SEARCH: i64 = 20_000;
const BODY_START_BYTES: i64 = 600;

/// A count that stops at a limit.
#[derive(Debug, Clone, Copy)]
pub struct Capped {
    pub count: i64,
    pub has_more: bool,
}

impl Capped {
    fn new(count: i64, cap: i64) -> Self {
        Self {
            count: count.min(cap),
            has_more: count > cap,
        }
    }
}

/// What has not arrived at one destination.
#[derive(Debug, Clone, Copy)]
pub struct QueueSize {
    pub waiting: Capped,
    pub failed: Capped,
    pub next_due: Option<Time>,
}

/// What has not arrived anywhere.
#[derive(Debug, Clone, Copy)]
pub struct BacklogSize {
    pub pending: Capped,
    pub held: Capped,
    pub failed: Capped,
}

#[derive(Debug, Clone)]
pub struct Undelivered {
    pub event: EventHead,
    pub attempts: i64,
    /// `None` once it is out of attempts.
    pub due_at: Option<Time>,
}

/// An event, and at how many destinations it is in each state.
#[derive(Debug, Clone)]
pub struct EventSummary {
    pub head: EventHead,
    pub body_start: String,
    pub delivered: i64,
    pub waiting: i64,
    pub failed: i64,
}

/// For a query of `deliveries d`.
const SELECT_UNDELIVERED: &str = "SELECT d.event, (SELECT salt FROM events WHERE seq = d.event),
    (SELECT type FROM events WHERE seq = d.event), d.retry_count, d.due_at FROM deliveries d";

/// `None` if its event is being erased.
fn read_undelivered(row: &mut Row) -> Result<Option<Undelivered>> {
    let (seq, salt_and_kind) = (row.take()?, Option::zip(row.take()?, row.take()?));
    let (attempts, due_at) = (
        row.take()?,
        Some(row.take()?).filter(|due_at| *due_at != FAILED),
    );
    let event = salt_and_kind.map(|(salt, kind)| EventHead::new(EventId::new(seq, salt), kind));
    Ok(event.map(|event| Undelivered {
        event,
        attempts,
        due_at,
    }))
}

impl Store {
    pub async fn queue_size(&self, webhook: Seq, cap: i64) -> Result<QueueSize> {
        // The order keeps PostgreSQL on the index that starts with the destination.
        let count = |state| {
            format!(
                "(SELECT count(*) FROM (
                      SELECT 1 FROM deliveries WHERE webhook = $1 AND {state} ORDER BY due_at LIMIT $2) AS counted)"
            )
        };
        let sql = format!(
            "SELECT {}, {}, (SELECT due_at FROM deliveries WHERE webhook = $1 AND due_at >= 0 ORDER BY due_at LIMIT 1)",
            count("due_at >= 0"),
            count("due_at < 0"),
        );
        let read = |row: &mut Row| {
            let (waiting, failed) = (Capped::new(row.take()?, cap), Capped::new(row.take()?, cap));
            Ok(QueueSize {
                waiting,
                failed,
                next_due: row.take()?,
            })
        };
        Ok(self
            .read()
            .await?
            .query(&sql, &params![webhook, cap + 1], read)
            .await?
            .remove(0))
    }

    pub async fn backlog_size(&self, cap: i64) -> Result<BacklogSize> {
        let mut conn = self.read().await?;
        // The join and the order make both databases go from the destinations to their deliveries.
        let mut count = async |which: &str| -> Result<Capped> {
            let sql = format!(
                "SELECT count(*) FROM (SELECT 1 FROM webhooks w CROSS JOIN deliveries d
                                       WHERE d.webhook = w.seq + 0 AND {which} ORDER BY w.seq LIMIT $1) AS counted"
            );
            Ok(Capped::new(conn.one(&sql, &params![cap + 1]).await?, cap))
        };
        Ok(BacklogSize {
            pending: count(&format!("d.due_at >= 0 AND NOT {IS_HELD}")).await?,
            held: count(&format!("d.due_at >= 0 AND {IS_HELD}")).await?,
            failed: count("d.due_at < 0").await?,
        })
    }

    /// The soonest due first.
    pub async fn next_deliveries(&self, webhook: Seq, limit: i64) -> Result<Vec<Undelivered>> {
        let rest = "WHERE d.webhook = $1 AND d.due_at >= 0 ORDER BY d.due_at, d.event LIMIT $2";
        self.undelivered(rest, &params![webhook, limit]).await
    }

    /// Those that are out of attempts, newest first.
    pub async fn failed_deliveries(
        &self,
        webhook: Seq,
        before: Seq,
        limit: i64,
    ) -> Result<Vec<Undelivered>> {
        // Written as a range of the destination's index, since the primary key would also give this order.
        let rest = "WHERE d.webhook = $1 AND d.due_at >= -1 AND (d.due_at, d.event) < (-1, $2)
                    ORDER BY d.due_at DESC, d.event DESC LIMIT $3";
        self.undelivered(rest, &params![webhook, before, limit])
            .await
    }

    async fn undelivered(&self, rest: &str, params: &[Value<'_>]) -> Result<Vec<Undelivered>> {
        let rows = self
            .read()
            .await?
            .query(
                &format!("{SELECT_UNDELIVERED} {rest}"),
                params,
                read_undelivered,
            )
            .await?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// Those of the distinct `events` that have not arrived at the destination.
    pub async fn undelivered_among(
        &self,
        webhook: Seq,
        events: &[Seq],
    ) -> Result<HashMap<Seq, Undelivered>> {
        let keys: Vec<_> = events
            .iter()
            .map(|event| params![*event, webhook])
            .collect();
        let sql = format!("{SELECT_UNDELIVERED} WHERE (d.event, d.webhook) IN {{rows}}");
        let rows = self
            .read()
            .await?
            .query_rows(&sql, &keys, read_undelivered)
            .await?;
        Ok(rows
            .into_iter()
            .flatten()
            .map(|delivery| (delivery.event.id.seq(), delivery))
            .collect())
    }

    /// When the event of the destination's latest attempt was made. Tests do not count.
    pub async fn last_attempted_event(&self, webhook: Seq) -> Result<Option<Time>> {
        let sql = "SELECT event FROM attempts WHERE webhook = $1 AND event + 0 IS NOT NULL ORDER BY seq DESC LIMIT 1";
        self.read().await?.value(sql, &params![webhook]).await
    }

    /// Newest first, with where to go on from. A search by type may stop short before it has found any.
    pub async fn events_before(
        &self,
        account: Seq,
        before: Seq,
        kind: Option<&str>,
        limit: i64,
    ) -> Result<(Vec<EventSummary>, Option<Seq>)> {
        let mut conn = self.read().await?;
        let stretch = if kind.is_some() {
            EVENTS_A_SEARCH
        } else {
            limit
        };
        let sql = "SELECT seq FROM events WHERE account = $1 AND seq < $2 ORDER BY seq DESC LIMIT 1 OFFSET $3";
        let beyond: Option<Seq> = conn.value(sql, &params![account, before, stretch]).await?;
        let sql = "SELECT e.seq, e.salt, e.type, substr(e.body, 1, CAST($6 AS INTEGER)),
                          (SELECT count(DISTINCT webhook) FROM attempts WHERE event = e.seq AND reason IS NULL),
                          (SELECT count(*) FROM deliveries WHERE event = e.seq AND due_at + 0 >= 0),
                          (SELECT count(*) FROM deliveries WHERE event = e.seq AND due_at + 0 < 0)
                   FROM events e WHERE e.account = $1 AND e.seq < $2 AND e.seq > $3 AND ($4 IS NULL OR e.type = $4)
                   ORDER BY e.seq DESC LIMIT $5";
        let read = |row: &mut Row| {
            let event = read_event(row)?;
            let body_start = String::from_utf8_lossy(&event.body)
                .trim_end_matches('\u{fffd}')
                .into();
            let (delivered, waiting, failed) = (row.take()?, row.take()?, row.take()?);
            Ok(EventSummary {
                head: event.head,
                body_start,
                delivered,
                waiting,
                failed,
            })
        };
        let params = params![
            account,
            before,
            beyond.unwrap_or(0),
            kind,
            limit + 1,
            BODY_START_BYTES
        ];
        let mut events = conn.query(sql, &params, read).await?;
        let next = events
            .get(limit as usize)
            .map(|event| event.head.id.seq())
            .or(beyond);
        events.truncate(limit as usize);
        Ok((events, next.map(|seq| seq + 1)))
    }

    /// Of every account: those that failures disabled or that are failing now, the worst first, and how many there are.
    pub async fn failing_webhooks(&self, limit: i64) -> Result<(Vec<(Account, Webhook)>, i64)> {
        const IS_FAILING: &str = "(disabled_reason = 'delivery_failure' OR disabled_reason IS NULL AND failure_count > 0)";
        let mut conn = self.read().await?;
        let total = conn
            .one(
                &format!("SELECT count(*) FROM webhooks WHERE {IS_FAILING}"),
                &[],
            )
            .await?;
        let rest = format!(
            "WHERE w.seq IN (SELECT seq FROM webhooks WHERE {IS_FAILING} ORDER BY failure_count DESC, seq DESC LIMIT $2)
             ORDER BY w.failure_count DESC, w.seq DESC"
        );
        let sql = format!(
            "SELECT {ACCOUNT_COLUMNS} FROM accounts a WHERE a.seq = (SELECT account FROM webhooks WHERE seq = $1)"
        );
        let mut failing = Vec::new();
        for webhook in
            select_webhooks(&mut conn, self.clock().now(), &rest, &params![limit]).await?
        {
            let account = conn.find(&sql, &params![webhook.seq], read_account).await?;
            failing.extend(account.map(|account| (account, webhook)));
        }
        Ok((failing, total))
    }

    /// Those with this id, or with it as a part of their name. Newest first.
    pub async fn search_accounts(
        &self,
        text: &str,
        before: Seq,
        limit: i64,
    ) -> Result<Vec<Account>> {
        let sql = format!(
            "SELECT {ACCOUNT_COLUMNS} FROM accounts a
             WHERE a.seq < $1 AND (a.id = $2 OR lower(a.name) LIKE lower($3) ESCAPE '!') ORDER BY a.seq DESC LIMIT $4"
        );
        self.read()
            .await?
            .query(
                &sql,
                &params![before, text, containing(text), limit],
                read_account,
            )
            .await
    }
}
