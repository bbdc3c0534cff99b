//! Batches: one template, rendered once for each row of data.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{AccountSeq, BatchId, BatchSeq, JobOutput, TemplateId, Time, string_enum};

pub const MAX_BATCH_ROWS: usize = 10_000;
/// Of a request's body.
pub const MAX_BATCH_BYTES: usize = 32 << 20;
pub const BATCH_COMPLETED: &str = "batch.completed";

string_enum! {
    #[derive(Default)]
    pub enum BatchFormat {
        #[default]
        Pdf = "pdf",
        Png = "png",
        Jpeg = "jpeg",
        Webp = "webp",
    }
}

string_enum! {
    pub enum BatchState {
        Queued = "queued",
        Running = "running",
        /// Every row succeeded.
        Complete = "complete",
        /// Some rows succeeded.
        Partial = "partial",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

/// A batch without its rows.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct BatchSummary {
    #[serde(skip)]
    pub seq: BatchSeq,
    #[serde(skip)]
    pub account: AccountSeq,
    pub id: BatchId,
    pub template_id: TemplateId,
    pub version: i64,
    /// As it was when the batch was made.
    #[schema(required)]
    pub template_name: Option<String>,
    pub format: BatchFormat,
    pub state: BatchState,
    pub counts: RowCounts,
    pub created_at: Time,
    /// Null while any row is queued or running.
    #[schema(required)]
    pub finished_at: Option<Time>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
pub struct RowCounts {
    pub total: i64,
    pub succeeded: i64,
    pub failed: i64,
    pub cancelled: i64,
}

impl BatchFormat {
    pub fn output(self) -> JobOutput {
        match self {
            Self::Pdf => JobOutput::Pdf,
            _ => JobOutput::Image,
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Jpeg => "jpg",
            _ => self.as_str(),
        }
    }
}

impl RowCounts {
    pub fn ended(self) -> i64 {
        self.succeeded + self.failed + self.cancelled
    }

    /// `is_rendering` is whether a row is running now.
    pub fn state(self, is_rendering: bool) -> BatchState {
        match self {
            _ if self.ended() == 0 && !is_rendering => BatchState::Queued,
            _ if self.ended() < self.total => BatchState::Running,
            _ if self.succeeded == self.total => BatchState::Complete,
            Self { succeeded: 1.., .. } => BatchState::Partial,
            Self { failed: 1.., .. } => BatchState::Failed,
            _ => BatchState::Cancelled,
        }
    }
}

/// The `data` of a `batch.completed` event.
pub fn batch_event_data(public_url: &str, id: BatchId, counts: RowCounts) -> Bytes {
    let url = format!("{public_url}/v1/batches/{id}");
    let batch = json!({"id": id, "state": counts.state(false), "counts": counts, "url": url});
    json!({"batch": batch}).to_string().into()
}

/// Splits the `field` of an error's detail, such as `rows/3/client/name`, into the row's position and a JSON Pointer.
pub fn split_row_field(field: &str) -> Option<(usize, &str)> {
    let rest = field.strip_prefix("rows/")?;
    let (position, pointer) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    Some((position.parse().ok()?, pointer))
}
