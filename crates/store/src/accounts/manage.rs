//! Creates, finds and changes accounts.

use renderhook_model::{Account, AccountId, AccountSeq, AccountStatus, WebhookSeq};

use super::{keys::NewKey, row::SELECT_ACCOUNT};
use crate::{
    cluster::notifications::LaneSignal,
    db::{containing, params},
    error::Result,
    idempotency::{Idempotent, IdempotentRequest},
    store::Store,
    tx::Tx,
};

/// `None` leaves a field as it is.
pub struct AccountChanges {
    pub name: Option<String>,
    pub status: Option<AccountStatus>,
    pub monthly_credits: Option<Option<i64>>,
}

impl Store {
    pub async fn create_account(
        &self,
        name: &str,
        monthly_credits: Option<i64>,
        key: NewKey<'_>,
        request: Option<&IdempotentRequest>,
    ) -> Result<Idempotent<Account>> {
        let mut tx = self.begin_global().await?;
        if let Some(earlier) = tx.earlier_request(request, "accounts").await? {
            return Ok(Idempotent::Repeat(earlier));
        }
        let account = tx.insert_account(name, monthly_credits, key).await?;
        tx.remember_request(request, account.seq, account.seq.0, None)?;
        tx.commit().await?;
        Ok(Idempotent::Done(account))
    }

    /// Creates an account if the store has never had one. `before_commit` saves its key, or fails and nothing is created.
    pub async fn create_first_account(
        &self,
        name: &str,
        key: NewKey<'_>,
        before_commit: impl FnOnce() -> std::io::Result<()>,
    ) -> Result<Option<Account>> {
        let mut tx = self.begin_global().await?;
        let sql = "INSERT INTO settings (name, value) VALUES ('first_account_made', $1) ON CONFLICT (name) DO NOTHING";
        if tx.execute(sql, &params![&[1_u8][..]]).await? == 0 {
            return Ok(None);
        }
        let account = tx.insert_account(name, None, key).await?;
        before_commit()?;
        tx.commit().await?;
        Ok(Some(account))
    }

    pub async fn account(&self, id: AccountId) -> Result<Option<Account>> {
        let sql = format!("{SELECT_ACCOUNT} WHERE a.id = $1");
        self.read().await?.find(&sql, &params![id]).await
    }

    pub async fn account_by_seq(&self, account: AccountSeq) -> Result<Option<Account>> {
        let sql = format!("{SELECT_ACCOUNT} WHERE a.seq = $1");
        self.read().await?.find(&sql, &params![account]).await
    }

    /// Newest first.
    pub async fn accounts(&self, before: AccountSeq, limit: i64) -> Result<Vec<Account>> {
        let sql = format!("{SELECT_ACCOUNT} WHERE a.seq < $1 ORDER BY a.seq DESC LIMIT $2");
        self.read()
            .await?
            .query(&sql, &params![before, limit])
            .await
    }

    /// Those with this id, or with it as a part of their name. Newest first.
    pub async fn search_accounts(
        &self,
        text: &str,
        before: AccountSeq,
        limit: i64,
    ) -> Result<Vec<Account>> {
        let sql = format!(
            "{SELECT_ACCOUNT} WHERE a.seq < $1 AND (a.id = $2 OR lower(a.name) LIKE lower($3) ESCAPE '!')
             ORDER BY a.seq DESC LIMIT $4"
        );
        let params = params![before, text, containing(text), limit];
        self.read().await?.query(&sql, &params).await
    }

    pub async fn update_account(
        &self,
        id: AccountId,
        changes: AccountChanges,
    ) -> Result<Option<Account>> {
        let Some(Account { seq, .. }) = self.account(id).await? else {
            return Ok(None);
        };
        let mut tx = self.begin(seq).await?;
        let sql = "UPDATE accounts SET name = coalesce($2, name), status = coalesce($3, status),
                   monthly_credits = CASE WHEN $4 = 1 THEN $5 ELSE monthly_credits END WHERE seq = $1";
        let status = changes.status.map(AccountStatus::as_str);
        let credits = changes.monthly_credits;
        tx.defer(
            sql,
            &params![
                seq,
                changes.name,
                status,
                credits.is_some(),
                credits.flatten()
            ],
        )?;
        if status.is_some() {
            let sql = "SELECT seq FROM webhooks WHERE account = $1";
            for webhook in tx.query::<WebhookSeq>(sql, &params![seq]).await? {
                tx.signal(webhook, LaneSignal::Changed);
                tx.signal(webhook, LaneSignal::Due);
            }
        }
        let sql = format!("{SELECT_ACCOUNT} WHERE a.seq = $1");
        let account = tx.find(&sql, &params![seq]).await?;
        tx.commit().await?;
        Ok(account)
    }
}

impl Tx<'_> {
    async fn insert_account(
        &mut self,
        name: &str,
        monthly_credits: Option<i64>,
        key: NewKey<'_>,
    ) -> Result<Account> {
        let seq: AccountSeq = self.new_seq().await?;
        let account = Account {
            seq,
            id: AccountId::random(),
            name: name.to_owned(),
            status: AccountStatus::Active,
            monthly_credits,
            created_at: self.now,
        };
        let sql = "INSERT INTO accounts (seq, id, name, status, monthly_credits, created_at) VALUES ($1, $2, $3, $4, $5, $6)";
        self.defer(
            sql,
            &params![
                seq,
                account.id,
                name,
                account.status.as_str(),
                monthly_credits,
                account.created_at
            ],
        )?;
        self.insert_key(seq, key).await?;
        Ok(account)
    }
}
