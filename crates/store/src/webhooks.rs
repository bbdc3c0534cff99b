//! Destinations, as their owner sees and changes them.

use renderhook_model::{
    EventHead, EventId, MAX_WEBHOOKS, RENDER_SUCCEEDED, ROTATION_OVERLAP, Seq, TEST_INTERVAL, Time,
    Webhook, WebhookId, WebhookStatus,
};

use crate::{
    LaneSignal, Result, Store, Topic,
    cleanup::Owner,
    db::{Conn, Row, Value, params},
    tx::Tx,
};

pub struct SealedSecret {
    pub ciphertext: Vec<u8>,
    pub display_prefix: String,
}

pub enum TestQueued {
    /// Its attempt will be logged after this point.
    Now(Seq),
    /// An earlier test is still under way.
    Already,
    NotBefore(Time),
}

pub(crate) fn split_events(events: &str) -> Vec<String> {
    events.split(' ').map(str::to_owned).collect()
}

/// Reads the destinations of the table `w` that `rest` picks; its parameters start at `$2`.
pub(crate) async fn select_webhooks(
    conn: &mut Conn,
    now: Time,
    rest: &str,
    params: &[Value<'_>],
) -> Result<Vec<Webhook>> {
    let sql = format!(
        "SELECT w.seq, w.disabled_reason, CASE WHEN w.paused_until > $1 THEN w.paused_until END, w.id, w.url, w.events,
                w.display_prefix, (SELECT max(seq) FROM attempts WHERE webhook = w.seq), w.failure_count,
                CASE WHEN w.previous_secret_expires_at > $1 THEN w.previous_secret_expires_at END
         FROM webhooks w {rest}"
    );
    let read = |row: &mut Row| {
        let (seq, disabled_reason) = (row.take()?, row.parse_optional()?);
        Ok(Webhook {
            seq,
            status: if Option::is_some(&disabled_reason) {
                WebhookStatus::Disabled
            } else {
                WebhookStatus::Enabled
            },
            disabled_reason,
            paused_until: row.take()?,
            id: row.parse()?,
            url: row.take()?,
            events: split_events(&row.take::<String>()?),
            display_prefix: row.take()?,
            last_delivery_at: row.take()?,
            failure_count: row.take()?,
            previous_secret_expires_at: row.take()?,
            created_at: Time(seq),
        })
    };
    conn.query(&sql, &[&params![now], params].concat(), read)
        .await
}

impl Store {
    /// `None` if the account has all the destinations that it may.
    pub async fn create_webhook(
        &self,
        account: Seq,
        id: WebhookId,
        url: &str,
        events: &[String],
        secret: SealedSecret,
    ) -> Result<Option<Webhook>> {
        let mut tx = self.begin().await?;
        if tx
            .one::<i64>(
                "SELECT count(*) FROM webhooks WHERE account = $1",
                &params![account],
            )
            .await?
            >= MAX_WEBHOOKS
        {
            return Ok(None);
        }
        let (
            seq,
            SealedSecret {
                ciphertext,
                display_prefix,
            },
        ) = (tx.next_seq(), secret);
        let sql = "INSERT INTO webhooks (seq, id, account, url, events, display_prefix, secret)
                   SELECT $1, $2, seq, $4, $5, $6, $7 FROM accounts WHERE seq = $3";
        let params = params![
            seq,
            id.to_string(),
            account,
            url,
            events.join(" "),
            display_prefix,
            &ciphertext[..]
        ];
        tx.execute(sql, &params).await?;
        tx.routing_changed();
        tx.commit_with_webhook(seq).await
    }

    /// Newest first.
    pub async fn webhooks(&self, account: Seq) -> Result<Vec<Webhook>> {
        let rest = "WHERE w.account = $2 ORDER BY w.seq DESC";
        select_webhooks(
            &mut self.read().await?,
            self.clock().now(),
            rest,
            &params![account],
        )
        .await
    }

    pub async fn webhook(&self, account: Seq, id: WebhookId) -> Result<Option<Webhook>> {
        let (rest, params) = (
            "WHERE w.account = $2 AND w.id = $3",
            params![account, id.to_string()],
        );
        Ok(
            select_webhooks(&mut self.read().await?, self.clock().now(), rest, &params)
                .await?
                .pop(),
        )
    }

    pub async fn update_webhook(
        &self,
        webhook: Seq,
        url: Option<&str>,
        events: Option<&[String]>,
    ) -> Result<Option<Webhook>> {
        let set = "url = coalesce($2, url), events = coalesce($3, events), paused_until = 0, failed_probes = 0";
        self.change_webhook(
            webhook,
            set,
            &params![url, events.map(|events| events.join(" "))],
            LaneSignal::Resumed,
        )
        .await
    }

    pub async fn rotate_webhook_secret(
        &self,
        webhook: Seq,
        secret: SealedSecret,
    ) -> Result<Option<Webhook>> {
        let set = "previous_secret = secret, previous_secret_expires_at = $2, secret = $3, display_prefix = $4";
        let params = params![
            self.clock().now() + ROTATION_OVERLAP,
            &secret.ciphertext[..],
            &secret.display_prefix
        ];
        self.change_webhook(webhook, set, &params, LaneSignal::Changed)
            .await
    }

    pub async fn disable_webhook(&self, webhook: Seq) -> Result<Option<Webhook>> {
        self.change_webhook(
            webhook,
            "disabled_reason = 'owner_request'",
            &[],
            LaneSignal::Changed,
        )
        .await
    }

    pub async fn enable_webhook(&self, webhook: Seq) -> Result<Option<Webhook>> {
        let set = "disabled_reason = NULL, failure_count = 0, paused_until = 0, failed_probes = 0";
        self.change_webhook(webhook, set, &[], LaneSignal::Resumed)
            .await
    }

    pub(crate) async fn end_pause(&self, webhook: Seq) -> Result<()> {
        self.change_webhook(
            webhook,
            "paused_until = 0, failed_probes = 0",
            &[],
            LaneSignal::Resumed,
        )
        .await
        .map(drop)
    }

    /// The parameters of `set` start at `$2`.
    async fn change_webhook(
        &self,
        webhook: Seq,
        set: &str,
        params: &[Value<'_>],
        signal: LaneSignal,
    ) -> Result<Option<Webhook>> {
        let mut tx = self.begin().await?;
        tx.execute(
            &format!("UPDATE webhooks SET {set} WHERE seq = $1"),
            &[&params![webhook], params].concat(),
        )
        .await?;
        tx.routing_changed();
        tx.signal(webhook, signal);
        tx.commit_with_webhook(webhook).await
    }

    pub async fn delete_webhook(&self, webhook: Seq) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.remove_webhook(webhook).await?;
        tx.commit().await
    }

    /// Queues a `render.succeeded` event with this `data` for one destination. `None` if it is gone.
    pub async fn queue_test(&self, webhook: Seq, data: &[u8]) -> Result<Option<TestQueued>> {
        let mut tx = self.begin().await?;
        let sql = "SELECT test_event IS NOT NULL, coalesce(test_finished_at, 0) FROM webhooks WHERE seq = $1";
        match tx
            .find(sql, &params![webhook], |row| {
                Ok((row.take()?, row.take::<Time>()? + TEST_INTERVAL))
            })
            .await?
        {
            None => return Ok(None),
            Some((true, _)) => return Ok(Some(TestQueued::Already)),
            Some((false, allowed_at)) if allowed_at > tx.now => {
                return Ok(Some(TestQueued::NotBefore(allowed_at)));
            }
            Some(_) => {}
        }
        let head = EventHead::new(
            EventId::new(tx.next_seq(), rand::random()),
            RENDER_SUCCEEDED.into(),
        );
        let sql = "UPDATE webhooks SET test_event = $2, test_body = $3 WHERE seq = $1";
        tx.execute(
            sql,
            &params![webhook, head.id.to_string(), &head.body(data)[..]],
        )
        .await?;
        tx.signal(webhook, LaneSignal::Changed);
        tx.commit().await?;
        Ok(Some(TestQueued::Now(head.id.seq())))
    }
}

impl Tx<'_> {
    async fn commit_with_webhook(mut self, webhook: Seq) -> Result<Option<Webhook>> {
        let found = select_webhooks(
            &mut self.conn,
            self.now,
            "WHERE w.seq = $2",
            &params![webhook],
        )
        .await?
        .pop();
        self.commit().await?;
        Ok(found)
    }

    /// Its backlog may be huge, so that goes later, a little at a time.
    pub(crate) async fn remove_webhook(&mut self, webhook: Seq) -> Result<()> {
        self.execute("DELETE FROM webhooks WHERE seq = $1", &params![webhook])
            .await?;
        self.routing_changed();
        self.signal(webhook, LaneSignal::Changed);
        self.announce(Topic::Test(webhook));
        self.purge_later(Owner::Webhook, webhook).await
    }
}
