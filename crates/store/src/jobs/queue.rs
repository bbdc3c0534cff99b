//! Who renders what. A claim lasts as long as its node's row, so a dead node's jobs go back when it is evicted.

use std::time::Duration;

use renderhook_model::{JobId, Seq};

use crate::{
    Lease, Result, Store, Topic,
    db::{Row, params},
    tx::Tx,
};

/// After this, a file that no job has come to own is removed.
const UNOWNED_FILE_LIFETIME: Duration = Duration::from_secs(24 * 3600);

pub struct Claim {
    pub id: JobId,
    pub account: Seq,
    /// 1 for the first time that a node takes the job.
    pub number: i64,
    /// Where to put the file. Each claim has its own, so a stale node cannot write over a newer one's.
    pub file: String,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct JobCounts {
    pub queued: i64,
    pub running: i64,
}

impl Store {
    /// The first account after `after` that has a job waiting, with its oldest one.
    pub async fn next_waiting_job(&self, after: Seq) -> Result<Option<(Seq, Seq)>> {
        let sql = "SELECT account, job FROM job_queue WHERE node = 0 AND account > $1 ORDER BY account, job LIMIT 1";
        self.read()
            .await?
            .find(sql, &params![after], |row| Ok((row.take()?, row.take()?)))
            .await
    }

    /// `None` if it has been claimed or has ended meanwhile, or the lease is gone.
    pub async fn claim_job(&self, lease: &Lease, job: Seq) -> Result<Option<Claim>> {
        let mut tx = self.begin().await?;
        let sql = "UPDATE job_queue SET node = $2, claims = claims + 1 WHERE job = $1 AND node = 0 RETURNING account, claims";
        let claimed = tx
            .find(sql, &params![job, lease.node()], |row| {
                Ok((row.take()?, row.take()?))
            })
            .await?;
        let Some((account, number)) = claimed.filter(|_| tx.holds(lease)) else {
            return Ok(None);
        };
        let sql = "UPDATE jobs SET status = 'running' WHERE seq = $1 RETURNING output, salt";
        let read = |row: &mut Row| {
            Ok(JobId {
                output: row.parse()?,
                seq: job,
                salt: row.take()?,
            })
        };
        let id = tx
            .find(sql, &params![job], read)
            .await?
            .ok_or_else(|| crate::Error::fault("a queued job has no row"))?;
        // Spread over 256 folders, so that none grows too large to list.
        let file = format!("{:02x}/{id}-{number}", id.salt as u8);
        let remove_at = tx.now + UNOWNED_FILE_LIFETIME;
        tx.keep_file_until(&file, account, remove_at).await?;
        tx.commit().await?;
        Ok(Some(Claim {
            id,
            account,
            number,
            file,
        }))
    }

    /// `None` once the job has ended.
    pub async fn job_input(&self, job: Seq) -> Result<Option<Vec<u8>>> {
        self.read()
            .await?
            .value(
                "SELECT sealed FROM job_inputs WHERE job = $1",
                &params![job],
            )
            .await
    }

    /// Puts back what this node has claimed but is not `running`, as after a commit whose answer was lost.
    pub async fn release_stray_jobs(&self, lease: &Lease, running: &[Seq]) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.release_jobs(lease.node(), running).await?;
        tx.commit().await
    }

    /// Over all nodes.
    pub async fn job_counts(&self) -> Result<JobCounts> {
        let sql = "SELECT count(*) FILTER (WHERE node = 0), count(*) FILTER (WHERE node <> 0) FROM job_queue";
        let read = |row: &mut Row| {
            Ok(JobCounts {
                queued: row.take()?,
                running: row.take()?,
            })
        };
        Ok(self
            .read()
            .await?
            .find(sql, &[], read)
            .await?
            .unwrap_or_default())
    }
}

impl Tx<'_> {
    pub(crate) async fn release_jobs(&mut self, node: i64, except: &[Seq]) -> Result<()> {
        let held = self
            .query(
                "SELECT job FROM job_queue WHERE node = $1 AND node <> 0",
                &params![node],
                Row::take,
            )
            .await?;
        for job in held.into_iter().filter(|job: &Seq| !except.contains(job)) {
            self.execute(
                "UPDATE job_queue SET node = 0 WHERE job = $1",
                &params![job],
            )
            .await?;
            self.execute(
                "UPDATE jobs SET status = 'queued' WHERE seq = $1",
                &params![job],
            )
            .await?;
            self.announce(Topic::JobsWaiting);
        }
        Ok(())
    }
}
