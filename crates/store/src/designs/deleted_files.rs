//! An upload that is deleted, or a file that leaves its brand kit, is retained until no job can need it.

use std::time::Duration;

use renderhook_model::{AccountSeq, AssetId, AssetSeq, SYSTEM_ACCOUNT};
use serde::Deserialize;

use crate::{db::params, error::Result, store::Store, tx::Tx};

pub(super) const UPLOADS: &str = "image_assets";
pub(super) const BRAND_FILES: &str = "brand_assets";

const MIN_RETENTION: Duration = Duration::from_hours(24);
/// A request that named the file just before it was deleted has become a job by then.
const ACCEPTANCE_TIME: Duration = Duration::from_mins(10);
/// A file can have 10 MiB.
const FILES_PER_STEP: i64 = 4;

#[derive(Deserialize)]
struct DeletedFile {
    seq: AssetSeq,
    account: AccountSeq,
    byte_size: i64,
}

/// True if a job or a batch that `owner` selects may use the file `f`. A batch's rows that failed can be retried.
fn is_needed_by(owner: &str) -> String {
    format!(
        "(EXISTS (SELECT 1 FROM job_queue user_row WHERE {owner} AND rank = 0
                  AND (SELECT created_at FROM jobs WHERE seq = user_row.job) < f.deleted_at + $2)
          OR EXISTS (SELECT 1 FROM batches user_row WHERE {owner} AND succeeded < total
                     AND user_row.created_at < f.deleted_at + $2))"
    )
}

impl Store {
    /// Erases some deleted files. False if none was due.
    pub async fn purge_some_files(&self) -> Result<bool> {
        let by_owner = is_needed_by("user_row.account = f.account");
        let by_anyone = is_needed_by("true");
        let values = params![
            self.expiry_time() - MIN_RETENTION,
            ACCEPTANCE_TIME.as_micros() as i64,
            SYSTEM_ACCOUNT,
            FILES_PER_STEP
        ];
        let mut any_was_due = false;
        for table in [UPLOADS, BRAND_FILES] {
            // Any account's jobs can use the system account's files.
            let sql = format!(
                "SELECT seq, account, byte_size FROM {table} f WHERE deleted_at < $1
                 AND NOT CASE WHEN account = $3 THEN {by_anyone} ELSE {by_owner} END LIMIT $4"
            );
            let due: Vec<DeletedFile> = self.read().await?.query(&sql, &values).await?;
            for file in due {
                self.purge_file(table, file).await?;
                any_was_due = true;
            }
        }
        Ok(any_was_due)
    }

    async fn purge_file(&self, table: &str, file: DeletedFile) -> Result<()> {
        let mut tx = self.begin_unlocked().await?;
        let sql = format!("DELETE FROM {table} WHERE seq = $1");
        if tx.execute(&sql, &params![file.seq]).await? == 1 {
            let sql =
                "UPDATE storage_use SET deleted_bytes = deleted_bytes - $2 WHERE account = $1";
            tx.defer(sql, &params![file.account, file.byte_size])?;
        }
        tx.commit().await
    }
}

impl Tx<'_> {
    /// False if the account has no such file, or it has been deleted already.
    pub(super) async fn delete_file(
        &mut self,
        table: &str,
        account: AccountSeq,
        id: AssetId,
    ) -> Result<bool> {
        let sql = format!(
            "UPDATE {table} SET deleted_at = $3 WHERE account = $1 AND id = $2 AND deleted_at IS NULL RETURNING byte_size"
        );
        let values = params![account, id, self.now];
        let Some(bytes) = self.find::<i64>(&sql, &values).await? else {
            return Ok(false);
        };
        let sql = "UPDATE storage_use SET bytes = bytes - $2, deleted_bytes = deleted_bytes + $2 WHERE account = $1";
        self.defer(sql, &params![account, bytes])?;
        Ok(true)
    }
}
