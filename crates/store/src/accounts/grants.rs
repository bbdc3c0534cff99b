//! What an account has granted to assistants. Only hashes of codes and tokens are stored.

use renderhook_model::{Account, AccountSeq, AuditAction, Grant, GrantId, Time};
use serde::Deserialize;

use super::row::SELECT_ACCOUNT;
use crate::{db::params, error::Result, store::Store, tx::Tx};

/// A new one ends the oldest whose code was never exchanged, or else the oldest.
const MAX_GRANTS: i64 = 100;
/// True of a grant `g` that has not expired by `$2`, and whose API key or service key, if it has one, is active.
const IS_LIVE: &str = "g.expires_at > $2
    AND (g.key_hash IS NULL OR EXISTS (SELECT 1 FROM api_keys k WHERE k.hash = g.key_hash AND k.status = 'active'))
    AND NOT EXISTS (SELECT 1 FROM service_keys issuer WHERE issuer.seq = g.service_key AND issuer.status <> 'active')";

pub struct NewGrant<'a> {
    pub account: AccountSeq,
    /// The hash of the token of the session that approves it.
    pub session_hash: [u8; 32],
    pub client_id: &'a str,
    pub client_name: &'a str,
    pub client_host: &'a str,
    pub redirect_uri: &'a str,
    pub resource: &'a str,
    pub code_hash: [u8; 32],
    pub code_challenge: &'a str,
    pub expires_at: Time,
}

/// A grant, found by one of its secrets.
#[derive(Deserialize)]
pub struct PresentedGrant {
    pub id: GrantId,
    pub account: AccountSeq,
    pub client_id: String,
    pub redirect_uri: String,
    pub resource: String,
    /// Set until the code has been exchanged.
    pub code_challenge: Option<String>,
}

#[derive(Deserialize)]
pub struct TokenUse {
    pub account: Account,
    pub grant_id: GrantId,
}

pub struct NewTokens {
    /// Of what all of the grant's refresh tokens share. It takes the place of the code's hash.
    pub family_hash: [u8; 32],
    pub access_hash: [u8; 32],
    pub access_expires_at: Time,
    pub refresh_hash: [u8; 32],
    pub expires_at: Time,
}

impl Store {
    /// Stores nothing if the session has ended meanwhile.
    pub async fn create_grant(&self, new: NewGrant<'_>) -> Result<()> {
        let mut tx = self.begin(new.account).await?;
        let seq: i64 = tx.new_seq().await?;
        let id = GrantId::random();
        let sql = "INSERT INTO oauth_grants (seq, id, account, key_hash, service_key, client_id, client_name, client_host,
                       redirect_uri, resource, code_hash, secret_hash, code_challenge, created_at, expires_at)
                   SELECT $1, $2, account, key_hash, service_key, $3, $4, $5, $6, $7, $8, $8, $9, $10, $11
                   FROM sessions WHERE hash = $12";
        #[rustfmt::skip]
        let values = params![
            seq, id, new.client_id, new.client_name, new.client_host, new.redirect_uri, new.resource,
            &new.code_hash[..], new.code_challenge, tx.now, new.expires_at, &new.session_hash[..],
        ];
        if tx.execute(sql, &values).await? == 1 {
            tx.audit(AuditAction::AssistantConnected, Some(new.account), id)
                .await?;
        }
        let sql = "SELECT id FROM oauth_grants WHERE account = $1 AND seq <> $2
                   ORDER BY code_challenge IS NULL DESC, seq DESC LIMIT 1 OFFSET $3";
        let values = params![new.account, seq, MAX_GRANTS - 1];
        if let Some(surplus) = tx.find(sql, &values).await? {
            tx.delete_grant(new.account, surplus).await?;
        }
        tx.commit().await
    }

    /// By its unspent code, the family of its refresh tokens, or its access token. A read, so that guesses start no write.
    pub async fn grant_with_secret(&self, hash: &[u8]) -> Result<Option<PresentedGrant>> {
        let sql = format!(
            "SELECT g.* FROM oauth_grants g WHERE (code_hash = $1 OR access_hash = $1) AND {IS_LIVE}"
        );
        self.read()
            .await?
            .find(&sql, &params![hash, self.clock().now()])
            .await
    }

    /// Exchanges a code or a refresh token. False if it had been exchanged already, and then the whole grant ends.
    pub async fn exchange_secret(
        &self,
        grant: &PresentedGrant,
        hash: &[u8],
        tokens: NewTokens,
    ) -> Result<bool> {
        let mut tx = self.begin(grant.account).await?;
        let sql = "UPDATE oauth_grants SET secret_hash = $3, code_challenge = NULL, code_hash = $7,
                       access_hash = $4, access_expires_at = $5, expires_at = $6 WHERE id = $1 AND secret_hash = $2";
        #[rustfmt::skip]
        let values = params![
            grant.id, hash, &tokens.refresh_hash[..], &tokens.access_hash[..], tokens.access_expires_at, tokens.expires_at,
            &tokens.family_hash[..],
        ];
        let is_exchanged = tx.execute(sql, &values).await? == 1;
        if !is_exchanged {
            tx.delete_grant(grant.account, grant.id).await?;
        }
        tx.commit().await?;
        Ok(is_exchanged)
    }

    /// Never cached, so a revocation applies from the next request, on every node.
    pub async fn account_of_access_token(
        &self,
        hash: &[u8],
        resource: &str,
    ) -> Result<Option<TokenUse>> {
        let sql = format!(
            "SELECT owner.*, g.id AS grant_id FROM oauth_grants g JOIN ({SELECT_ACCOUNT}) AS owner ON owner.seq = g.account
             WHERE g.access_hash = $1 AND g.access_expires_at > $2 AND g.resource = $3 AND {IS_LIVE}"
        );
        self.read()
            .await?
            .find(&sql, &params![hash, self.clock().now(), resource])
            .await
    }

    /// Those whose code has been exchanged, newest first.
    pub async fn grants(&self, account: AccountSeq) -> Result<Vec<Grant>> {
        let sql = format!(
            "SELECT g.* FROM oauth_grants g WHERE account = $1 AND code_challenge IS NULL AND {IS_LIVE} ORDER BY seq DESC"
        );
        self.read()
            .await?
            .query(&sql, &params![account, self.clock().now()])
            .await
    }

    /// False if the account has no such grant.
    pub async fn delete_grant(&self, account: AccountSeq, id: GrantId) -> Result<bool> {
        let mut tx = self.begin(account).await?;
        let existed = tx.delete_grant(account, id).await?;
        tx.commit().await?;
        Ok(existed)
    }
}

impl Tx<'_> {
    async fn delete_grant(&mut self, account: AccountSeq, id: GrantId) -> Result<bool> {
        let sql = "DELETE FROM oauth_grants WHERE account = $1 AND id = $2";
        let existed = self.execute(sql, &params![account, id]).await? == 1;
        if existed {
            self.audit(AuditAction::AssistantDisconnected, Some(account), id)
                .await?;
        }
        Ok(existed)
    }
}
