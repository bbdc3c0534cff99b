//! How a job is read.

use renderhook_model::{
    AccountSeq, Artifact, Credit, ErrorCategory, Job, JobError, JobId, JobOutput, JobSeq,
    JobStatus, JobTemplate, RemovedReason, TemplateId, Time,
};
use serde::Deserialize;

/// The columns of a [`JobRow`]. The table is called `j`.
pub(crate) const JOB_COLUMNS: &str = "j.seq, j.salt, j.output, j.account, j.credit, j.created_at, j.finished_at,
    CASE WHEN j.status = 'queued' AND (SELECT node FROM job_queue WHERE job = j.seq) IS NOT NULL THEN 'running'
         ELSE j.status END AS status,
    j.reference, j.filename, j.template_id, j.template_version, j.template_name, j.request_hash,
    j.error_category, j.error_code, j.file, j.media_type, j.byte_size, j.sha256, j.expires_at, j.deleted";

#[derive(Clone, Deserialize)]
pub(crate) struct JobRow {
    pub(crate) seq: JobSeq,
    pub(super) salt: i64,
    pub(super) output: JobOutput,
    pub(super) account: AccountSeq,
    pub(super) status: JobStatus,
    pub(super) credit: Credit,
    pub(super) created_at: Time,
    pub(super) finished_at: Option<Time>,
    pub(super) reference: Option<String>,
    pub(super) filename: Option<String>,
    pub(super) template_id: Option<TemplateId>,
    pub(super) template_version: Option<i64>,
    pub(super) template_name: Option<String>,
    #[serde(with = "serde_bytes")]
    pub(super) request_hash: Option<Vec<u8>>,
    pub(super) error_category: Option<ErrorCategory>,
    pub(super) error_code: Option<String>,
    artifact: ArtifactColumns,
}

/// Set together, when the job succeeds.
#[derive(Clone, Deserialize)]
struct ArtifactColumns {
    file: Option<String>,
    media_type: Option<String>,
    byte_size: Option<i64>,
    sha256: Option<String>,
    expires_at: Option<Time>,
    deleted: bool,
}

impl JobRow {
    pub(super) fn id(&self) -> JobId {
        JobId {
            output: self.output,
            seq: self.seq,
            salt: self.salt,
        }
    }

    /// With the hash of the request that created it.
    pub(super) fn into_job_and_hash(mut self, now: Time) -> (Job, Vec<u8>) {
        let hash = self.request_hash.take().unwrap_or_default();
        (self.into_job(now), hash)
    }

    pub(crate) fn into_job(self, now: Time) -> Job {
        let id = self.id();
        let template = self.template_id.zip(self.template_version);
        let name = self.template_name;
        let error = self.error_category.zip(self.error_code);
        Job {
            id,
            created_at: self.created_at,
            status: self.status,
            credit: self.credit,
            finished_at: self.finished_at,
            reference: self.reference,
            filename: self.filename,
            template: template.map(|(id, version)| JobTemplate { id, version, name }),
            error: error.map(|(category, code)| JobError { category, code }),
            artifact: self.artifact.into_artifact(now),
        }
    }
}

impl ArtifactColumns {
    fn into_artifact(self, now: Time) -> Option<Artifact> {
        let expires_at = self.expires_at?;
        let expired = (expires_at <= now).then_some(RemovedReason::Expired);
        Some(Artifact {
            media_type: self.media_type?,
            byte_size: self.byte_size?,
            sha256: self.sha256?,
            expires_at,
            removed_reason: self.deleted.then_some(RemovedReason::Deleted).or(expired),
            file: self.file?,
        })
    }
}
