//! Browser sessions and one-time sign-in links, each known by its token's hash.

use renderhook_model::{Account, AccountSeq, Time};
use serde::Deserialize;

use super::row::SELECT_ACCOUNT;
use crate::{db::params, error::Result, store::Store};

#[derive(Deserialize)]
pub struct Session {
    /// `None` for the operator.
    pub account: Option<AccountSeq>,
    /// The hash of the key that opened it; `None` if a link did.
    #[serde(with = "serde_bytes")]
    pub key_hash: Option<Vec<u8>>,
}

impl Store {
    pub async fn create_sign_in_link(
        &self,
        hash: &[u8],
        account: AccountSeq,
        expires_at: Time,
    ) -> Result<()> {
        let sql = "INSERT INTO sign_in_links (hash, account, expires_at) VALUES ($1, $2, $3)";
        self.write(account, sql, &params![hash, account, expires_at])
            .await
    }

    /// Uses the link up. Of two requests that race, one gets the account.
    pub async fn redeem_sign_in_link(&self, hash: &[u8]) -> Result<Option<Account>> {
        // Read first, so that guessed tokens never start a write.
        let sql = format!(
            "{SELECT_ACCOUNT} JOIN sign_in_links l ON l.account = a.seq WHERE l.hash = $1 AND l.expires_at > $2"
        );
        let params = params![hash, self.clock().now()];
        let Some(account) = self.read().await?.find::<Account>(&sql, &params).await? else {
            return Ok(None);
        };
        let mut tx = self.begin(account.seq).await?;
        let sql = "DELETE FROM sign_in_links WHERE hash = $1";
        let deleted = tx.execute(sql, &params![hash]).await?;
        tx.commit().await?;
        Ok((deleted == 1).then_some(account))
    }

    pub async fn create_session(
        &self,
        hash: &[u8],
        session: Session,
        expires_at: Time,
    ) -> Result<()> {
        let mut tx = match session.account {
            Some(account) => self.begin(account).await?,
            None => self.begin_global().await?,
        };
        let sql =
            "INSERT INTO sessions (hash, account, key_hash, expires_at) VALUES ($1, $2, $3, $4)";
        tx.defer(
            sql,
            &params![
                hash,
                session.account,
                session.key_hash.as_deref(),
                expires_at
            ],
        )?;
        tx.commit().await
    }

    pub async fn session(&self, hash: &[u8]) -> Result<Option<Session>> {
        let sql = "SELECT account, key_hash FROM sessions WHERE hash = $1 AND expires_at > $2";
        self.read()
            .await?
            .find(sql, &params![hash, self.clock().now()])
            .await
    }

    pub async fn delete_session(&self, hash: &[u8]) -> Result<()> {
        let mut tx = self.begin_unlocked().await?;
        tx.defer("DELETE FROM sessions WHERE hash = $1", &params![hash])?;
        tx.commit().await
    }

    /// Removes sessions, links and previous signing secrets that have expired.
    pub async fn expire_credentials(&self) -> Result<()> {
        let mut tx = self.begin_unlocked().await?;
        let now = params![tx.now];
        tx.defer("DELETE FROM sessions WHERE expires_at <= $1", &now)?;
        tx.defer("DELETE FROM sign_in_links WHERE expires_at <= $1", &now)?;
        let sql = "UPDATE webhooks SET previous_secret = NULL, previous_secret_expires_at = NULL
                   WHERE previous_secret_expires_at <= $1";
        tx.defer(sql, &now)?;
        tx.commit().await
    }
}
