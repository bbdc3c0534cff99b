//! Webhooks, as their owner sees and changes them.

use renderhook_model::{
    AccountSeq, DisabledReason, MAX_WEBHOOKS, ROTATION_OVERLAP, Webhook, WebhookId, WebhookSeq,
};

use super::row::{SealedSecret, WebhookRow};
use crate::{
    cluster::notifications::{LaneSignal, Topic},
    db::{Value, params},
    error::Result,
    store::Store,
    tx::Tx,
};

impl Store {
    /// `None` if the account has reached its limit of webhooks.
    pub async fn create_webhook(&self, mut row: WebhookRow) -> Result<Option<Webhook>> {
        let mut tx = self.begin(row.account).await?;
        let sql = "SELECT count(*) FROM webhooks WHERE account = $1";
        if tx.one::<i64>(sql, &params![row.account]).await? >= MAX_WEBHOOKS {
            return Ok(None);
        }
        row.seq = tx.new_seq().await?;
        row.save(&mut tx)?;
        tx.routing_changed();
        tx.commit().await?;
        Ok(Some(row.into_webhook(self.clock().now())))
    }

    /// Newest first.
    pub async fn webhooks(&self, account: AccountSeq) -> Result<Vec<Webhook>> {
        let filter = "WHERE w.account = $1 ORDER BY w.seq DESC";
        self.select_webhooks(filter, &params![account]).await
    }

    pub async fn webhook(&self, account: AccountSeq, id: WebhookId) -> Result<Option<Webhook>> {
        let filter = "WHERE w.account = $1 AND w.id = $2";
        Ok(self
            .select_webhooks(filter, &params![account, id])
            .await?
            .pop())
    }

    /// With its secrets, for its lane.
    pub async fn webhook_row(&self, webhook: WebhookSeq) -> Result<Option<WebhookRow>> {
        let mut conn = self.read().await?;
        Ok(
            WebhookRow::select(&mut conn, "WHERE w.seq = $1", &params![webhook])
                .await?
                .pop(),
        )
    }

    /// Applies `change` to its current row, and ends its pause. `None` if it has been deleted, here and below.
    pub async fn update_webhook(
        &self,
        webhook: &Webhook,
        change: impl FnOnce(&mut WebhookRow),
    ) -> Result<Option<Webhook>> {
        let change = |row: &mut WebhookRow| {
            change(row);
            row.end_pause();
        };
        self.change_webhook(webhook, LaneSignal::Resumed, change)
            .await
    }

    pub async fn rotate_webhook_secret(
        &self,
        webhook: &Webhook,
        secret: SealedSecret,
    ) -> Result<Option<Webhook>> {
        let rotate = |row: &mut WebhookRow| {
            row.previous_secret = Some(std::mem::replace(&mut row.secret, secret.ciphertext));
            row.previous_secret_expires_at = Some(self.clock().now() + ROTATION_OVERLAP);
            row.display_prefix = secret.display_prefix;
        };
        self.change_webhook(webhook, LaneSignal::Changed, rotate)
            .await
    }

    pub async fn disable_webhook(&self, webhook: &Webhook) -> Result<Option<Webhook>> {
        let disable =
            |row: &mut WebhookRow| row.disabled_reason = Some(DisabledReason::OwnerRequest);
        self.change_webhook(webhook, LaneSignal::Changed, disable)
            .await
    }

    pub async fn enable_webhook(&self, webhook: &Webhook) -> Result<Option<Webhook>> {
        let enable = |row: &mut WebhookRow| {
            row.disabled_reason = None;
            row.failure_count = 0;
        };
        self.update_webhook(webhook, enable).await
    }

    pub async fn delete_webhook(&self, webhook: &Webhook) -> Result<()> {
        let mut tx = self.begin(webhook.account).await?;
        tx.delete_webhook(webhook.seq)?;
        tx.commit().await
    }

    pub(super) async fn select_webhooks(
        &self,
        filter: &str,
        params: &[Value<'_>],
    ) -> Result<Vec<Webhook>> {
        let rows = WebhookRow::select(&mut self.read().await?, filter, params).await?;
        let now = self.clock().now();
        Ok(rows.into_iter().map(|row| row.into_webhook(now)).collect())
    }

    async fn change_webhook(
        &self,
        webhook: &Webhook,
        signal: LaneSignal,
        change: impl FnOnce(&mut WebhookRow),
    ) -> Result<Option<Webhook>> {
        let mut tx = self.begin(webhook.account).await?;
        let Some(mut row) = tx.webhook_row(webhook.seq).await? else {
            return Ok(None);
        };
        change(&mut row);
        row.save(&mut tx)?;
        tx.routing_changed();
        tx.signal(row.seq, signal);
        tx.commit().await?;
        Ok(Some(row.into_webhook(self.clock().now())))
    }
}

impl Tx<'_> {
    pub(super) async fn webhook_row(&mut self, webhook: WebhookSeq) -> Result<Option<WebhookRow>> {
        Ok(
            WebhookRow::select(self, "WHERE w.seq = $1", &params![webhook])
                .await?
                .pop(),
        )
    }

    /// Its backlog may be huge, so that is removed later, a little at a time.
    pub(crate) fn delete_webhook(&mut self, webhook: WebhookSeq) -> Result<()> {
        self.defer("DELETE FROM webhooks WHERE seq = $1", &params![webhook])?;
        self.routing_changed();
        self.signal(webhook, LaneSignal::Changed);
        self.notify(Topic::Test(webhook));
        let sql = "INSERT INTO purges (owner, kind) VALUES ($1, 'webhook') ON CONFLICT (owner) DO NOTHING";
        self.defer(sql, &params![webhook])
    }
}
