//! When each file is due to be removed from the file storage.

use renderhook_model::{AccountSeq, JobSeq, Time};

use crate::{db::params, error::Result, store::Store, tx::Tx};

impl Store {
    /// Marks a job's file as deleted by its owner, and so as due.
    pub async fn delete_job_file(
        &self,
        account: AccountSeq,
        job: JobSeq,
        file: &str,
    ) -> Result<()> {
        let mut tx = self.begin(account).await?;
        tx.defer("UPDATE jobs SET deleted = 1 WHERE seq = $1", &params![job])?;
        tx.retain_file_until(file, account, Time(0))?;
        tx.commit().await
    }

    pub async fn files_due(&self, limit: i64) -> Result<Vec<String>> {
        let sql = "SELECT name FROM files WHERE remove_at <= $1 ORDER BY remove_at LIMIT $2";
        self.read()
            .await?
            .query(sql, &params![self.expiry_time(), limit])
            .await
    }

    /// Forgets the files that were `removed` from the storage, and makes those that `failed` due again at `retry_at`.
    pub async fn record_file_removals(
        &self,
        removed: &[String],
        failed: &[String],
        retry_at: Time,
    ) -> Result<()> {
        let rows: Vec<_> = removed.iter().map(|name| params![name]).collect();
        let mut tx = self.begin_unlocked().await?;
        tx.defer_rows("DELETE FROM files WHERE (name) IN {rows}", &rows)?;
        for name in failed {
            let sql = "UPDATE files SET remove_at = $2 WHERE name = $1 AND remove_at < $2";
            tx.defer(sql, &params![name, retry_at])?;
        }
        tx.commit().await
    }
}

impl Tx<'_> {
    pub(super) fn retain_file_until(
        &mut self,
        name: &str,
        account: AccountSeq,
        remove_at: Time,
    ) -> Result<()> {
        let sql = "INSERT INTO files (name, account, remove_at) VALUES ($1, $2, $3)
                   ON CONFLICT (name) DO UPDATE SET remove_at = $3";
        self.defer(sql, &params![name, account, remove_at])
    }
}
