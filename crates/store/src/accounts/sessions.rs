//! Browser sessions and one-time sign-in links, each known by its token's hash.

use renderhook_model::{
    Account, AccountSeq, AuditAction, KeyId, OpenSession, ServiceKeySeq, SessionAccess, SessionId,
    SignInLinkId, Time,
};
use serde::Deserialize;

use super::row::SELECT_ACCOUNT;
use crate::{db::params, error::Result, store::Store, tx::Tx};

/// True of a session or a link `s` that has not expired by `$2`, and whose service key, if one made it, is active.
const IS_LIVE: &str = "s.expires_at > $2 AND NOT EXISTS
    (SELECT 1 FROM service_keys issuer WHERE issuer.seq = s.service_key AND issuer.status <> 'active')";

#[derive(Deserialize)]
pub struct Session {
    /// `None` for the operator.
    pub account: Option<AccountSeq>,
    /// The hash of the key that opened it; `None` if a link did.
    #[serde(with = "serde_bytes")]
    pub key_hash: Option<Vec<u8>>,
    pub access: SessionAccess,
}

pub struct NewSignInLink {
    pub hash: [u8; 32],
    pub account: AccountSeq,
    pub access: SessionAccess,
    pub session_seconds: i64,
    pub service_key: Option<ServiceKeySeq>,
    pub expires_at: Time,
}

impl Store {
    pub async fn create_sign_in_link(&self, link: NewSignInLink) -> Result<()> {
        let sql = "INSERT INTO sign_in_links (hash, account, scope, read_only, session_seconds, service_key, expires_at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7)";
        let values = params![
            &link.hash[..],
            link.account,
            link.access.scope.as_str(),
            link.access.read_only,
            link.session_seconds,
            link.service_key,
            link.expires_at
        ];
        let mut tx = self.begin(link.account).await?;
        tx.defer(sql, &values)?;
        let id = SignInLinkId::from_token_hash(&link.hash);
        tx.audit(AuditAction::SignInLinkCreated, Some(link.account), id)
            .await?;
        tx.commit().await
    }

    /// A read, so that guessed tokens never start a write.
    pub async fn account_of_sign_in_link(&self, hash: &[u8]) -> Result<Option<Account>> {
        let sql = format!(
            "{SELECT_ACCOUNT} JOIN sign_in_links s ON s.account = a.seq WHERE s.hash = $1 AND {IS_LIVE}"
        );
        let params = params![hash, self.clock().now()];
        self.read().await?.find(&sql, &params).await
    }

    /// Turns the link into a session. Of two requests that race, one gets true.
    pub async fn redeem_sign_in_link(
        &self,
        account: AccountSeq,
        link: &[u8],
        session: &[u8],
    ) -> Result<bool> {
        let mut tx = self.begin(account).await?;
        let sql = "INSERT INTO sessions (hash, account, scope, read_only, service_key, created_at, expires_at)
                   SELECT $2, account, scope, read_only, service_key, $3, $3 + session_seconds * 1000000
                   FROM sign_in_links WHERE hash = $1";
        let values = params![link, session, tx.now];
        let created = tx.execute(sql, &values).await?;
        if created == 1 {
            let id = SessionId::from_token_hash(session);
            tx.audit(AuditAction::SessionStarted, Some(account), id)
                .await?;
        }
        tx.defer("DELETE FROM sign_in_links WHERE hash = $1", &params![link])?;
        tx.commit().await?;
        Ok(created == 1)
    }

    /// For a key's holder. `account` is `None` for the operator.
    pub async fn create_session(
        &self,
        hash: &[u8],
        account: Option<AccountSeq>,
        key_hash: &[u8],
        expires_at: Time,
    ) -> Result<()> {
        let mut tx = match account {
            Some(account) => self.begin(account).await?,
            None => self.begin_global().await?,
        };
        let sql = "INSERT INTO sessions (hash, account, key_hash, scope, created_at, expires_at)
                   VALUES ($1, $2, $3, 'account', $4, $5)";
        let values = params![hash, account, key_hash, tx.now, expires_at];
        tx.defer(sql, &values)?;
        let id = SessionId::from_token_hash(hash);
        tx.audit(AuditAction::SessionStarted, account, id).await?;
        tx.commit().await
    }

    pub async fn session(&self, hash: &[u8]) -> Result<Option<Session>> {
        let sql = format!(
            "SELECT account, key_hash, scope, read_only FROM sessions s WHERE hash = $1 AND {IS_LIVE}"
        );
        let params = params![hash, self.clock().now()];
        self.read().await?.find(&sql, &params).await
    }

    /// The API key that opened it, if one did.
    pub async fn key_of_session(&self, hash: &[u8]) -> Result<Option<KeyId>> {
        let sql =
            "SELECT k.id FROM sessions s JOIN api_keys k ON k.hash = s.key_hash WHERE s.hash = $1";
        self.read().await?.find(sql, &params![hash]).await
    }

    /// Newest first.
    pub async fn open_sessions(&self, account: AccountSeq, limit: i64) -> Result<Vec<OpenSession>> {
        let sql = format!(
            "SELECT s.scope, s.read_only, k.name AS key_name, s.created_at, s.expires_at
             FROM sessions s LEFT JOIN api_keys k ON k.hash = s.key_hash
             WHERE s.account = $1 AND {IS_LIVE} AND (s.key_hash IS NULL OR k.status = 'active')
             ORDER BY s.created_at DESC LIMIT $3"
        );
        let params = params![account, self.clock().now(), limit];
        self.read().await?.query(&sql, &params).await
    }

    pub async fn end_sessions(&self, account: AccountSeq) -> Result<()> {
        let mut tx = self.begin(account).await?;
        tx.end_sessions(account)?;
        tx.audit_whole_account(AuditAction::AccountSessionsEnded, account)
            .await?;
        tx.commit().await
    }

    pub async fn delete_session(&self, hash: &[u8]) -> Result<()> {
        let mut tx = self.begin_unlocked().await?;
        let sql = "DELETE FROM sessions WHERE hash = $1 RETURNING account";
        if let Some(account) = tx.find(sql, &params![hash]).await? {
            let id = SessionId::from_token_hash(hash);
            tx.audit(AuditAction::SessionEnded, account, id).await?;
        }
        tx.commit().await
    }

    /// Removes sessions, links, grants, submissions and previous signing secrets that have expired.
    pub async fn expire_credentials(&self) -> Result<()> {
        let mut tx = self.begin_unlocked().await?;
        let now = params![self.expiry_time()];
        tx.defer("DELETE FROM sessions WHERE expires_at <= $1", &now)?;
        tx.defer("DELETE FROM sign_in_links WHERE expires_at <= $1", &now)?;
        tx.defer("DELETE FROM oauth_grants WHERE expires_at <= $1", &now)?;
        tx.defer("DELETE FROM submissions WHERE expires_at <= $1", &now)?;
        let sql = "UPDATE webhooks SET previous_secret = NULL, previous_secret_expires_at = NULL
                   WHERE previous_secret_expires_at <= $1";
        tx.defer(sql, &now)?;
        tx.commit().await
    }
}

impl Tx<'_> {
    /// Its unused links end too, and so does what its sessions granted to assistants.
    pub(super) fn end_sessions(&mut self, account: AccountSeq) -> Result<()> {
        self.defer(
            "DELETE FROM oauth_grants WHERE account = $1",
            &params![account],
        )?;
        self.defer("DELETE FROM sessions WHERE account = $1", &params![account])?;
        self.defer(
            "DELETE FROM sign_in_links WHERE account = $1",
            &params![account],
        )
    }
}
