//! The parts of a job that collecting its file needs. Other fields are ignored.

use serde::Deserialize;

/// `pdf_` or `image_` and 32 lowercase hex digits, and so safe in a route and as a file name.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct JobId(String);

impl TryFrom<String> for JobId {
    type Error = &'static str;

    fn try_from(id: String) -> Result<JobId, Self::Error> {
        let digits = id.strip_prefix("pdf_").or_else(|| id.strip_prefix("image_")).unwrap_or_default();
        let is_hex = digits.len() == 32 && digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        if is_hex { Ok(JobId(id)) } else { Err("not a job id") }
    }
}

impl JobId {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The job's path below `/v1`.
    pub fn route(&self) -> [&str; 2] {
        [if self.0.starts_with("pdf_") { "pdf" } else { "image" }, &self.0]
    }

    /// Test events name the all-zero job.
    pub(crate) fn is_sample(&self) -> bool {
        self.0.bytes().rev().take(32).all(|digit| digit == b'0')
    }
}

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

    /// Why a job that has ended made no file. None when it succeeded.
    pub fn failure(&self) -> Option<String> {
        match (self.status.as_str(), &self.error) {
            ("succeeded", _) => None,
            ("failed", Some(Failure { category, code: Some(code) })) => {
                Some(format!("the job failed: {category} ({code})"))
            }
            ("failed", Some(Failure { category, .. })) => Some(format!("the job failed: {category}")),
            ("cancelled", _) => Some("the job was cancelled".to_owned()),
            (status, _) => Some(format!("the job's status is {status}")),
        }
    }

    pub(crate) fn extension(&self) -> &'static str {
        match self.artifact.as_ref().map(|artifact| artifact.media_type.as_str()) {
            Some("application/pdf") => "pdf",
            Some("image/png") => "png",
            Some("image/jpeg") => "jpg",
            Some("image/webp") => "webp",
            _ => "bin",
        }
    }
}
