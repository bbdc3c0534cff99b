//! Destinations, in the shapes that the protocol fixes.

use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use crate::{Seq, Time, WebhookId, words};

pub const MAX_WEBHOOKS: i64 = 10;
pub const FAILURES_THAT_DISABLE: i64 = 50;
pub const ROTATION_OVERLAP: Duration = Duration::from_secs(24 * 3600);
pub const TEST_INTERVAL: Duration = Duration::from_secs(60);

words! {
    pub enum WebhookStatus {
        Enabled = "enabled",
        Disabled = "disabled",
    }
}

words! {
    pub enum DisabledReason {
        OwnerRequest = "owner_request",
        DeliveryFailure = "delivery_failure",
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Webhook {
    #[serde(skip)]
    pub seq: Seq,
    /// Until when it is left alone after failing again and again.
    #[serde(skip)]
    pub paused_until: Option<Time>,
    pub id: WebhookId,
    pub url: String,
    /// Sorted and distinct.
    pub events: Vec<String>,
    pub status: WebhookStatus,
    #[schema(required)]
    pub disabled_reason: Option<DisabledReason>,
    /// The start of the signing secret.
    pub display_prefix: String,
    /// The latest attempt, tests included.
    #[schema(required)]
    pub last_delivery_at: Option<Time>,
    /// Failed attempts in a row, tests apart. Fifty disable the destination.
    pub failure_count: i64,
    pub created_at: Time,
    /// Until then, deliveries are signed with the previous secret too.
    #[schema(required)]
    pub previous_secret_expires_at: Option<Time>,
}

/// Destinations are spread over this many shards, and a node leases whole shards.
pub const SHARD_COUNT: u32 = u64::BITS;

/// The destination's bit in a set of shards.
pub fn shard_bit(webhook: Seq) -> u64 {
    1 << webhook.rem_euclid(SHARD_COUNT.into())
}
