//! Removes what has expired or lost its owner, in transactions small enough to delay nobody.

use renderhook_model::{Seq, Time};

use crate::{Result, Store, db::params, queue::IS_HELD, tx::Tx};

const STEP: i64 = 200;

#[derive(Clone, Copy)]
pub(crate) enum Owner {
    Account,
    Webhook,
}

impl Owner {
    /// Also the name of the column that points to it.
    fn kind(self) -> &'static str {
        match self {
            Self::Account => "account",
            Self::Webhook => "webhook",
        }
    }

    /// Each table that holds its rows, with that table's key.
    #[rustfmt::skip]
    fn tables(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Account => &[
                ("api_keys", "seq"),
                ("sessions", "hash"),
                ("templates", "seq"),
                ("template_versions", "seq"),
                ("template_settings", "template"),
                ("brand_kits", "seq"),
                ("brand_assets", "seq"),
                ("sign_in_links", "hash"),
                ("job_queue", "job"),
                ("job_inputs", "job"),
                ("jobs", "seq"),
                ("credit_use", "account, month"),
                ("events", "seq"),
            ],
            Self::Webhook => &[
                ("deliveries", "event, webhook"),
                ("attempts", "seq"),
                ("attempt_counts", "webhook, span, start"),
            ],
        }
    }
}

impl Tx<'_> {
    pub(crate) async fn purge_later(&mut self, kind: Owner, owner: Seq) -> Result<()> {
        let sql = "INSERT INTO purges (owner, kind) VALUES ($1, $2) ON CONFLICT (owner) DO NOTHING";
        self.execute(sql, &params![owner, kind.kind()])
            .await
            .map(drop)
    }
}

impl Store {
    /// Removes some rows of a deleted account or destination. False when none are left.
    pub async fn purge_some(&self) -> Result<bool> {
        let sql = "SELECT owner, kind = 'account' FROM purges LIMIT 1";
        let next = self
            .read()
            .await?
            .find(sql, &[], |row| Ok((row.take::<Seq>()?, row.take()?)))
            .await?;
        let Some((owner, is_account)) = next else {
            return Ok(false);
        };
        let kind = if is_account {
            Owner::Account
        } else {
            Owner::Webhook
        };
        let mut tx = self.begin().await?;
        let mut removed = 0;
        for (table, key) in kind.tables() {
            let rest = format!("WHERE {} = $1 LIMIT $2", kind.kind());
            removed = tx
                .delete_picked(table, key, &rest, &params![owner, STEP])
                .await?;
            if removed > 0 {
                break;
            }
        }
        if removed == 0 && tx.abandon_files(owner, STEP).await? == 0 {
            tx.execute("DELETE FROM purges WHERE owner = $1", &params![owner])
                .await?;
        }
        tx.commit().await?;
        Ok(true)
    }

    /// Removes some attempts from before `cutoff`. False when none are left.
    pub async fn expire_some_attempts(&self, cutoff: Time) -> Result<bool> {
        let Some(end) = self.step_end("attempts", 0, cutoff).await? else {
            return Ok(false);
        };
        self.execute("DELETE FROM attempts WHERE seq <= $1", &params![end])
            .await?;
        Ok(true)
    }

    /// Removes some events between `after` and `cutoff`, with their held and failed deliveries. An event that is
    /// still being retried stays. Returns where to go on from, or `None` at the end.
    pub async fn expire_some_events(&self, after: Seq, cutoff: Time) -> Result<Option<Seq>> {
        let Some(end) = self.step_end("events", after, cutoff).await? else {
            return Ok(None);
        };
        let mut tx = self.begin().await?;
        let sql = format!(
            "DELETE FROM events WHERE seq > $1 AND seq <= $2 AND NOT EXISTS (
                 SELECT 1 FROM deliveries d WHERE d.event = events.seq AND d.due_at >= 0
                 AND (SELECT NOT {IS_HELD} FROM webhooks w WHERE w.seq = d.webhook))"
        );
        tx.execute(&sql, &params![after, end]).await?;
        let sql = "DELETE FROM deliveries WHERE event > $1 AND event <= $2
                   AND NOT EXISTS (SELECT 1 FROM events WHERE seq = deliveries.event)";
        tx.execute(sql, &params![after, end]).await?;
        tx.commit().await?;
        Ok(Some(end))
    }

    async fn step_end(&self, table: &str, after: Seq, cutoff: Time) -> Result<Option<Seq>> {
        let sql = format!(
            "SELECT max(seq) FROM (SELECT seq FROM {table} WHERE seq > $1 AND seq < $2 ORDER BY seq LIMIT $3) AS step"
        );
        self.read()
            .await?
            .one(&sql, &params![after, cutoff, STEP])
            .await
    }

    /// Removes sessions, links and previous signing secrets that have run out.
    pub async fn expire_credentials(&self) -> Result<()> {
        let mut tx = self.begin().await?;
        let now = params![tx.now];
        tx.execute("DELETE FROM sessions WHERE expires_at <= $1", &now)
            .await?;
        tx.execute("DELETE FROM sign_in_links WHERE expires_at <= $1", &now)
            .await?;
        let sql = "UPDATE webhooks SET previous_secret = NULL, previous_secret_expires_at = NULL
                   WHERE previous_secret_expires_at <= $1";
        tx.execute(sql, &now).await?;
        tx.commit().await
    }
}
