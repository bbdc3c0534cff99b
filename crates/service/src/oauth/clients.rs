//! Finds a client's name and redirect URIs from its `client_id`.
//!
//! The id is either the URL of the client's metadata document, or what registration gave it. Anyone may register, so a
//! registration proves nothing and is not stored: the id is the metadata itself, encoded. Strangers can thus fill no table.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header::ACCEPT};
use renderhook_egress::{Limits, Request, Target};
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::OAuthError;
use crate::{Error, Result, Service};

const REGISTERED_PREFIX: &str = "client_";
const MAX_CLIENT_ID_LENGTH: usize = 2048;
const MAX_NAME_CHARACTERS: usize = 80;
const FETCH_LIMITS: Limits = Limits {
    timeout: Duration::from_secs(5),
    max_bytes: 64 << 10,
};

/// The fields of RFC 7591 that matter here. It says to ignore the others.
#[derive(Serialize, Deserialize)]
pub struct ClientMetadata {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_name: Option<String>,
    pub redirect_uris: Vec<String>,
}

#[derive(Deserialize)]
struct Document {
    client_id: String,
    token_endpoint_auth_method: Option<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
    #[serde(flatten)]
    metadata: ClientMetadata,
}

/// Returns the client's id.
pub fn register_client(metadata: &ClientMetadata) -> std::result::Result<String, OAuthError> {
    if metadata.redirect_uris.is_empty()
        || !metadata
            .redirect_uris
            .iter()
            .all(|uri| parse_redirect(uri).is_some())
    {
        return Err(OAuthError::new(
            "invalid_redirect_uri",
            "Give redirect_uris that are HTTPS, or HTTP on loopback, with no fragment or credentials.",
        ));
    }
    let json = serde_json::to_vec(metadata).expect("text serialises");
    let id = format!("{REGISTERED_PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(json));
    if id.len() > MAX_CLIENT_ID_LENGTH {
        return Err(OAuthError::new(
            "invalid_client_metadata",
            "Give a shorter client_name, or fewer redirect_uris.",
        ));
    }
    Ok(id)
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// `None` unless a code may be sent there.
fn parse_redirect(text: &str) -> Option<Url> {
    let url = Url::parse(text)
        .ok()
        .filter(|_| !text.contains(char::is_control))?;
    let is_private = url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url));
    let is_plain =
        url.fragment().is_none() && url.username().is_empty() && url.password().is_none();
    (is_private && is_plain).then_some(url)
}

impl ClientMetadata {
    /// Safe to show: one short line, with nothing that reorders text.
    pub(super) fn name(&self) -> String {
        let given = self.client_name.as_deref().unwrap_or_default().chars();
        let visible =
            given.filter(|c| c.is_alphanumeric() || c.is_ascii_punctuation() || *c == ' ');
        let name: String = visible.take(MAX_NAME_CHARACTERS).collect();
        if name.trim().is_empty() {
            "An unnamed assistant".into()
        } else {
            name
        }
    }

    /// `wanted` if it is registered, or with `None` the only one that is. A program on the user's own machine cannot
    /// know its port in advance, so on loopback any port matches (RFC 8252).
    pub(super) fn redirect(&self, wanted: Option<&str>) -> Option<Url> {
        let wanted = match (wanted, &self.redirect_uris[..]) {
            (Some(wanted), _) => wanted,
            (None, [only]) => only,
            (None, _) => return None,
        };
        let url = parse_redirect(wanted)?;
        let differs_only_in_port = |registered: &str| {
            let moved = parse_redirect(registered).filter(is_loopback);
            moved.is_some_and(|mut moved| moved.set_port(url.port()).is_ok() && moved == url)
        };
        let is_registered = self
            .redirect_uris
            .iter()
            .any(|uri| uri == wanted || differs_only_in_port(uri));
        is_registered.then_some(url)
    }
}

impl Service {
    /// With the host that published the metadata, if the id is a URL.
    pub(super) async fn client(&self, id: &str) -> Result<(ClientMetadata, Option<String>)> {
        let invalid = |message: String| Error::invalid_value("client_id", message);
        let unknown = || {
            invalid("This server does not know the assistant. Remove the connection there, and add it again.".into())
        };
        if id.len() > MAX_CLIENT_ID_LENGTH {
            return Err(unknown());
        }
        if let Some(encoded) = id.strip_prefix(REGISTERED_PREFIX) {
            let json = BASE64_URL_SAFE_NO_PAD
                .decode(encoded)
                .map_err(|_| unknown())?;
            return Ok((serde_json::from_slice(&json).map_err(|_| unknown())?, None));
        }
        let is_document =
            |url: &Url| url.scheme() == "https" && url.path() != "/" && url.fragment().is_none();
        let target = Target::parse(id)
            .ok()
            .filter(|target| is_document(target.url()))
            .ok_or_else(unknown)?;
        let request = Request {
            method: Method::GET,
            headers: HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]),
            body: Default::default(),
        };
        let unreadable = |reason: &str| {
            invalid(format!(
                "The assistant's metadata could not be read. {reason}"
            ))
        };
        let response = self.egress.exchange(&target, request, FETCH_LIMITS).await;
        let response = response.map_err(|failure| unreadable(&failure.reason.to_string()))?;
        let document = serde_json::from_slice::<Document>(&response.body).ok();
        let document = document
            .filter(|document| response.status == StatusCode::OK && document.client_id == id);
        let document = document.ok_or_else(|| {
            unreadable("Its address must return JSON with that address as client_id.")
        })?;
        let mut methods = document
            .token_endpoint_auth_method
            .iter()
            .chain(&document.token_endpoint_auth_methods_supported);
        if document.token_endpoint_auth_method.is_some() && !methods.any(|method| method == "none")
        {
            return Err(invalid("The assistant requires client authentication, and this server has only public clients.".into()));
        }
        Ok((document.metadata, target.url().host_str().map(Into::into)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_goes_only_to_a_registered_https_or_loopback_address() {
        let unsafe_uris = [
            "javascript:alert(1)",
            "http://a.example/",
            "https://a.example/#x",
            "https://user@a.example/",
        ];
        let registered = ["https://a.example/back", "http://127.0.0.1/back"]
            .into_iter()
            .chain(unsafe_uris);
        let client = ClientMetadata {
            client_name: None,
            redirect_uris: registered.map(Into::into).collect(),
        };
        for uri in ["https://a.example/back", "http://127.0.0.1:49152/back"] {
            assert_eq!(client.redirect(Some(uri)).unwrap().as_str(), uri);
        }
        let unregistered = [
            "https://a.example:8443/back",
            "https://a.example/back/x",
            "http://127.0.0.1:1/other",
        ];
        for uri in unregistered.into_iter().chain(unsafe_uris) {
            assert_eq!(client.redirect(Some(uri)), None, "{uri}");
        }
        assert_eq!(client.redirect(None), None);
        assert!(register_client(&client).is_err());
    }
}
