//! A job's end, its credit, its event and the event's deliveries commit together.

use renderhook_model::{
    AccountId, Artifact, BatchSeq, Credit, JobError, JobSeq, JobStatus, RequestContext,
    TraceParent, job_event_data,
};
use serde::Deserialize;

use super::{
    claim::Claim,
    row::{JOB_COLUMNS, JobRow},
};
use crate::{
    cluster::notifications::Topic,
    db::{Pending, params},
    error::Result,
    tx::Tx,
    webhooks::append::NewEvent,
};

#[derive(Clone)]
pub enum JobOutcome {
    Succeeded(Artifact),
    Failed(JobError),
    Cancelled,
}

#[derive(Clone)]
pub struct JobEnd {
    pub outcome: JobOutcome,
    /// JSON.
    pub diagnostics: Option<String>,
    /// What its events continue.
    pub trace: Option<TraceParent>,
    /// For the job's URL in its event.
    pub public_url: String,
    /// Published after the job's own event.
    pub event: Option<TeamEvent>,
}

impl JobEnd {
    /// For a job that the current request cancels.
    pub(crate) fn cancelled(public_url: &str) -> Self {
        Self {
            outcome: JobOutcome::Cancelled,
            diagnostics: None,
            trace: RequestContext::trace(),
            public_url: public_url.into(),
            event: None,
        }
    }
}

/// An event that was asked for with a job.
#[derive(Clone)]
pub struct TeamEvent {
    pub kind: String,
    /// A JSON object.
    pub data: String,
}

pub(crate) struct FinishedJob {
    pub(crate) claim: Claim,
    pub(crate) end: JobEnd,
}

/// A job that this transaction has taken out of the queue, and so is to end.
#[derive(Deserialize)]
pub(crate) struct DequeuedJob {
    pub(crate) job: JobRow,
    pub(crate) account_id: AccountId,
    pub(crate) batch: Option<BatchSeq>,
}

pub(crate) struct FinishReads {
    dequeued: Pending<JobSeq>,
    jobs: Pending<DequeuedJob>,
}

impl Tx<'_> {
    /// Defers a read of what [`Tx::end_jobs`] needs to know.
    pub(crate) fn read_jobs_to_end(&mut self, jobs: &[JobSeq]) -> Result<Pending<DequeuedJob>> {
        let keys: Vec<_> = jobs.iter().map(|job| params![*job]).collect();
        let sql = format!(
            "SELECT {JOB_COLUMNS}, (SELECT id FROM accounts WHERE seq = j.account) AS account_id,
                 (SELECT batch FROM batch_rows WHERE job = j.seq) AS batch
             FROM jobs j WHERE j.seq IN {{rows}}"
        );
        self.defer_query_rows(&sql, &keys)
    }

    /// Takes the jobs out of the queue, apart from those that have ended or gone to another node: that is the fence.
    pub(crate) fn read_for_finishing(&mut self, finished: &[&FinishedJob]) -> Result<FinishReads> {
        let claims = || finished.iter().map(|job| &job.claim);
        self.routes
            .request(&mut self.conn, claims().map(|claim| claim.account_id))?;
        let keys: Vec<_> = claims()
            .map(|claim| params![claim.id.seq, claim.node, claim.number])
            .collect();
        let sql = "DELETE FROM job_queue WHERE (job, node + 0, claims) IN {rows} RETURNING job";
        let jobs: Vec<_> = claims().map(|claim| claim.id.seq).collect();
        Ok(FinishReads {
            dequeued: self.defer_query_rows(sql, &keys)?,
            jobs: self.read_jobs_to_end(&jobs)?,
        })
    }

    pub(crate) async fn finish_jobs(
        &mut self,
        finished: &[&FinishedJob],
        reads: FinishReads,
    ) -> Result<()> {
        let dequeued = self.receive(reads.dequeued).await?;
        let mut ends = Vec::new();
        for row in self.receive(reads.jobs).await? {
            let seq = row.job.seq;
            // A node that has lost its lease and joined again may finish two claims of one job. The later one counts.
            let claims = finished.iter().filter(|job| job.claim.id.seq == seq);
            let latest = claims.max_by_key(|job| job.claim.number);
            ends.extend(
                latest
                    .filter(|_| dequeued.contains(&seq))
                    .map(|job| (row, &job.end)),
            );
        }
        self.end_jobs(&ends).await?;

        // A file that its job did not come to own is due for removal at once.
        let files: Vec<_> = finished
            .iter()
            .map(|job| params![&job.claim.file, job.claim.id.seq])
            .collect();
        let sql = "INSERT INTO files (name, account, remove_at)
                   SELECT r.column1, j.account, coalesce(j.expires_at, 0) FROM ({rows}) AS r
                   LEFT JOIN jobs j ON j.seq = r.column2 AND j.file = r.column1 AND j.deleted = 0 WHERE true
                   ON CONFLICT (name) DO UPDATE SET remove_at = excluded.remove_at";
        self.defer_rows(sql, &files)
    }

    /// Every job ends here.
    pub(crate) async fn end_jobs(&mut self, ends: &[(DequeuedJob, &JobEnd)]) -> Result<()> {
        let mut rows = Vec::new();
        let mut released = Vec::new();
        let mut events = Vec::new();
        for (
            DequeuedJob {
                job, account_id, ..
            },
            end,
        ) in ends
        {
            let (status, artifact, error) = match &end.outcome {
                JobOutcome::Succeeded(artifact) => (JobStatus::Succeeded, Some(artifact), None),
                JobOutcome::Failed(error) => (JobStatus::Failed, None, Some(error)),
                JobOutcome::Cancelled => (JobStatus::Cancelled, None, None),
            };
            let credit = match (job.credit, status) {
                (Credit::Reserved, JobStatus::Succeeded) => Credit::Settled,
                (Credit::Reserved, _) => {
                    released.push((job.account, job.created_at));
                    Credit::Released
                }
                (credit, _) => credit,
            };
            #[rustfmt::skip]
            rows.push(params![
                job.seq, status.as_str(), credit.as_str(), self.now, end.diagnostics.as_ref(),
                error.map(|e| e.category.as_str()), error.map(|e| &e.code),
                artifact.map(|a| &a.file), artifact.map(|a| &a.media_type), artifact.map(|a| a.byte_size),
                artifact.map(|a| &a.sha256), artifact.map(|a| a.expires_at),
            ]);
            self.notify(Topic::JobEnded(job.seq));
            events.extend(status.event_type().map(|kind| NewEvent {
                account: *account_id,
                kind: kind.into(),
                data: job_event_data(&end.public_url, job.id(), status, job.reference.as_deref()),
                idempotency_key: None,
                trace: end.trace.clone(),
                reference: job.reference.clone(),
            }));
            events.extend(end.event.as_ref().map(|event| NewEvent {
                account: *account_id,
                kind: event.kind.as_str().into(),
                data: event.data.clone().into(),
                trace: end.trace.clone(),
                idempotency_key: None,
                reference: job.reference.clone(),
            }));
        }
        let sql = "UPDATE jobs SET status = r.column2, credit = r.column3, finished_at = r.column4, diagnostics = r.column5,
                       error_category = r.column6, error_code = r.column7, file = r.column8, media_type = r.column9,
                       byte_size = r.column10, sha256 = r.column11, expires_at = r.column12
                   FROM ({rows}) AS r WHERE seq = r.column1";
        self.defer_rows(sql, &rows)?;
        self.release_credits(&released)?;
        events.extend(self.count_batch_rows(ends).await?);
        self.append_events(&Vec::from_iter(&events)).await.map(drop)
    }
}
