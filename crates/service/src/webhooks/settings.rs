//! A webhook's settings.
//!
//! A new one is a field of `WebhookSettings` in `model`, a field of [`SettingsPatch`], and a line in `apply_settings`.

use std::{collections::BTreeMap, num::NonZeroU32};

use http::HeaderName;
use renderhook_model::{Account, Payload, Webhook, WebhookHeaders, WebhookSettings};
use renderhook_store::WebhookRow;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Base, Error, Found, Result, Service,
    input::{check_line, present},
};

const MAX_DESCRIPTION_LENGTH: usize = 200;
const MAX_HEADERS: usize = 16;
const MAX_HEADER_NAME_LENGTH: usize = 100;
const MAX_HEADER_VALUE_LENGTH: usize = 4096;
/// Those that every delivery sets, and those that describe the connection or the body's encoding.
const RESERVED_HEADERS: &[&str] = &[
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "expect",
    "host",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "svix-id",
    "svix-signature",
    "svix-timestamp",
    "te",
    "thirds-signature",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "user-agent",
    "webhook-id",
    "webhook-signature",
    "webhook-timestamp",
];

/// A field that is left out stays as it is.
#[derive(Default, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SettingsPatch {
    /// What the destination is for. Null removes it.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>, max_length = 200, example = "Billing, production")]
    pub description: Option<Option<String>>,
    /// Extra request headers, up to 16 in all. They are merged with those that are set, and null removes one.
    /// Values are stored encrypted and never shown. Changing the URL's origin removes them all.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, example = json!({"Authorization": "Bearer abc123"}))]
    pub headers: Option<BTreeMap<String, Option<String>>>,
    /// The most requests a second, retries included. Waiting costs an event no attempt. Null removes the limit.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<u32>, minimum = 1, example = 10)]
    pub rate_limit: Option<Option<u32>>,
    /// Whether to keep the first 2 KiB of each failed attempt's response body.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    pub keep_responses: Option<bool>,
    /// `envelope` sends the event's id, type, time and data. `data` sends its data alone, as Svix does.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    pub payload: Option<Payload>,
    /// Whether to send `svix-id`, `svix-timestamp` and `svix-signature` too.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    pub svix_headers: Option<bool>,
    /// Whether `*` in its events leaves out the built-in render events.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    pub own_events_only: Option<bool>,
    /// What it was imported from. `renderhook import` sets it, and finds the destination by it when it is run again.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, min_length = 1, max_length = 200)]
    pub imported_from: Option<String>,
    #[serde(skip)]
    pub base: Base,
}

/// A destination's settings.
#[derive(Serialize, ToSchema)]
pub struct SettingsView {
    #[serde(flatten)]
    pub settings: WebhookSettings,
    /// The names of its extra request headers. Each value reads as null.
    #[schema(value_type = BTreeMap<String, Option<String>>, example = json!({"Authorization": null}))]
    pub headers: BTreeMap<String, ()>,
}

impl Service {
    pub async fn webhook_settings(&self, webhook: &Webhook) -> Result<SettingsView> {
        let row = self.store.webhook_row(webhook.seq).await?.or_not_found()?;
        let headers = self.open_headers(&row)?;
        Ok(SettingsView {
            settings: row.settings,
            headers: headers.0.into_keys().map(|name| (name, ())).collect(),
        })
    }

    pub async fn update_webhook_settings(
        &self,
        account: &Account,
        id: &str,
        patch: SettingsPatch,
    ) -> Result<SettingsView> {
        let webhook = self.webhook(account, id).await?;
        if patch.own_events_only == Some(false) && self.hides_built_in_events(account).await? {
            return Err(super::portal::outside_catalogue());
        }
        let apply = |row: &mut WebhookRow| self.apply_settings(row, patch);
        let updated = self.store.try_update_webhook(&webhook, apply).await?;
        self.webhook_settings(&updated.or_not_found()?).await
    }

    pub(super) fn apply_settings(&self, row: &mut WebhookRow, patch: SettingsPatch) -> Result<()> {
        let SettingsPatch {
            description,
            headers,
            rate_limit,
            keep_responses,
            payload,
            svix_headers,
            own_events_only,
            imported_from,
            base,
        } = patch;
        let before = row.settings.clone();
        let settings = &mut row.settings;
        settings.payload = payload.unwrap_or(settings.payload);
        settings.svix_headers = svix_headers.unwrap_or(settings.svix_headers);
        settings.own_events_only = own_events_only.unwrap_or(settings.own_events_only);
        if let Some(source) = imported_from {
            check_line("imported_from", &source, MAX_DESCRIPTION_LENGTH)?;
            settings.imported_from = Some(source);
        }
        if let Some(description) = description {
            row.settings.description = checked_description(description)?;
        }
        if let Some(rate_limit) = rate_limit {
            row.settings.rate_limit = rate_limit.map(checked_rate_limit).transpose()?;
        }
        if let Some(keep_responses) = keep_responses {
            row.settings.keep_responses = keep_responses;
        }
        if let Some(changes) = headers {
            let merged = merge_headers(self.open_headers(row)?, changes)?;
            let plaintext = serde_json::to_vec(&merged).map_err(Error::internal)?;
            let context = WebhookHeaders::encryption_context(row.id);
            row.headers =
                (!merged.0.is_empty()).then(|| self.master_key.seal(&context, &plaintext));
        }
        base.check(&before, &row.settings)
    }

    fn open_headers(&self, row: &WebhookRow) -> Result<WebhookHeaders> {
        let Some(sealed) = &row.headers else {
            return Ok(WebhookHeaders::default());
        };
        self.master_key
            .open(&WebhookHeaders::encryption_context(row.id), sealed)
            .and_then(|plaintext| serde_json::from_slice(&plaintext).ok())
            .ok_or_else(|| Error::internal("a webhook's stored headers are damaged"))
    }
}

/// An empty one means none.
fn checked_description(description: Option<String>) -> Result<Option<String>> {
    let description = description.filter(|text| !text.trim().is_empty());
    if let Some(text) = &description {
        check_line("description", text, MAX_DESCRIPTION_LENGTH)?;
    }
    Ok(description)
}

fn checked_rate_limit(limit: u32) -> Result<NonZeroU32> {
    let message = "Give rate_limit as 1 or more requests a second, or null for no limit.";
    NonZeroU32::new(limit).ok_or_else(|| Error::invalid_value("rate_limit", message))
}

fn merge_headers(
    WebhookHeaders(mut headers): WebhookHeaders,
    changes: BTreeMap<String, Option<String>>,
) -> Result<WebhookHeaders> {
    let invalid = |message: String| Error::invalid_value("headers", message);
    // Removals first, so that one request can change the letter case of a name.
    for name in changes.keys() {
        headers.retain(|other, _| !other.eq_ignore_ascii_case(name));
    }
    for (name, value) in changes {
        let Some(value) = value else { continue };
        check_header(&name, &value).map_err(invalid)?;
        if headers
            .keys()
            .any(|other| other.eq_ignore_ascii_case(&name))
        {
            return Err(invalid(
                "Give each header once. Letter case does not make a name different.".into(),
            ));
        }
        if headers.len() == MAX_HEADERS {
            return Err(invalid(format!(
                "A destination can have {MAX_HEADERS} headers. Remove one first."
            )));
        }
        headers.insert(name, value.trim_ascii().into());
    }
    Ok(WebhookHeaders(headers))
}

/// The message quotes nothing that was sent: a secret may have been pasted as the name.
fn check_header(name: &str, value: &str) -> std::result::Result<(), String> {
    if name.len() > MAX_HEADER_NAME_LENGTH || name.parse::<HeaderName>().is_err() {
        return Err(format!(
            "A header's name is up to {MAX_HEADER_NAME_LENGTH} letters, digits and hyphens, with no space or colon."
        ));
    }
    let mut reserved = RESERVED_HEADERS.iter();
    if let Some(reserved) = reserved.find(|reserved| reserved.eq_ignore_ascii_case(name)) {
        return Err(format!(
            "The header {reserved} belongs to the delivery itself, and cannot be set."
        ));
    }
    let value = value.trim_ascii();
    let is_printable = value.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if !is_printable || !(1..=MAX_HEADER_VALUE_LENGTH).contains(&value.len()) {
        return Err(format!(
            "A header's value is 1 to {MAX_HEADER_VALUE_LENGTH} printable ASCII characters, on one line."
        ));
    }
    Ok(())
}
