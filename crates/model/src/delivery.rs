//! An event on its way to one destination, and the attempts made.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    AttemptId, AttemptSeq, EventId, Time, TraceParent, WebhookId, WebhookSeq, string_enum,
};

pub const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);
pub const MAX_RESPONSE_BYTES: usize = 16 * 1024;

/// Everything that the next attempt needs.
#[derive(Debug, Clone)]
pub struct Delivery {
    pub event: EventId,
    pub kind: Arc<str>,
    /// When the event was created.
    pub created_at: Time,
    pub body: Bytes,
    /// Attempts made since it was created, replayed or recovered.
    pub retry_count: i64,
    pub trace: Option<TraceParent>,
}

/// How one attempt went.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    pub status_code: Option<i64>,
    /// Why it failed; `None` on success.
    pub reason: Option<&'static str>,
    pub duration: Duration,
    /// Which of the webhook's URLs it went to.
    pub url_version: i64,
    /// The start of a failure's response body, if the webhook keeps them.
    pub response: Option<String>,
}

/// A logged attempt.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Attempt {
    #[serde(skip)]
    pub seq: AttemptSeq,
    #[serde(skip)]
    pub webhook: WebhookSeq,
    pub id: AttemptId,
    /// Null for a test, and once the event has expired or been erased.
    #[serde(rename = "event_id")]
    #[schema(required)]
    pub event: Option<EventId>,
    /// The event's type.
    #[serde(rename = "type")]
    #[schema(example = "invoice.paid")]
    pub kind: String,
    pub is_test: bool,
    /// Where it was sent, even if the destination's URL has changed since.
    #[schema(example = "https://example.com/hooks")]
    pub url: String,
    pub created_at: Time,
    /// Null if no response came.
    #[schema(required)]
    pub status_code: Option<i64>,
    /// Why it failed: `http_status`, `redirect`, `timeout`, `response_too_large`, `connect`, `tls` or an egress code.
    #[schema(required)]
    pub reason: Option<String>,
    pub duration_ms: i64,
    /// How many attempts came before it, since the event was last queued.
    pub retry_count: i64,
    /// The first 2 KiB of a failure's response body, if the destination keeps responses.
    #[schema(required, example = "Unknown customer")]
    pub response: Option<String>,
}

string_enum! {
    pub enum AttemptOutcome {
        Succeeded = "succeeded",
        Failed = "failed",
    }
}

string_enum! {
    pub enum DeliveryState {
        /// Queued, in flight, or between attempts.
        Pending = "pending",
        /// Waiting for the destination to be enabled or the account to be active.
        Held = "held",
        Delivered = "delivered",
        /// Out of attempts, until it is replayed; or its destination was deleted before it arrived.
        Failed = "failed",
    }
}

/// What became of one event at one destination.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct EventDelivery {
    pub webhook_id: WebhookId,
    /// Whether the destination has been deleted since.
    pub webhook_deleted: bool,
    /// Where it arrived, or else where the next attempt would go.
    pub url: String,
    pub state: DeliveryState,
    #[schema(required)]
    pub next_attempt_at: Option<Time>,
    /// Oldest first.
    pub attempts: Vec<Attempt>,
}
