//! A job's credit belongs to the month in which the job was created, and changes in the job's own transactions.

use renderhook_model::{AccountSeq, Time, month_of};

use crate::{db::params, error::Result, store::Store, tx::Tx};

impl Store {
    pub async fn credits_used(&self, account: AccountSeq, at: Time) -> Result<i64> {
        let sql = "SELECT used FROM credit_use WHERE account = $1 AND month = $2";
        let params = params![account, month_of(at).start];
        Ok(self.read().await?.find(sql, &params).await?.unwrap_or(0))
    }
}

impl Tx<'_> {
    /// Returns the month's new total.
    pub(super) async fn add_credit_use(
        &mut self,
        account: AccountSeq,
        at: Time,
        change: i64,
    ) -> Result<i64> {
        let sql = "INSERT INTO credit_use (account, month, used) VALUES ($1, $2, $3)
                   ON CONFLICT (account, month) DO UPDATE SET used = credit_use.used + $3 RETURNING used";
        self.one(sql, &params![account, month_of(at).start, change])
            .await
    }
}
