//! API keys, of which only a hash is kept.

use renderhook_model::{Account, ApiKey, KeyId, KeyStatus, MAX_ACTIVE_KEYS, Seq, Time};

use crate::{
    Result, Store,
    accounts::{ACCOUNT_COLUMNS, read_account},
    db::{Row, params},
    tx::Tx,
};

pub struct NewKey<'a> {
    pub name: &'a str,
    pub hash: [u8; 32],
    pub display_prefix: &'a str,
}

const KEY_COLUMNS: &str = "seq, id, name, display_prefix, status";

fn read_key(row: &mut Row) -> Result<ApiKey> {
    let seq = row.take()?;
    Ok(ApiKey {
        seq,
        id: row.parse()?,
        name: row.take()?,
        display_prefix: row.take()?,
        status: row.parse()?,
        created_at: Time(seq),
    })
}

impl Store {
    /// `None` if the account has all the active keys that it may.
    pub async fn create_key(&self, account: Seq, key: NewKey<'_>) -> Result<Option<ApiKey>> {
        let mut tx = self.begin().await?;
        let sql = "SELECT count(*) FROM api_keys WHERE account = $1 AND status = 'active'";
        if tx.one::<i64>(sql, &params![account]).await? >= MAX_ACTIVE_KEYS {
            return Ok(None);
        }
        let key = tx.insert_key(account, key).await?;
        tx.commit().await?;
        Ok(Some(key))
    }

    /// Newest first.
    pub async fn keys(&self, account: Seq, before: Seq, limit: i64) -> Result<Vec<ApiKey>> {
        let sql = format!(
            "SELECT {KEY_COLUMNS} FROM api_keys WHERE account = $1 AND seq < $2 ORDER BY seq DESC LIMIT $3"
        );
        self.read()
            .await?
            .query(&sql, &params![account, before, limit], read_key)
            .await
    }

    pub async fn revoke_key(&self, account: Seq, id: KeyId) -> Result<Option<ApiKey>> {
        let mut tx = self.begin().await?;
        let sql = format!(
            "UPDATE api_keys SET status = 'revoked' WHERE account = $1 AND id = $2 RETURNING {KEY_COLUMNS}"
        );
        let key = tx
            .find(&sql, &params![account, id.to_string()], read_key)
            .await?;
        tx.commit().await?;
        Ok(key)
    }

    /// Never cached, so a revocation or a suspension holds from the next request, on every node.
    pub async fn account_of_key(&self, hash: &[u8]) -> Result<Option<Account>> {
        let sql = format!(
            "SELECT {ACCOUNT_COLUMNS} FROM api_keys k JOIN accounts a ON a.seq = k.account
             WHERE k.hash = $1 AND k.status = 'active'"
        );
        self.read()
            .await?
            .find(&sql, &params![hash], read_account)
            .await
    }
}

impl Tx<'_> {
    pub(crate) async fn insert_key(&mut self, account: Seq, key: NewKey<'_>) -> Result<ApiKey> {
        let (seq, id, status) = (self.next_seq(), KeyId::random(), KeyStatus::Active);
        let NewKey {
            name,
            hash,
            display_prefix,
        } = key;
        let sql = format!(
            "INSERT INTO api_keys ({KEY_COLUMNS}, account, hash) VALUES ($1, $2, $3, $4, $5, $6, $7)"
        );
        self.execute(
            &sql,
            &params![
                seq,
                id.to_string(),
                name,
                display_prefix,
                status.as_str(),
                account,
                &hash[..]
            ],
        )
        .await?;
        Ok(ApiKey {
            seq,
            id,
            name: name.into(),
            display_prefix: display_prefix.into(),
            status,
            created_at: Time(seq),
        })
    }
}
