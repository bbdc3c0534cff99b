//! What a Svix endpoint becomes. Pure, so a dry run and a real one agree.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use renderhook_model::ALL_EVENTS;
use renderhook_signature::decode_standard_secret;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::svix::{Application, Endpoint, EndpointDetails};

const HMAC_BLOCK_BYTES: usize = 64;
const MAX_DESCRIPTION_LENGTH: usize = 200;

pub struct Destination {
    pub url: String,
    pub events: Vec<String>,
    pub secret: String,
    pub headers: BTreeMap<String, String>,
    description: Option<String>,
    rate_limit: Option<u32>,
    disabled_in_svix: bool,
    /// Why it would receive something else than it did, so that it must arrive disabled.
    differences: Vec<String>,
    /// Headers whose values Svix does not show.
    pub hidden_headers: Vec<String>,
    /// What is left behind, without changing what it receives.
    pub notes: Vec<String>,
    pub origin: Origin,
}

/// The `imported_from` setting. Its hashes show a later import what has changed in Svix, so that it leaves alone what
/// has been changed here.
#[derive(Default, PartialEq)]
pub struct Origin {
    pub endpoint: String,
    pub secret_hash: String,
    hash: String,
}

impl Origin {
    pub fn of(settings: &Value) -> Option<Self> {
        match Vec::from_iter(settings["imported_from"].as_str()?.split(':'))[..] {
            ["svix", endpoint, secret_hash, hash] => Some(Self {
                endpoint: endpoint.into(),
                secret_hash: secret_hash.into(),
                hash: hash.into(),
            }),
            _ => None,
        }
    }
}

impl Destination {
    /// `types` are the event types that exist here.
    pub fn new(
        application: &Application,
        endpoint: &Endpoint,
        details: EndpointDetails,
        types: &HashSet<String>,
    ) -> Result<Self> {
        let mut notes = Vec::new();
        let mut differences = Vec::new();
        if let Some(channels @ [_, ..]) = endpoint.channels.as_deref() {
            let mut channels = channels.to_vec();
            channels.sort();
            differences.push(format!(
                "it takes only the channels {}, and here it would get every channel",
                channels.join(", ")
            ));
        }
        if details.is_transformed {
            differences
                .push("it has a transformation, and here it would get the event unchanged".into());
        }
        let mut events = vec![ALL_EVENTS.to_owned()];
        if let Some(filter) = endpoint.filter() {
            let (known, mut unknown): (Vec<_>, Vec<_>) = filter
                .iter()
                .cloned()
                .partition(|name| types.contains(name));
            ensure!(
                !known.is_empty(),
                "none of the event types that it takes was carried over"
            );
            if !unknown.is_empty() {
                unknown.sort();
                notes.push(format!(
                    "it no longer takes {}, which could not be carried over",
                    unknown.join(", ")
                ));
            }
            events = known;
            events.sort();
        }
        if endpoint
            .metadata
            .as_ref()
            .is_some_and(|metadata| !metadata.is_empty())
        {
            notes.push("its metadata is not carried over".into());
        }
        let mut hidden_headers = details.headers.sensitive;
        hidden_headers.sort();
        let (url, basic_auth) = split_credentials(&endpoint.url);
        let mut headers = details.headers.headers;
        headers.extend(basic_auth.map(|value| ("Authorization".into(), value)));
        let mut destination = Self {
            url,
            events,
            secret: usable_secret(details.secret)?,
            headers,
            description: one_line(
                endpoint.description.as_deref(),
                MAX_DESCRIPTION_LENGTH,
                &mut notes,
            ),
            rate_limit: endpoint.rate_limit().or(application.rate_limit()),
            disabled_in_svix: endpoint.disabled,
            differences,
            hidden_headers,
            notes,
            origin: Origin::default(),
        };
        destination.origin = destination.origin_in(endpoint);
        Ok(destination)
    }

    fn origin_in(&self, endpoint: &Endpoint) -> Origin {
        let hash = |text: &str| hex::encode(&Sha256::digest(text)[..8]);
        // With the secret in it, the hash gives away no header's value.
        let state = json!([
            self.secret,
            self.url,
            self.events,
            self.headers,
            self.description,
            self.rate_limit,
            self.disabled_in_svix,
            self.differences,
            self.hidden_headers
        ]);
        Origin {
            endpoint: endpoint.id.clone(),
            secret_hash: hash(&self.secret),
            hash: hash(&state.to_string()),
        }
    }

    /// `has_header` says whether a hidden header has been set here since.
    pub fn reasons_to_disable(&self, has_header: impl Fn(&str) -> bool) -> Vec<String> {
        let missing = self.hidden_headers.iter().filter(|name| !has_header(name));
        let missing = missing.map(|name| {
            format!("Svix does not show the value of its {name} header, so set that here")
        });
        self.differences.iter().cloned().chain(missing).collect()
    }

    pub fn is_disabled(&self, reasons: &[String]) -> bool {
        self.disabled_in_svix || !reasons.is_empty()
    }

    pub fn settings(&self) -> Value {
        let Origin {
            endpoint,
            secret_hash,
            hash,
        } = &self.origin;
        json!({
            "description": self.description,
            "headers": self.headers,
            "rate_limit": self.rate_limit,
            "payload": "data",
            "svix_headers": true,
            "own_events_only": true,
            "imported_from": format!("svix:{endpoint}:{secret_hash}:{hash}"),
        })
    }
}

/// Svix sends a URL's user name and password as basic authentication. Here that is a header.
fn split_credentials(written: &str) -> (String, Option<String>) {
    let Some(mut url) = url::Url::parse(written)
        .ok()
        .filter(|url| !url.username().is_empty() || url.password().is_some())
    else {
        return (written.into(), None);
    };
    let credentials = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let credentials = Vec::from_iter(percent_encoding::percent_decode_str(&credentials));
    url.set_username("").and(url.set_password(None)).ok();
    (
        url.into(),
        Some(format!("Basic {}", BASE64_STANDARD.encode(credentials))),
    )
}

/// Svix allows keys longer than we do. HMAC replaces such a key with its hash, so that hash signs the same.
fn usable_secret(secret: String) -> Result<String> {
    let key = decode_standard_secret(&secret)
        .context("it signs with an Ed25519 key, which Renderhook cannot use")?;
    Ok(match key.len() > HMAC_BLOCK_BYTES {
        true => format!("whsec_{}", BASE64_STANDARD.encode(Sha256::digest(key))),
        false => secret,
    })
}

/// Svix takes any text where we take one short line. `None` if nothing is left.
pub fn one_line(
    text: Option<&str>,
    max_characters: usize,
    notes: &mut Vec<String>,
) -> Option<String> {
    let words = text?.split(|c: char| c.is_whitespace() || c.is_control());
    let line = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
    if line.chars().count() > max_characters {
        notes.push(format!(
            "its name or description is cut to {max_characters} characters"
        ));
    }
    Some(line.chars().take(max_characters).collect()).filter(|line: &String| !line.is_empty())
}
