//! Accounts.

use renderhook_model::{Account, AccountId, AccountStatus, Seq, Time};

use crate::{
    LaneSignal, NewKey, Result, Store,
    cleanup::Owner,
    db::{Row, params},
    tx::Tx,
};

/// For a query in which the table is called `a`.
pub(crate) const ACCOUNT_COLUMNS: &str = "a.seq, a.id, a.name, a.status, a.monthly_credits";

pub(crate) fn read_account(row: &mut Row) -> Result<Account> {
    let seq = row.take()?;
    Ok(Account {
        seq,
        id: row.parse()?,
        name: row.take()?,
        status: row.parse()?,
        monthly_credits: row.take()?,
        created_at: Time(seq),
    })
}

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
    ) -> Result<Account> {
        let mut tx = self.begin().await?;
        let account = tx.insert_account(name, monthly_credits, key).await?;
        tx.commit().await?;
        Ok(account)
    }

    /// Makes an account if the store has never had one. `before_commit` saves its key, or fails and nothing is made.
    pub async fn create_first_account(
        &self,
        name: &str,
        key: NewKey<'_>,
        before_commit: impl FnOnce() -> std::io::Result<()>,
    ) -> Result<Option<Account>> {
        let mut tx = self.begin().await?;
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
        let sql = format!("SELECT {ACCOUNT_COLUMNS} FROM accounts a WHERE a.id = $1");
        self.read()
            .await?
            .find(&sql, &params![id.to_string()], read_account)
            .await
    }

    /// Newest first.
    pub async fn accounts(&self, before: Seq, limit: i64) -> Result<Vec<Account>> {
        let sql = format!(
            "SELECT {ACCOUNT_COLUMNS} FROM accounts a WHERE a.seq < $1 ORDER BY a.seq DESC LIMIT $2"
        );
        self.read()
            .await?
            .query(&sql, &params![before, limit], read_account)
            .await
    }

    pub async fn update_account(
        &self,
        id: AccountId,
        changes: AccountChanges,
    ) -> Result<Option<Account>> {
        let mut tx = self.begin().await?;
        let sql = "UPDATE accounts SET name = coalesce($2, name), status = coalesce($3, status),
                   monthly_credits = CASE WHEN $4 = 1 THEN $5 ELSE monthly_credits END
                   WHERE id = $1 RETURNING seq, id, name, status, monthly_credits";
        let AccountChanges {
            name,
            status,
            monthly_credits: credits,
        } = changes;
        let params = params![
            id.to_string(),
            name,
            status.map(AccountStatus::as_str),
            credits.is_some(),
            credits.flatten()
        ];
        let Some(account) = tx.find(sql, &params, read_account).await? else {
            return Ok(None);
        };
        if status.is_some() {
            for webhook in tx.webhooks_of(account.seq).await? {
                tx.signal(webhook, LaneSignal::Changed);
                tx.signal(webhook, LaneSignal::Due);
            }
        }
        tx.commit().await?;
        Ok(Some(account))
    }

    /// False unless it is suspended. What it owned is out of reach at once, and goes with [`Store::purge_some`].
    pub async fn delete_suspended_account(&self, account: Seq) -> Result<bool> {
        let mut tx = self.begin().await?;
        if tx
            .execute(
                "DELETE FROM accounts WHERE seq = $1 AND status = 'suspended'",
                &params![account],
            )
            .await?
            == 0
        {
            return Ok(false);
        }
        for webhook in tx.webhooks_of(account).await? {
            tx.remove_webhook(webhook).await?;
        }
        tx.purge_later(Owner::Account, account).await?;
        tx.routing_changed();
        tx.commit().await?;
        Ok(true)
    }
}

impl Tx<'_> {
    async fn insert_account(
        &mut self,
        name: &str,
        monthly_credits: Option<i64>,
        key: NewKey<'_>,
    ) -> Result<Account> {
        let (seq, id, status) = (self.next_seq(), AccountId::random(), AccountStatus::Active);
        let sql = "INSERT INTO accounts (seq, id, name, status, monthly_credits) VALUES ($1, $2, $3, $4, $5)";
        self.execute(
            sql,
            &params![seq, id.to_string(), name, status.as_str(), monthly_credits],
        )
        .await?;
        self.insert_key(seq, key).await?;
        Ok(Account {
            seq,
            id,
            name: name.to_owned(),
            status,
            monthly_credits,
            created_at: Time(seq),
        })
    }

    async fn webhooks_of(&mut self, account: Seq) -> Result<Vec<Seq>> {
        self.query(
            "SELECT seq FROM webhooks WHERE account = $1",
            &params![account],
            Row::take,
        )
        .await
    }
}
