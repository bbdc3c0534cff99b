//! Removes old jobs from the history.

use renderhook_model::{JobSeq, Time};

use crate::{db::params, error::Result, store::Store};

const JOBS_PER_STEP: i64 = 200;

impl Store {
    /// Whether any job ended before `cutoff`. That covers batches, each of which ends with its last job.
    pub async fn has_jobs_ended_before(&self, cutoff: Time) -> Result<bool> {
        let sql =
            "SELECT finished_at FROM jobs WHERE finished_at < $1 ORDER BY finished_at LIMIT 1";
        let oldest: Option<Time> = self.read().await?.find(sql, &params![cutoff]).await?;
        Ok(oldest.is_some())
    }

    /// Removes some jobs that ended before `cutoff`. One whose file was promised for longer stays as long as that does,
    /// and a batch's row as long as its batch. False when none are left.
    pub async fn expire_some_jobs(&self, cutoff: Time) -> Result<bool> {
        // The key does not go back with the clock. The sum keeps the planner on the index of times.
        let sql = "SELECT seq FROM jobs WHERE finished_at < $1 AND (expires_at IS NULL OR expires_at <= $2 OR deleted = 1)
                   AND seq + 0 < $4 AND (SELECT job FROM batch_rows WHERE job = seq) IS NULL
                   ORDER BY finished_at LIMIT $3";
        let params = params![
            cutoff,
            self.expiry_time(),
            JOBS_PER_STEP,
            self.key_before(cutoff).await?
        ];
        let jobs: Vec<JobSeq> = self.read().await?.query(sql, &params).await?;
        if jobs.is_empty() {
            return Ok(false);
        }
        let keys: Vec<_> = jobs.into_iter().map(|job| params![job]).collect();
        let mut tx = self.begin_unlocked().await?;
        tx.defer_rows("DELETE FROM jobs WHERE seq IN {rows}", &keys)?;
        tx.commit().await?;
        Ok(true)
    }
}
