//! When each file is due to be removed from the file storage.

use renderhook_model::{Seq, Time};

use crate::{
    Result, Store,
    db::{Row, params},
    tx::Tx,
};

impl Store {
    /// Marks a job's file as deleted by its owner, and so as due.
    pub async fn delete_job_file(&self, account: Seq, job: Seq, file: &str) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.execute("UPDATE jobs SET deleted = 1 WHERE seq = $1", &params![job])
            .await?;
        tx.keep_file_until(file, account, Time(0)).await?;
        tx.commit().await
    }

    pub async fn files_due(&self, limit: i64) -> Result<Vec<String>> {
        let sql = "SELECT name FROM files WHERE remove_at <= $1 ORDER BY remove_at LIMIT $2";
        self.read()
            .await?
            .query(sql, &params![self.clock().now(), limit], Row::take)
            .await
    }

    /// For files that are no longer in the storage.
    pub async fn forget_files(&self, names: &[String]) -> Result<()> {
        let rows: Vec<_> = names.iter().map(|name| params![name]).collect();
        let mut tx = self.begin().await?;
        tx.execute_rows("DELETE FROM files WHERE (name) IN {rows}", &rows)
            .await?;
        tx.commit().await
    }
}

impl Tx<'_> {
    pub(super) async fn keep_file_until(
        &mut self,
        name: &str,
        account: Seq,
        remove_at: Time,
    ) -> Result<()> {
        let sql = "INSERT INTO files (name, account, remove_at) VALUES ($1, $2, $3)
                   ON CONFLICT (name) DO UPDATE SET remove_at = $3";
        self.execute(sql, &params![name, account, remove_at])
            .await
            .map(drop)
    }

    /// Makes some files of an erased account due. Returns how many.
    pub(crate) async fn abandon_files(&mut self, account: Seq, limit: i64) -> Result<u64> {
        let sql = "UPDATE files SET account = 0, remove_at = 0 WHERE name IN (SELECT name FROM files WHERE account = $1 LIMIT $2)";
        self.execute(sql, &params![account, limit]).await
    }
}
