//! Who renders what. A dead node's jobs go back to the queue when it is evicted.

use std::time::Duration;

use renderhook_model::{AccountId, AccountSeq, JobId, JobOutput, JobSeq, Seq};
use serde::Deserialize;

use super::{
    claim::Claim,
    ending::{FinishedJob, JobEnd},
};
use crate::{
    cluster::{lease::Lease, notifications::Topic},
    db::params,
    error::Result,
    store::Store,
};

/// After this, a file that no job has come to own is removed.
const UNOWNED_FILE_LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// The first `$3` accounts after `$1` and up to `$2` that have jobs waiting, with at most `$3` of those counted.
/// It steps from one account to the next in the index, so a long queue costs nothing.
const WAITING_ACCOUNTS: &str = "WITH RECURSIVE waiting (account, step) AS (
        SELECT $1, 0 UNION ALL
        SELECT (SELECT min(q.account) FROM job_queue q WHERE q.node IS NULL AND q.account > w.account), step + 1
        FROM waiting w WHERE account < $2 AND step < $3)
    SELECT account, (SELECT count(*) FROM (SELECT 1 FROM job_queue q WHERE q.node IS NULL AND q.account = w.account
                                           ORDER BY q.rank LIMIT $3) AS some_jobs) AS jobs
    FROM waiting w WHERE step > 0 AND account <= $2 ORDER BY step";

/// Takes the next job of account `$1` for node `$2`, unless that node has been evicted.
const CLAIM: &str = "UPDATE job_queue SET node = $2, claims = claims + 1, claim_file = $3
    WHERE job = (SELECT job FROM job_queue WHERE account = $1 AND node IS NULL ORDER BY rank, job LIMIT 1
                 /* postgres: FOR NO KEY UPDATE SKIP LOCKED */)
    AND EXISTS (SELECT 1 FROM nodes WHERE id = $2)
    RETURNING job, claims, traceparent, (SELECT id FROM accounts WHERE seq = $1) AS account_id,
        (SELECT salt FROM jobs WHERE seq = job_queue.job) AS salt,
        (SELECT output FROM jobs WHERE seq = job_queue.job) AS output,
        (SELECT sealed FROM job_inputs i WHERE i.job = job_queue.job) AS sealed_input";

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct WaitingAccount {
    pub account: AccountSeq,
    pub jobs: usize,
}

pub struct ClaimedJob {
    pub claim: Claim,
    pub sealed_input: Option<Vec<u8>>,
    pub traceparent: Option<String>,
}

#[derive(Debug, Default, Clone, Copy, Deserialize)]
pub struct JobCounts {
    pub queued: i64,
    pub running: i64,
}

#[derive(Deserialize)]
struct ClaimRow {
    job: JobSeq,
    salt: i64,
    output: JobOutput,
    claims: i64,
    account_id: AccountId,
    traceparent: Option<String>,
    #[serde(with = "serde_bytes")]
    sealed_input: Option<Vec<u8>>,
}

impl Store {
    /// Up to `limit` accounts that have jobs waiting, in a circle that starts after `last`. Counts stop at `limit` too.
    pub async fn waiting_accounts(
        &self,
        last: AccountSeq,
        limit: usize,
    ) -> Result<Vec<WaitingAccount>> {
        let mut conn = self.read().await?;
        let earlier = conn.defer_query(
            WAITING_ACCOUNTS,
            &params![AccountSeq::MIN, last, limit as i64],
        )?;
        let later = params![last, AccountSeq::MAX, limit as i64];
        let mut accounts = conn.query(WAITING_ACCOUNTS, &later).await?;
        accounts.append(&mut conn.receive(earlier).await?);
        accounts.truncate(limit);
        Ok(accounts)
    }

    /// Claims the next job of each of `accounts`, which may repeat, in one round trip.
    /// It returns fewer if other nodes were quicker, or if the lease is gone.
    pub async fn claim_jobs(
        &self,
        lease: &Lease,
        accounts: &[AccountSeq],
    ) -> Result<Vec<ClaimedJob>> {
        let node = lease.node();
        let mut tx = self.begin_unlocked().await?;
        let remove_at = tx.now + UNOWNED_FILE_LIFETIME;
        let mut files = Vec::new();
        let mut pending = Vec::new();
        for account in accounts {
            // Spread over 256 folders, so that none grows too large to list.
            let file = format!(
                "{:02x}/{:032x}",
                rand::random::<u8>(),
                rand::random::<u128>()
            );
            pending.push(tx.defer_query::<ClaimRow>(CLAIM, &params![*account, node, &file])?);
            let sql = "INSERT INTO files (name, account, remove_at)
                       SELECT claim_file, account, $3 FROM job_queue WHERE node = $1 AND claim_file = $2";
            tx.defer(sql, &params![node, &file, remove_at])?;
            files.push(file);
        }
        let results = tx.commit_and_receive(pending).await?;
        let mut claimed = Vec::new();
        for ((&account, file), mut rows) in accounts.iter().zip(files).zip(results) {
            claimed.extend(rows.pop().map(|row| ClaimedJob {
                claim: Claim {
                    id: JobId {
                        output: row.output,
                        seq: row.job,
                        salt: row.salt,
                    },
                    account,
                    account_id: row.account_id,
                    node,
                    number: row.claims,
                    file,
                },
                sealed_input: row.sealed_input,
                traceparent: row.traceparent,
            }));
        }
        Ok(claimed)
    }

    /// Does nothing to a job that has ended or gone to another node, but to have the claim's file removed.
    /// So it can be repeated after a commit whose response was lost.
    pub async fn finish_job(&self, claim: Claim, end: JobEnd) -> Result<()> {
        self.writer().finish_job(FinishedJob { claim, end }).await
    }

    /// Puts back what this node has claimed but is not `running`, as after a commit whose response was lost.
    pub async fn release_stray_jobs(&self, lease: &Lease, running: &[JobSeq]) -> Result<()> {
        let mut tx = self.begin_unlocked().await?;
        let sql = "SELECT job FROM job_queue WHERE node = $1";
        for job in tx.query::<JobSeq>(sql, &params![lease.node()]).await? {
            if !running.contains(&job) {
                let sql = "UPDATE job_queue SET node = NULL WHERE job = $1 AND node = $2";
                tx.defer(sql, &params![job, lease.node()])?;
                tx.notify(Topic::JobsWaiting);
            }
        }
        tx.commit().await
    }

    /// Over all nodes.
    pub async fn job_counts(&self) -> Result<JobCounts> {
        let sql = "SELECT count(*) - count(node) AS queued, count(node) AS running FROM job_queue";
        self.read().await?.one(sql, &[]).await
    }
}
