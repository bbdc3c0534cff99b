//! Render jobs.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use utoipa::{
    ToSchema,
    openapi::{ObjectBuilder, RefOr, Schema, Type},
};

use crate::{
    JobSeq, MalformedId, RENDER_CANCELLED, RENDER_FAILED, RENDER_SUCCEEDED, TemplateId, Time,
    id::parse_hex, string_enum,
};

string_enum! {
    pub enum JobOutput {
        Pdf = "pdf",
        Image = "image",
    }
}

string_enum! {
    pub enum JobStatus {
        Queued = "queued",
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

string_enum! {
    /// What has become of the credit that a job of a metered account takes.
    pub enum Credit {
        Reserved = "reserved",
        Settled = "settled",
        Released = "released",
        Unmetered = "none",
    }
}

string_enum! {
    pub enum ErrorCategory {
        InvalidInput = "invalid_input",
        UnsafeAsset = "unsafe_asset",
        ResourceLimit = "resource_limit",
        Timeout = "timeout",
        RendererFailure = "renderer_failure",
        InternalFailure = "internal_failure",
    }
}

string_enum! {
    pub enum RemovedReason {
        Expired = "expired",
        Deleted = "deleted",
    }
}

/// `pdf_` or `image_`, then its row's key and a random half, as in an event's id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct JobId {
    pub output: JobOutput,
    pub seq: JobSeq,
    pub salt: i64,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Job {
    pub id: JobId,
    pub status: JobStatus,
    pub created_at: Time,
    #[schema(required)]
    pub finished_at: Option<Time>,
    #[schema(required)]
    pub template: Option<JobTemplate>,
    pub credit: Credit,
    #[schema(required)]
    pub artifact: Option<Artifact>,
    #[schema(required)]
    pub error: Option<JobError>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub reference: Option<String>,
    /// With its extension, if the request gave one.
    #[serde(skip)]
    pub filename: Option<String>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct JobTemplate {
    pub id: TemplateId,
    pub version: i64,
    /// As it was when the job was made.
    #[serde(skip)]
    pub name: Option<String>,
}

/// The file that a job made.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Artifact {
    pub media_type: String,
    pub byte_size: i64,
    pub sha256: String,
    pub expires_at: Time,
    /// Null while the file can be downloaded.
    #[schema(required)]
    pub removed_reason: Option<RemovedReason>,
    /// Its name in the file storage.
    #[serde(skip)]
    pub file: String,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct JobError {
    pub category: ErrorCategory,
    pub code: String,
}

/// A metered account's renders in the current UTC month.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Credits {
    pub monthly: i64,
    /// Settled, or reserved by a live job.
    pub used: i64,
    pub remaining: i64,
    pub renews_at: Time,
}

impl JobId {
    /// The job that test events name. It does not exist.
    pub const SAMPLE: Self = Self {
        output: JobOutput::Pdf,
        seq: JobSeq(0),
        salt: 0,
    };

    /// Where the API serves it.
    pub fn path(self) -> String {
        format!("/v1/{}/{self}", self.output)
    }
}

impl JobStatus {
    /// The event that says a job has ended this way. `None` while it is live.
    pub fn event_type(self) -> Option<&'static str> {
        match self {
            Self::Queued | Self::Running => None,
            Self::Succeeded => Some(RENDER_SUCCEEDED),
            Self::Failed => Some(RENDER_FAILED),
            Self::Cancelled => Some(RENDER_CANCELLED),
        }
    }

    pub fn is_live(self) -> bool {
        self.event_type().is_none()
    }
}

impl Job {
    /// Its file, unless there never was one or it has been removed.
    pub fn retained_artifact(&self) -> Option<&Artifact> {
        self.artifact
            .as_ref()
            .filter(|artifact| artifact.removed_reason.is_none())
    }
}

/// The start of the UTC month that holds `time`, and of the next.
pub fn month_of(time: Time) -> std::ops::Range<Time> {
    let utc = jiff::tz::Offset::UTC;
    let first = utc.to_datetime(time.timestamp()).date().first_of_month();
    let start = |day: jiff::civil::Date| {
        Time(
            utc.to_timestamp(day.into())
                .map_or(i64::MAX, |at| at.as_microsecond()),
        )
    };
    start(first)..start(first.saturating_add(jiff::Span::new().months(1)))
}

impl fmt::Display for JobId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}_{:016x}{:016x}",
            self.output, self.seq.0, self.salt
        )
    }
}

impl FromStr for JobId {
    type Err = MalformedId;
    fn from_str(text: &str) -> Result<Self, MalformedId> {
        let (output, hex) = text.split_once('_').ok_or(MalformedId)?;
        let bits = parse_hex(hex, "")?;
        Ok(Self {
            output: output.parse().map_err(|_| MalformedId)?,
            seq: JobSeq((bits >> 64) as i64),
            salt: bits as i64,
        })
    }
}

impl Serialize for JobId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for JobId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(de::Error::custom)
    }
}

impl utoipa::PartialSchema for JobId {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new()
            .schema_type(Type::String)
            .pattern(Some("^(pdf|image)_[0-9a-f]{32}$"))
            .into()
    }
}

impl ToSchema for JobId {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_month_runs_from_midnight_to_midnight_in_utc() {
        let at = |text: &str| text.parse::<Time>().unwrap();
        let december = at("2027-12-01T00:00:00Z")..at("2028-01-01T00:00:00Z");
        assert_eq!(month_of(december.start), december);
        assert_eq!(month_of(at("2027-12-31T23:59:59.999Z")), december);
        assert_eq!(
            month_of(at("2028-02-29T12:00:00Z")).end,
            at("2028-03-01T00:00:00Z")
        );
    }
}
