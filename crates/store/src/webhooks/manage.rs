//! Webhooks, as their owner sees and changes them.

use renderhook_model::{
    AccountSeq, AuditAction, DisabledReason, MAX_WEBHOOKS, ROTATION_OVERLAP, Webhook, WebhookId,
    WebhookSeq,
};

use super::row::{SealedSecret, WebhookRow};
use crate::{
    cluster::notifications::{LaneSignal, Topic},
    db::{Value, params},
    error::{Error, Result},
    idempotency::{Idempotent, IdempotentRequest},
    store::Store,
    tx::Tx,
};

impl Store {
    /// `None` if the account has reached its limit of webhooks.
    pub async fn create_webhook(
        &self,
        mut row: WebhookRow,
        request: Option<&IdempotentRequest>,
    ) -> Result<Idempotent<Option<Webhook>>> {
        let mut tx = self.begin(row.account).await?;
        if let Some(earlier) = tx.earlier_request(request, "webhooks").await? {
            return Ok(Idempotent::Repeat(earlier));
        }
        let sql = "SELECT count(*) FROM webhooks WHERE account = $1";
        if tx.one::<i64>(sql, &params![row.account]).await? >= MAX_WEBHOOKS {
            return Ok(Idempotent::Done(None));
        }
        tx.require_current_key(&row.secret).await?;
        row.seq = tx.new_seq().await?;
        row.created_at = tx.now;
        row.save(&mut tx)?;
        if row.disabled_reason.is_some() {
            tx.start_skipping(row.seq)?;
        }
        tx.audit(AuditAction::WebhookCreated, Some(row.account), row.id)
            .await?;
        tx.remember_request(request, row.account, row.seq.0, Some(&row.display_prefix))?;
        tx.commit().await?;
        Ok(Idempotent::Done(Some(row.into_webhook(self.clock().now()))))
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
    pub(super) async fn update_webhook(
        &self,
        webhook: &Webhook,
        change: impl FnOnce(&mut WebhookRow),
    ) -> Result<Option<Webhook>> {
        let change = |row: &mut WebhookRow| {
            change(row);
            Ok(())
        };
        self.try_update_webhook(webhook, change).await
    }

    /// The same for a change that can be refused, and then changes nothing.
    pub async fn try_update_webhook<E: From<Error>>(
        &self,
        webhook: &Webhook,
        change: impl FnOnce(&mut WebhookRow) -> std::result::Result<(), E>,
    ) -> std::result::Result<Option<Webhook>, E> {
        let mut tx = self.begin(webhook.account).await?;
        let Some(before) = tx.webhook_row(webhook.seq).await? else {
            return Ok(None);
        };
        let mut row = before.clone();
        change(&mut row)?;
        row.end_pause();
        Ok(Some(
            tx.commit_row(&before, row, LaneSignal::Resumed).await?,
        ))
    }

    pub async fn rotate_webhook_secret(
        &self,
        webhook: &Webhook,
        secret: SealedSecret,
        request: Option<&IdempotentRequest>,
    ) -> Result<Idempotent<Option<Webhook>>> {
        let mut tx = self.begin(webhook.account).await?;
        if let Some(earlier) = tx.earlier_request(request, "webhooks").await? {
            return Ok(Idempotent::Repeat(earlier));
        }
        let prefix = Some(secret.display_prefix.as_str());
        tx.remember_request(request, webhook.account, webhook.seq.0, prefix)?;
        let rotate = |row: &mut WebhookRow| {
            row.previous_secret = Some(std::mem::replace(&mut row.secret, secret.ciphertext));
            row.previous_secret_expires_at = Some(self.clock().now() + ROTATION_OVERLAP);
            row.display_prefix = secret.display_prefix;
        };
        let rotated = tx.commit_change(webhook.seq, LaneSignal::Changed, rotate);
        Ok(Idempotent::Done(rotated.await?))
    }

    pub async fn disable_webhook(&self, webhook: &Webhook) -> Result<Option<Webhook>> {
        let disable =
            |row: &mut WebhookRow| row.disabled_reason = Some(DisabledReason::OwnerRequest);
        let tx = self.begin(webhook.account).await?;
        tx.commit_change(webhook.seq, LaneSignal::Changed, disable)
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
        if tx.webhook_row(webhook.seq).await?.is_some() {
            let account = Some(webhook.account);
            tx.audit(AuditAction::WebhookDeleted, account, webhook.id)
                .await?;
        }
        tx.delete_webhook(webhook.seq)?;
        tx.commit().await
    }

    async fn select_webhooks(&self, filter: &str, params: &[Value<'_>]) -> Result<Vec<Webhook>> {
        let rows = WebhookRow::select(&mut self.read().await?, filter, params).await?;
        let now = self.clock().now();
        Ok(rows.into_iter().map(|row| row.into_webhook(now)).collect())
    }
}

impl Tx<'_> {
    async fn commit_change(
        mut self,
        webhook: WebhookSeq,
        signal: LaneSignal,
        change: impl FnOnce(&mut WebhookRow),
    ) -> Result<Option<Webhook>> {
        let Some(before) = self.webhook_row(webhook).await? else {
            return Ok(None);
        };
        let mut row = before.clone();
        change(&mut row);
        self.commit_row(&before, row, signal).await.map(Some)
    }

    /// Saves the changed row with what follows from the change, and commits.
    async fn commit_row(
        mut self,
        before: &WebhookRow,
        mut row: WebhookRow,
        signal: LaneSignal,
    ) -> Result<Webhook> {
        let webhook = row.seq;
        if row.secret != before.secret {
            self.require_current_key(&row.secret).await?;
        }
        if let Some(headers) = row
            .headers
            .as_ref()
            .filter(|_| row.headers != before.headers)
        {
            self.require_current_key(headers).await?;
        }
        if row.url != before.url {
            self.retire_url(webhook)?;
            row.url_version += 1;
            row.test_finished_at = None;
        }
        match (before.disabled_reason, row.disabled_reason) {
            (None, Some(_)) => self.start_skipping(webhook)?,
            (Some(_), None) => self.stop_skipping(webhook)?,
            _ => {}
        }
        row.save(&mut self)?;
        self.audit_webhook(before, &row).await?;
        self.signal(webhook, signal);
        let now = self.now;
        self.commit().await?;
        Ok(row.into_webhook(now))
    }

    async fn audit_webhook(&mut self, before: &WebhookRow, after: &WebhookRow) -> Result<()> {
        let fields = [
            ("url", after.url != before.url),
            ("events", after.events != before.events),
            ("headers", after.headers != before.headers),
            ("settings", after.settings != before.settings),
        ];
        let WebhookRow { account, id, .. } = *after;
        self.audit_update(AuditAction::WebhookUpdated, account, id, &fields)
            .await?;
        let action = match after.disabled_reason {
            _ if after.secret != before.secret => AuditAction::WebhookSecretRotated,
            reason if reason == before.disabled_reason => return Ok(()),
            Some(_) => AuditAction::WebhookDisabled,
            None => AuditAction::WebhookEnabled,
        };
        self.audit(action, Some(account), id).await
    }

    /// For a change that the server makes, which knows the webhook by its key alone.
    pub(super) async fn audit_disabling(&mut self, webhook: WebhookSeq) -> Result<()> {
        match self.webhook_row(webhook).await? {
            Some(row) => {
                self.audit(AuditAction::WebhookDisabled, Some(row.account), row.id)
                    .await
            }
            None => Ok(()),
        }
    }

    pub(super) async fn webhook_row(&mut self, webhook: WebhookSeq) -> Result<Option<WebhookRow>> {
        Ok(
            WebhookRow::select(self, "WHERE w.seq = $1", &params![webhook])
                .await?
                .pop(),
        )
    }

    /// Keeps its URL for the attempts that went there.
    fn retire_url(&mut self, webhook: WebhookSeq) -> Result<()> {
        let sql = "INSERT INTO past_urls (webhook, version, account, webhook_id, url, retired_at)
                   SELECT seq, url_version, account, id, url, $2 FROM webhooks WHERE seq = $1";
        let values = params![webhook, self.now];
        self.defer(sql, &values)
    }

    /// Its backlog may be huge, so that is removed later, a little at a time. Its attempts stay until they expire.
    pub(crate) fn delete_webhook(&mut self, webhook: WebhookSeq) -> Result<()> {
        self.retire_url(webhook)?;
        self.defer("DELETE FROM webhooks WHERE seq = $1", &params![webhook])?;
        self.signal(webhook, LaneSignal::Changed);
        self.notify(Topic::Test(webhook));
        let sql = "INSERT INTO purges (owner, kind) VALUES ($1, 'backlog') ON CONFLICT (owner) DO NOTHING";
        self.defer(sql, &params![webhook])
    }
}
