//! Browser sessions and one-time sign-in links, each known by its token's hash.

use renderhook_model::{Account, Seq, Time};

use crate::{
    Result, Store,
    accounts::{ACCOUNT_COLUMNS, read_account},
    db::{Row, params},
};

pub struct Session {
    /// `None` for the operator.
    pub account: Option<Seq>,
    /// The hash of the key that opened it; `None` if a link did.
    pub key_hash: Option<Vec<u8>>,
}

impl Store {
    pub async fn create_sign_in_link(
        &self,
        hash: &[u8],
        account: Seq,
        expires_at: Time,
    ) -> Result<()> {
        let sql = "INSERT INTO sign_in_links (hash, account, expires_at) VALUES ($1, $2, $3)";
        self.execute(sql, &params![hash, account, expires_at])
            .await
            .map(drop)
    }

    /// Uses the link up. Of two requests that race, one gets the account.
    pub async fn redeem_sign_in_link(&self, hash: &[u8]) -> Result<Option<Account>> {
        // Read first, so that guessed tokens never get a turn at writing.
        let sql = format!(
            "SELECT {ACCOUNT_COLUMNS} FROM sign_in_links l JOIN accounts a ON a.seq = l.account
             WHERE l.hash = $1 AND l.expires_at > $2"
        );
        let found = self
            .read()
            .await?
            .find(&sql, &params![hash, self.clock().now()], read_account)
            .await?;
        let Some(account) = found else {
            return Ok(None);
        };
        let deleted = self
            .execute("DELETE FROM sign_in_links WHERE hash = $1", &params![hash])
            .await?;
        Ok((deleted == 1).then_some(account))
    }

    pub async fn create_session(
        &self,
        hash: &[u8],
        session: Session,
        expires_at: Time,
    ) -> Result<()> {
        let sql =
            "INSERT INTO sessions (hash, account, key_hash, expires_at) VALUES ($1, $2, $3, $4)";
        self.execute(
            sql,
            &params![
                hash,
                session.account,
                session.key_hash.as_deref(),
                expires_at
            ],
        )
        .await
        .map(drop)
    }

    pub async fn session(&self, hash: &[u8]) -> Result<Option<Session>> {
        let sql = "SELECT account, key_hash FROM sessions WHERE hash = $1 AND expires_at > $2";
        let read = |row: &mut Row| {
            Ok(Session {
                account: row.take()?,
                key_hash: row.take()?,
            })
        };
        self.read()
            .await?
            .find(sql, &params![hash, self.clock().now()], read)
            .await
    }

    pub async fn account_by_seq(&self, account: Seq) -> Result<Option<Account>> {
        let sql = format!("SELECT {ACCOUNT_COLUMNS} FROM accounts a WHERE a.seq = $1");
        self.read()
            .await?
            .find(&sql, &params![account], read_account)
            .await
    }

    pub async fn delete_session(&self, hash: &[u8]) -> Result<()> {
        self.execute("DELETE FROM sessions WHERE hash = $1", &params![hash])
            .await
            .map(drop)
    }
}
