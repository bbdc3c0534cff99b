//! API keys, of which only a hash is stored.

use renderhook_model::{
    Account, AccountSeq, ApiKey, ApiKeySeq, AuditAction, KeyId, KeyStatus, MAX_ACTIVE_KEYS, Time,
};
use serde::Deserialize;

use super::row::SELECT_ACCOUNT;
use crate::{db::params, error::Result, store::Store, tx::Tx};

const KEY_COLUMNS: &str =
    "seq, id, name, display_prefix, status, created_at, revoked_at, last_used_at,
    CAST(NULL AS BIGINT) AS monthly_overage_cap";

pub struct NewKey<'a> {
    pub name: &'a str,
    pub hash: [u8; 32],
    pub display_prefix: &'a str,
}

#[derive(Deserialize)]
pub struct KeyUse {
    pub account: Account,
    pub key_id: KeyId,
    pub last_used_at: Option<Time>,
}

impl Store {
    /// `None` if the account has reached its limit of active keys.
    pub async fn create_key(&self, account: AccountSeq, key: NewKey<'_>) -> Result<Option<ApiKey>> {
        let mut tx = self.begin(account).await?;
        let sql = "SELECT count(*) FROM api_keys WHERE account = $1 AND status = 'active'";
        if tx.one::<i64>(sql, &params![account]).await? >= MAX_ACTIVE_KEYS {
            return Ok(None);
        }
        let key = tx.insert_key(account, key).await?;
        tx.commit().await?;
        Ok(Some(key))
    }

    /// Newest first.
    pub async fn keys(
        &self,
        account: AccountSeq,
        before: ApiKeySeq,
        limit: i64,
    ) -> Result<Vec<ApiKey>> {
        let sql = format!(
            "SELECT {KEY_COLUMNS} FROM api_keys WHERE account = $1 AND seq < $2 ORDER BY seq DESC LIMIT $3"
        );
        self.read()
            .await?
            .query(&sql, &params![account, before, limit])
            .await
    }

    /// Applies a new name, a revocation, or both.
    pub async fn update_key(
        &self,
        account: AccountSeq,
        id: KeyId,
        name: Option<&str>,
        revoke: bool,
    ) -> Result<Option<ApiKey>> {
        let mut tx = self.begin(account).await?;
        let sql = format!("SELECT {KEY_COLUMNS} FROM api_keys WHERE account = $1 AND id = $2");
        let Some(before) = tx.find::<ApiKey>(&sql, &params![account, id]).await? else {
            return Ok(None);
        };
        let fields = [("name", name.is_some_and(|name| name != before.name))];
        tx.audit_update(AuditAction::ApiKeyUpdated, account, id, &fields)
            .await?;
        if revoke && before.status == KeyStatus::Active {
            tx.audit(AuditAction::ApiKeyRevoked, Some(account), id)
                .await?;
        }
        let sql = format!(
            "UPDATE api_keys SET name = coalesce($3, name), status = CASE $4 WHEN 1 THEN 'revoked' ELSE status END,
                 revoked_at = CASE WHEN $4 = 1 AND status = 'active' THEN $5 ELSE revoked_at END
             WHERE account = $1 AND id = $2 RETURNING {KEY_COLUMNS}"
        );
        let values = params![account, id, name, revoke, tx.now];
        let key = tx.find(&sql, &values).await?;
        tx.commit().await?;
        Ok(key)
    }

    /// Never cached, so a revocation or a suspension applies from the next request, on every node.
    pub async fn account_of_key(&self, hash: &[u8]) -> Result<Option<KeyUse>> {
        let sql = format!(
            "SELECT owner.*, k.id AS key_id, k.last_used_at FROM api_keys k JOIN ({SELECT_ACCOUNT}) AS owner ON owner.seq = k.account
             WHERE k.hash = $1 AND k.status = 'active'"
        );
        self.read().await?.find(&sql, &params![hash]).await
    }

    pub async fn record_key_use(&self, hash: &[u8]) -> Result<()> {
        let mut tx = self.begin_unlocked().await?;
        let values = params![hash, tx.now];
        tx.defer(
            "UPDATE api_keys SET last_used_at = $2 WHERE hash = $1",
            &values,
        )?;
        tx.commit().await
    }
}

impl Tx<'_> {
    pub(super) async fn insert_key(
        &mut self,
        account: AccountSeq,
        new: NewKey<'_>,
    ) -> Result<ApiKey> {
        let seq: ApiKeySeq = self.new_seq().await?;
        let key = ApiKey {
            seq,
            id: KeyId::random(),
            name: new.name.into(),
            display_prefix: new.display_prefix.into(),
            status: KeyStatus::Active,
            created_at: self.now,
            revoked_at: None,
            last_used_at: None,
            monthly_overage_cap: None,
        };
        let sql = "INSERT INTO api_keys (seq, id, account, name, hash, display_prefix, status, created_at)
                   VALUES ($1, $2, $3, $4, $5, $6, 'active', $7)";
        self.defer(
            sql,
            &params![
                seq,
                key.id,
                account,
                new.name,
                &new.hash[..],
                new.display_prefix,
                key.created_at
            ],
        )?;
        self.audit(AuditAction::ApiKeyCreated, Some(account), key.id)
            .await?;
        Ok(key)
    }
}
