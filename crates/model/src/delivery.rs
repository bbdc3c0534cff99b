//! An event on its way to one destination, and the attempts made.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{AttemptId, AttemptSeq, EventId, Time, WebhookId, WebhookSeq, string_enum};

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
}

/// How one attempt went.
#[derive(Debug, Clone, Copy)]
pub struct Outcome {
    pub status_code: Option<i64>,
    /// Why it failed; `None` on success.
    pub reason: Option<&'static str>,
    pub duration: Duration,
}

/// A logged attempt.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Attempt {
    #[serde(skip)]
    pub seq: AttemptSeq,
    #[serde(skip)]
    pub webhook: WebhookSeq,
    /// `None` for a test, and once the event has expired.
    #[serde(skip)]
    pub event: Option<EventId>,
    #[serde(skip)]
    pub kind: String,
    #[serde(skip)]
    pub is_test: bool,
    pub id: AttemptId,
    pub created_at: Time,
    #[schema(required)]
    pub status_code: Option<i64>,
    /// Why it failed: `http_status`, `redirect`, `timeout`, `response_too_large`, `connect`, `tls` or an egress code.
    #[schema(required)]
    pub reason: Option<String>,
    pub duration_ms: i64,
    pub retry_count: i64,
}

string_enum! {
    pub enum DeliveryState {
        /// Queued, in flight, or between attempts.
        Pending = "pending",
        /// Waiting for the destination to be enabled or the account to be active.
        Held = "held",
        Delivered = "delivered",
        /// Out of attempts, until it is replayed.
        Failed = "failed",
    }
}

/// What became of one event at one destination.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct EventDelivery {
    pub webhook_id: WebhookId,
    pub url: String,
    pub state: DeliveryState,
    #[schema(required)]
    pub next_attempt_at: Option<Time>,
    /// Oldest first.
    pub attempts: Vec<Attempt>,
}
