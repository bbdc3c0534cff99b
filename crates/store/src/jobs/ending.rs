//! A job's end, its credit, its event and the event's deliveries commit together.

use renderhook_model::{
    Artifact, Credit, Job, JobError, JobId, JobStatus, Seq, Time, job_event_data,
};

use super::{Claim, find_job};
use crate::{Lease, NewEvent, Result, Store, Topic, db::params, tx::Tx};

pub enum Outcome {
    Succeeded(Artifact),
    Failed(JobError),
    Cancelled,
}

impl Store {
    /// Does nothing to a job that has ended or gone to another node, but to have the claim's file removed.
    /// So it can be repeated after a commit whose answer was lost.
    pub async fn finish_job(
        &self,
        lease: &Lease,
        claim: &Claim,
        outcome: &Outcome,
        diagnostics: Option<&str>,
        public_url: &str,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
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
        let owned_until = tx.value(sql, &params![claim.id.seq, &claim.file]).await?;
        tx.keep_file_until(&claim.file, claim.account, owned_until.unwrap_or(Time(0)))
            .await?;
        tx.commit().await
    }

    /// Ends it if it is live, and returns it as it then is.
    pub async fn cancel_job(
        &self,
        account: Seq,
        id: JobId,
        public_url: &str,
    ) -> Result<Option<Job>> {
        let mut tx = self.begin().await?;
        let now = tx.now;
        let job = find_job(&mut tx, account, id, now).await?;
        if job.is_none()
            || tx
                .execute("DELETE FROM job_queue WHERE job = $1", &params![id.seq])
                .await?
                == 0
        {
            return Ok(job);
        }
        tx.end_job(account, id, &Outcome::Cancelled, None, public_url)
            .await?;
        let job = find_job(&mut tx, account, id, now).await?;
        tx.commit().await?;
        Ok(job)
    }
}

impl Tx<'_> {
    async fn end_job(
        &mut self,
        account: Seq,
        id: JobId,
        outcome: &Outcome,
        diagnostics: Option<&str>,
        public_url: &str,
    ) -> Result<()> {
        let (status, credit, artifact, error) = match outcome {
            Outcome::Succeeded(artifact) => {
                (JobStatus::Succeeded, Credit::Settled, Some(artifact), None)
            }
            Outcome::Failed(error) => (JobStatus::Failed, Credit::Released, None, Some(error)),
            Outcome::Cancelled => (JobStatus::Cancelled, Credit::Released, None, None),
        };
        let sql = "UPDATE jobs SET status = $2, credit = CASE credit WHEN 'reserved' THEN $3 ELSE credit END,
                       finished_at = $4, diagnostics = $5, error_category = $6, error_code = $7,
                       file = $8, media_type = $9, byte_size = $10, sha256 = $11, expires_at = $12
                   WHERE seq = $1 RETURNING credit, reference, (SELECT id FROM accounts WHERE seq = jobs.account)";
        #[rustfmt::skip]
        let values = params![
            id.seq, status.as_str(), credit.as_str(), self.now.max(Time(id.seq)), diagnostics,
            error.map(|e| e.category.as_str()), error.map(|e| &e.code),
            artifact.map(|a| &a.file), artifact.map(|a| &a.media_type), artifact.map(|a| a.byte_size),
            artifact.map(|a| &a.sha256), artifact.map(|a| a.expires_at),
        ];
        let ended = self
            .find(sql, &values, |row| {
                Ok((
                    row.parse::<Credit>()?,
                    row.take::<Option<String>>()?,
                    row.parse_optional()?,
                ))
            })
            .await?;
        self.execute("DELETE FROM job_inputs WHERE job = $1", &params![id.seq])
            .await?;
        self.announce(Topic::JobEnded(id.seq));
        // Without an account, which has just been erased, there is nobody to charge or to tell.
        let (Some((credit, reference, Some(account_id))), Some(kind)) =
            (ended, status.event_type())
        else {
            return Ok(());
        };
        if credit == Credit::Released {
            self.release_credit(account, id.seq).await?;
        }
        let data = job_event_data(public_url, id, status, reference.as_deref());
        self.append_events(&[NewEvent {
            account: account_id,
            kind: kind.into(),
            data,
            idempotency_key: None,
        }])
        .await?;
        Ok(())
    }
}
