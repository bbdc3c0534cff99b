//! A webhook's settings. They are stored as one JSON object, so a new one needs no change to the store.

use std::{collections::BTreeMap, num::NonZeroU32};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::WebhookId;

pub const MAX_KEPT_RESPONSE_BYTES: usize = 2048;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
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
