//! API keys, of which only a hash is stored.

use renderhook_model::{Account, AccountSeq, ApiKey, ApiKeySeq, KeyId, KeyStatus, MAX_ACTIVE_KEYS};

use super::row::SELECT_ACCOUNT;
use crate::{db::params, error::Result, store::Store, tx::Tx};

const KEY_COLUMNS: &str = "seq, id, name, display_prefix, status, created_at";

pub struct NewKey<'a> {
    pub name: &'a str,
    pub hash: [u8; 32],
    pub display_prefix: &'a str,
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

    pub async fn revoke_key(&self, account: AccountSeq, id: KeyId) -> Result<Option<ApiKey>> {
        let mut tx = self.begin(account).await?;
        let sql = format!(
            "UPDATE api_keys SET status = 'revoked' WHERE account = $1 AND id = $2 RETURNING {KEY_COLUMNS}"
        );
        let key = tx.find(&sql, &params![account, id]).await?;
        tx.commit().await?;
        Ok(key)
    }

    /// Never cached, so a revocation or a suspension applies from the next request, on every node.
    pub async fn account_of_key(&self, hash: &[u8]) -> Result<Option<Account>> {
        let sql = format!(
            "{SELECT_ACCOUNT} JOIN api_keys k ON k.account = a.seq WHERE k.hash = $1 AND k.status = 'active'"
        );
        self.read().await?.find(&sql, &params![hash]).await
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
        Ok(key)
    }
}
