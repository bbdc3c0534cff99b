//! The outbox of operational events. A transaction changes one account's rows, so it cannot publish them itself.

use renderhook_model::{AccountId, OperationalEvent, SYSTEM_ACCOUNT, WebhookId, WebhookSeq};
use serde::Deserialize;

use crate::{db::params, error::Result, store::Store, tx::Tx};

#[derive(Deserialize)]
pub struct HealthChange {
    pub seq: i64,
    pub r#type: OperationalEvent,
    pub account_id: AccountId,
    pub external_id: Option<String>,
    pub webhook_id: WebhookId,
}

impl Store {
    /// Oldest first.
    pub async fn health_changes(&self, limit: i64) -> Result<Vec<HealthChange>> {
        let sql = "SELECT h.seq, h.type, h.webhook_id, a.id AS account_id, a.external_id
                   FROM health_changes h JOIN accounts a ON a.seq = h.account ORDER BY h.seq LIMIT $1";
        self.read().await?.query(sql, &params![limit]).await
    }

    pub async fn forget_health_changes(&self, changes: &[HealthChange]) -> Result<()> {
        let keys: Vec<_> = changes.iter().map(|change| params![change.seq]).collect();
        let mut tx = self.begin_unlocked().await?;
        tx.defer_rows("DELETE FROM health_changes WHERE seq IN {rows}", &keys)?;
        tx.commit().await
    }
}

impl Tx<'_> {
    /// The system account's own webhooks are not reported, since that could go on for ever.
    pub(super) async fn report_health(
        &mut self,
        webhook: WebhookSeq,
        event: OperationalEvent,
    ) -> Result<()> {
        let seq: i64 = self.new_seq().await?;
        let sql = "INSERT INTO health_changes (seq, account, webhook_id, type)
                   SELECT $1, account, id, $2 FROM webhooks WHERE seq = $3 AND account <> $4";
        self.defer(sql, &params![seq, event.as_str(), webhook, SYSTEM_ACCOUNT])
    }
}
