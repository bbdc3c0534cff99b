//! A job's end, its credit, its event and the event's deliveries commit together.

use renderhook_model::{
    AccountId, AccountSeq, Artifact, Credit, Job, JobError, JobId, JobStatus, Time, job_event_data,
};
use serde::Deserialize;

use super::queue::Claim;
use crate::{
    cluster::{lease::Lease, notifications::Topic},
    db::params,
    error::Result,
    store::Store,
    tx::Tx,
    webhooks::append::NewEvent,
};

#[derive(Deserialize)]
struct EndedJob {
    credit: Credit,
    reference: Option<String>,
    account_id: Option<AccountId>,
}

pub enum JobOutcome {
    Succeeded(Artifact),
    Failed(JobError),
    Cancelled,
}

impl Store {
    /// Does nothing to a job that has ended or gone to another node, but to have the claim's file removed.
    /// So it can be repeated after a commit whose response was lost.
    pub async fn finish_job(
        &self,
        lease: &Lease,
        claim: &Claim,
        outcome: &JobOutcome,
        diagnostics: Option<&str>,
        public_url: &str,
    ) -> Result<()> {
        let mut tx = self.begin_global().await?;
        let sql = "DELETE FROM job_queue WHERE job = $1 AND node = $2 AND claims = $3";
        if tx.holds(lease)
            && tx
                .execute(sql, &params![claim.id.seq, lease.node(), claim.number])
                .await?
                == 1
        {
            tx.end_job(claim.account, claim.id, outcome, diagnostics, public_url)
                .await?;
        }
        let sql = "SELECT expires_at FROM jobs WHERE seq = $1 AND file = $2 AND deleted = 0";
        let owned_until = tx.find(sql, &params![claim.id.seq, &claim.file]).await?;
        tx.retain_file_until(&claim.file, claim.account, owned_until.unwrap_or(Time(0)))?;
        tx.commit().await
    }

    /// Ends it if it is live, and returns it as it then is.
    pub async fn cancel_job(
        &self,
        account: AccountSeq,
        id: JobId,
        public_url: &str,
    ) -> Result<Option<Job>> {
        if self.job(account, id).await?.is_none() {
            return Ok(None);
        }
        let mut tx = self.begin(account).await?;
        let sql = "DELETE FROM job_queue WHERE job = $1";
        if tx.execute(sql, &params![id.seq]).await? == 1 {
            tx.end_job(account, id, &JobOutcome::Cancelled, None, public_url)
                .await?;
        }
        tx.commit().await?;
        self.job(account, id).await
    }
}

impl Tx<'_> {
    async fn end_job(
        &mut self,
        account: AccountSeq,
        id: JobId,
        outcome: &JobOutcome,
        diagnostics: Option<&str>,
        public_url: &str,
    ) -> Result<()> {
        let (status, credit, artifact, error) = match outcome {
            JobOutcome::Succeeded(artifact) => {
                (JobStatus::Succeeded, Credit::Settled, Some(artifact), None)
            }
            JobOutcome::Failed(error) => (JobStatus::Failed, Credit::Released, None, Some(error)),
            JobOutcome::Cancelled => (JobStatus::Cancelled, Credit::Released, None, None),
        };
        let sql = "UPDATE jobs SET status = $2, credit = CASE credit WHEN 'reserved' THEN $3 ELSE credit END,
                       finished_at = $4, diagnostics = $5, error_category = $6, error_code = $7,
                       file = $8, media_type = $9, byte_size = $10, sha256 = $11, expires_at = $12
                   WHERE seq = $1 RETURNING credit, reference, (SELECT id FROM accounts WHERE seq = jobs.account AND status <> 'erased') AS account_id";
        #[rustfmt::skip]
        let values = params![
            id.seq, status.as_str(), credit.as_str(), self.now.max(Time(id.seq.0)), diagnostics,
            error.map(|e| e.category.as_str()), error.map(|e| &e.code),
            artifact.map(|a| &a.file), artifact.map(|a| &a.media_type), artifact.map(|a| a.byte_size),
            artifact.map(|a| &a.sha256), artifact.map(|a| a.expires_at),
        ];
        let ended = self.find(sql, &values).await?;
        self.defer("DELETE FROM job_inputs WHERE job = $1", &params![id.seq])?;
        self.notify(Topic::JobEnded(id.seq));
        // Without an account, which has just been erased, there is nobody to charge or to notify.
        let Some((
            EndedJob {
                credit,
                reference,
                account_id: Some(account_id),
            },
            kind,
        )) = ended.zip(status.event_type())
        else {
            return Ok(());
        };
        if credit == Credit::Released {
            self.add_credit_use(account, Time(id.seq.0), -1).await?;
        }
        let data = job_event_data(public_url, id, status, reference.as_deref());
        self.append_events(&[NewEvent {
            account: account_id,
            kind: kind.into(),
            data,
            idempotency_key: None,
            reference,
        }])
        .await?;
        Ok(())
    }
}
