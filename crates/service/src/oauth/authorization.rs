//! Checks what an assistant asks for, and records the account's decision.
//!
//! A faulty request is shown to the user and not sent back. Anyone can register any address, so sending it back would
//! make this server an open redirector.

use std::time::Duration;

use renderhook_model::Account;
use renderhook_store::NewGrant;
use serde::Deserialize;
use url::Url;

use super::{clients::is_loopback, tokens::CODE_PREFIX};
use crate::{
    Error, Result, Service,
    accounts::auth::{hash, random_secret},
};

const CODE_LIFETIME: Duration = Duration::from_secs(5 * 60);
/// Of a SHA-256 in unpadded base64.
const CHALLENGE_LENGTH: usize = 43;

/// Other parameters are ignored, as RFC 6749 requires. `scope` is one of them: a grant opens all of the tools.
#[derive(Deserialize)]
pub struct AuthorizationRequest {
    response_type: String,
    client_id: String,
    redirect_uri: Option<String>,
    code_challenge: String,
    code_challenge_method: Option<String>,
    resource: Option<String>,
    state: Option<String>,
}

/// A valid request, with what the user must know to judge it.
pub struct Consent {
    pub client_name: String,
    /// The site that published the name. `None` if the client only registered it.
    pub publisher: Option<String>,
    /// Where the code will go.
    pub client_host: String,
    /// Whether that is the user's own machine, where any program could be listening.
    pub is_local: bool,
    redirect: Url,
    request: AuthorizationRequest,
}

impl Service {
    /// Call it only for a signed-in account, since it may fetch the client's metadata.
    pub async fn check_authorization(&self, request: AuthorizationRequest) -> Result<Consent> {
        let refuse = |field, message| Err(Error::invalid_value(field, message));
        let challenge = &request.code_challenge;
        let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        let is_hash = challenge.len() == CHALLENGE_LENGTH && challenge.bytes().all(is_base64);
        if request.response_type != "code" {
            return refuse(
                "response_type",
                "The assistant must ask for an authorization code.",
            );
        }
        if request.code_challenge_method.as_deref() != Some("S256") || !is_hash {
            return refuse("code_challenge", "The assistant must use PKCE with S256.");
        }
        if !request
            .resource
            .as_deref()
            .is_none_or(|resource| self.is_own_resource(resource))
        {
            return refuse(
                "resource",
                "The assistant asked for another server. Give it this server's public address.",
            );
        }
        let (client, publisher) = self.client(&request.client_id).await?;
        let Some(redirect) = client.redirect(request.redirect_uri.as_deref()) else {
            return refuse(
                "redirect_uri",
                "The assistant named a return address that it has not registered.",
            );
        };
        Ok(Consent {
            client_name: client.name(),
            publisher,
            client_host: redirect.host_str().unwrap_or_default().into(),
            is_local: is_loopback(&redirect),
            redirect,
            request,
        })
    }

    /// Returns where to send the browser. The grant does not outlive the key that the session was opened with.
    pub async fn approve(
        &self,
        account: &Account,
        session_token: &str,
        consent: Consent,
    ) -> Result<String> {
        let code = random_secret(CODE_PREFIX);
        let grant = NewGrant {
            account: account.seq,
            session_hash: hash(session_token),
            client_id: &consent.request.client_id,
            client_name: &consent.client_name,
            client_host: &consent.client_host,
            redirect_uri: consent.redirect.as_str(),
            resource: &self.mcp_url(),
            code_hash: hash(&code),
            code_challenge: &consent.request.code_challenge,
            expires_at: self.now() + CODE_LIFETIME,
        };
        self.store.create_grant(grant).await?;
        Ok(self.return_url(consent, "code", &code))
    }

    /// Returns where to send the browser.
    pub fn deny(&self, consent: Consent) -> String {
        self.return_url(consent, "error", "access_denied")
    }

    fn return_url(&self, consent: Consent, name: &str, value: &str) -> String {
        let mut url = consent.redirect;
        url.query_pairs_mut()
            .append_pair(name, value)
            .extend_pairs(consent.request.state.map(|state| ("state", state)))
            .append_pair("iss", &self.public_url());
        url.into()
    }
}
