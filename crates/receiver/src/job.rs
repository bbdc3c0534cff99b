//! The parts of a job that collecting its file needs. Other fields are ignored.

use renderhook_model::JobId;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Job {
    pub id: JobId,
    status: String,
    error: Option<Failure>,
    pub(crate) reference: Option<String>,
    pub(crate) artifact: Option<Artifact>,
    pub(crate) download: Option<Link>,
}

#[derive(Deserialize)]
struct Failure {
    category: String,
    code: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Artifact {
    media_type: String,
    pub byte_size: u64,
    pub sha256: String,
    pub removed_reason: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Link {
    pub url: String,
}

impl Job {
    pub fn is_live(&self) -> bool {
        matches!(self.status.as_str(), "queued" | "running")
    }

    /// Whether its file can be downloaded.
    pub fn has_file(&self) -> bool {
        self.download.is_some()
    }

    /// Of the file that it made, even if that has since been removed.
    pub fn sha256(&self) -> Option<&str> {
        Some(&self.artifact.as_ref()?.sha256)
    }

    /// Why a job that has ended made no file. None when it succeeded.
    pub fn failure(&self) -> Option<String> {
        match (self.status.as_str(), &self.error) {
            ("succeeded", _) => None,
            (
                "failed",
                Some(Failure {
                    category,
                    code: Some(code),
                }),
            ) => Some(format!("the job failed: {category} ({code})")),
            ("failed", Some(Failure { category, .. })) => {
                Some(format!("the job failed: {category}"))
            }
            ("cancelled", _) => Some("the job was cancelled".to_owned()),
            (status, _) => Some(format!("the job's status is {status}")),
        }
    }

    pub(crate) fn extension(&self) -> &'static str {
        match self
            .artifact
            .as_ref()
            .map(|artifact| artifact.media_type.as_str())
        {
            Some("application/pdf") => "pdf",
            Some("image/png") => "png",
            Some("image/jpeg") => "jpg",
            Some("image/webp") => "webp",
            _ => "bin",
        }
    }
}
