//! A webhook's settings. They are stored as one JSON object, so a new one needs no change to the store.

use std::{collections::BTreeMap, num::NonZeroU32};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{WebhookId, string_enum};

pub const MAX_KEPT_RESPONSE_BYTES: usize = 2048;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct WebhookSettings {
    /// What the destination is for.
    #[schema(required, example = "Billing, production")]
    pub description: Option<String>,
    /// The most requests a second, retries included. Null for no limit.
    #[schema(required, value_type = Option<u32>, minimum = 1, example = 10)]
    pub rate_limit: Option<NonZeroU32>,
    /// Whether the first 2 KiB of each failed attempt's response body are kept.
    #[schema(required)]
    pub keep_responses: bool,
    /// `envelope` sends the event's id, type, time and data. `data` sends its data alone.
    #[schema(required)]
    pub payload: Payload,
    /// Whether `svix-id`, `svix-timestamp` and `svix-signature` are sent too.
    #[schema(required)]
    pub svix_headers: bool,
    /// Present if `*` in its events leaves out the built-in render events.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub own_events_only: bool,
    /// Present if it was imported: what it came from, by which a later import finds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub imported_from: Option<String>,
}

string_enum! {
    #[derive(Default)]
    pub enum Payload {
        #[default]
        Envelope = "envelope",
        Data = "data",
    }
}

/// Extra request headers, by their names as they were given. The values are secrets, so there is no `Debug`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct WebhookHeaders(pub BTreeMap<String, String>);

impl WebhookHeaders {
    /// What their ciphertext is bound to.
    pub fn encryption_context(webhook: WebhookId) -> String {
        format!("{webhook}/headers")
    }
}
