//! A job's credit belongs to the month in which the job was made, and changes in the job's own transactions.

use renderhook_model::{Seq, Time, month_of};

use crate::{Result, Store, db::params, tx::Tx};

impl Store {
    pub async fn credits_used(&self, account: Seq, at: Time) -> Result<i64> {
        let sql = "SELECT used FROM credit_use WHERE account = $1 AND month = $2";
        Ok(self
            .read()
            .await?
            .value(sql, &params![account, month_of(at).start])
            .await?
            .unwrap_or(0))
    }
}

impl Tx<'_> {
    /// If it returns false, the transaction must not commit.
    pub(super) async fn reserve_credit(
        &mut self,
        account: Seq,
        job: Seq,
        allowance: i64,
    ) -> Result<bool> {
        Ok(self.add_use(account, job, 1).await? <= allowance)
    }

    pub(super) async fn release_credit(&mut self, account: Seq, job: Seq) -> Result<()> {
        self.add_use(account, job, -1).await.map(drop)
    }

    async fn add_use(&mut self, account: Seq, job: Seq, change: i64) -> Result<i64> {
        let sql = "INSERT INTO credit_use (account, month, used) VALUES ($1, $2, $3)
                   ON CONFLICT (account, month) DO UPDATE SET used = credit_use.used + $3 RETURNING used";
        self.one(sql, &params![account, month_of(Time(job)).start, change])
            .await
    }
}
