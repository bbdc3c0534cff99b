//! What the operator looks up about customers.

use renderhook_model::{Account, AccountId, AccountSeq, EventHead, EventSeq};
use serde::Deserialize;

use crate::{
    db::params,
    error::Result,
    store::Store,
    webhooks::{
        browse::Capped,
        event_row::{HEAD_COLUMNS, read_head},
    },
};

#[derive(Deserialize)]
pub struct ReferencedEvent {
    #[serde(deserialize_with = "read_head")]
    pub head: EventHead,
    pub account_id: AccountId,
    pub external_id: Option<String>,
    pub account_name: String,
}

/// What an account has in the store now.
pub struct Usage {
    pub events: Capped,
    pub renders: Capped,
}

impl Store {
    /// The events of every account with this reference or idempotency key, newest first.
    pub async fn events_with_reference(
        &self,
        reference: &str,
        before: EventSeq,
        limit: i64,
    ) -> Result<Vec<ReferencedEvent>> {
        // Idempotency keys are indexed by account, so each account's is looked up in turn.
        let sql = format!(
            "SELECT {HEAD_COLUMNS}, a.id AS account_id, a.external_id, a.name AS account_name
             FROM events e JOIN accounts a ON a.seq = e.account
             WHERE a.status <> 'erased' AND e.seq + 0 < $2 AND e.seq IN (
                 SELECT seq FROM events WHERE reference = $1
                 UNION SELECT (SELECT seq FROM events WHERE account = accounts.seq AND idempotency_key = $1) FROM accounts)
             ORDER BY e.seq + 0 DESC LIMIT $3"
        );
        let _permit = self.scan_permit(AccountSeq::default()).await;
        self.read()
            .await?
            .query(&sql, &params![reference, before, limit])
            .await
    }

    pub async fn usage(&self, account: &Account, cap: i64) -> Result<Usage> {
        let count = |table| async move {
            let sql = format!(
                "SELECT count(*) FROM (SELECT 1 FROM {table} WHERE account = $1 LIMIT $2) AS counted"
            );
            let count: i64 = self
                .read()
                .await?
                .one(&sql, &params![account.seq, cap + 1])
                .await?;
            Result::Ok(Capped::new(count, cap))
        };
        Ok(Usage {
            events: count("events").await?,
            renders: count("jobs").await?,
        })
    }
}
