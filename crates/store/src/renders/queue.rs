//! Who renders what. A claim lasts as long as its node's row, so a dead node's jobs go back when it is evicted.

use std::time::Duration;

use renderhook_model::{AccountSeq, JobId, JobSeq, NodeId};
use serde::Deserialize;
use serde_bytes::ByteBuf;

use super::row::{JobRow, SELECT_JOB};
use crate::{
    cluster::{lease::Lease, notifications::Topic},
    db::params,
    error::Result,
    store::Store,
    tx::Tx,
};

/// After this, a file that no job has come to own is removed.
const UNOWNED_FILE_LIFETIME: Duration = Duration::from_secs(24 * 3600);

pub struct Claim {
    pub id: JobId,
    pub account: AccountSeq,
    /// 1 for the first time that a node takes the job.
    pub number: i64,
    /// Where to put the file. Each claim has its own, so a stale node cannot write over a newer one's.
    pub file: String,
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct WaitingJob {
    pub account: AccountSeq,
    pub job: JobSeq,
}

#[derive(Debug, Default, Clone, Copy, Deserialize)]
pub struct JobCounts {
    pub queued: i64,
    pub running: i64,
}

impl Store {
    /// The first account after `after` that has a job waiting, with its oldest one.
    pub async fn next_waiting_job(&self, after: AccountSeq) -> Result<Option<WaitingJob>> {
        let sql = "SELECT account, job FROM job_queue WHERE node = 0 AND account > $1 ORDER BY account, job LIMIT 1";
        self.read().await?.find(sql, &params![after]).await
    }

    /// `None` if it has been claimed or has ended meanwhile, or the lease is gone.
    pub async fn claim_job(&self, lease: &Lease, job: JobSeq) -> Result<Option<Claim>> {
        let mut tx = self.begin_global().await?;
        let sql = "UPDATE job_queue SET node = $2, claims = claims + 1 WHERE job = $1 AND node = 0 RETURNING claims";
        let number = tx.find(sql, &params![job, lease.node()]).await?;
        let Some(number) = number.filter(|_| tx.holds(lease)) else {
            return Ok(None);
        };
        tx.defer(
            "UPDATE jobs SET status = 'running' WHERE seq = $1",
            &params![job],
        )?;
        let row: JobRow = tx
            .one(&format!("{SELECT_JOB} WHERE j.seq = $1"), &params![job])
            .await?;
        let id = row.id();
        let account = row.account;
        // Spread over 256 folders, so that none grows too large to list.
        let file = format!("{:02x}/{id}-{number}", id.salt as u8);
        let remove_at = tx.now + UNOWNED_FILE_LIFETIME;
        tx.retain_file_until(&file, account, remove_at)?;
        tx.commit().await?;
        Ok(Some(Claim {
            id,
            account,
            number,
            file,
        }))
    }

    /// `None` once the job has ended.
    pub async fn job_input(&self, job: JobSeq) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT sealed FROM job_inputs WHERE job = $1";
        let sealed = self.read().await?.find(sql, &params![job]).await?;
        Ok(sealed.map(ByteBuf::into_vec))
    }

    /// Puts back what this node has claimed but is not `running`, as after a commit whose response was lost.
    pub async fn release_stray_jobs(&self, lease: &Lease, running: &[JobSeq]) -> Result<()> {
        let mut tx = self.begin_global().await?;
        tx.release_jobs(lease.node(), running).await?;
        tx.commit().await
    }

    /// Over all nodes.
    pub async fn job_counts(&self) -> Result<JobCounts> {
        let sql = "SELECT count(*) FILTER (WHERE node = 0) AS queued, count(*) FILTER (WHERE node <> 0) AS running
                   FROM job_queue";
        self.read().await?.one(sql, &[]).await
    }
}

impl Tx<'_> {
    pub(crate) async fn release_jobs(&mut self, node: NodeId, except: &[JobSeq]) -> Result<()> {
        let sql = "SELECT job FROM job_queue WHERE node = $1 AND node <> 0";
        for job in self.query::<JobSeq>(sql, &params![node]).await? {
            if !except.contains(&job) {
                self.defer(
                    "UPDATE job_queue SET node = 0 WHERE job = $1",
                    &params![job],
                )?;
                self.defer(
                    "UPDATE jobs SET status = 'queued' WHERE seq = $1",
                    &params![job],
                )?;
                self.notify(Topic::JobsWaiting);
            }
        }
        Ok(())
    }
}
