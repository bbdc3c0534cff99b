//! Webhooks, which the docs call destinations, in the shapes that the protocol fixes.

use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use crate::{AccountSeq, Time, WebhookId, WebhookSeq, WebhookSettings, string_enum};

pub const MAX_WEBHOOKS: i64 = 10;
pub const FAILURES_THAT_DISABLE: i64 = 50;
pub const ROTATION_OVERLAP: Duration = Duration::from_secs(24 * 3600);
pub const TEST_INTERVAL: Duration = Duration::from_secs(60);

string_enum! {
    pub enum WebhookStatus {
        Enabled = "enabled",
        Disabled = "disabled",
    }
}

string_enum! {
    pub enum DisabledReason {
        OwnerRequest = "owner_request",
        DeliveryFailure = "delivery_failure",
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Webhook {
    #[serde(skip)]
    pub seq: WebhookSeq,
    #[serde(skip)]
    pub account: AccountSeq,
    /// Until when its deliveries are paused after repeated failures.
    #[serde(skip)]
    pub paused_until: Option<Time>,
    #[serde(skip)]
    pub settings: WebhookSettings,
    pub id: WebhookId,
    pub url: String,
    /// Types, and wildcards such as `invoice.*` and `*`. Sorted and distinct.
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

impl Webhook {
    pub fn takes(&self, kind: &str) -> bool {
        let own_events_only = || self.settings.own_events_only;
        self.events
            .iter()
            .any(|entry| crate::subscription::covers(entry, kind, own_events_only))
    }
}

/// Webhooks are spread over this many shards, and a node leases whole shards.
pub const SHARD_COUNT: u32 = u64::BITS;

/// The webhook's bit in a set of shards.
pub fn shard_bit(webhook: WebhookSeq) -> u64 {
    1 << webhook.0.rem_euclid(SHARD_COUNT.into())
}

string_enum! {
    /// Which destinations the operator's backlog lists.
    #[derive(Default)]
    pub enum BacklogView {
        /// Those that are failing, and those that failures disabled.
        #[default]
        Trouble = "trouble",
        Failing = "failing",
        Disabled = "disabled",
        /// Those with deliveries in this state, here and below.
        Pending = "pending",
        Held = "held",
        Failed = "failed",
    }
}
