//! Exchanges a code or a refresh token for new tokens. Each works once, and a second use ends the whole grant.
//!
//! A grant's refresh tokens all start with its family, a hash of its code and verifier. So a spent one is recognised
//! however old it is, with no list of them. A spent code alone, as in a browser's history, can end nothing.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use renderhook_model::{Account, Credential, RequestContext};
use renderhook_store::{NewTokens, PresentedGrant};
use serde::{Deserialize, Serialize};

use crate::{
    Result, Service,
    accounts::auth::{hash, random_secret, require_active},
};

pub const ACCESS_TOKEN_PREFIX: &str = "renderhook_at_";
const REFRESH_TOKEN_PREFIX: &str = "renderhook_rt_";
pub(super) const CODE_PREFIX: &str = "renderhook_code_";
const FAMILY_LENGTH: usize = 64;
const ACCESS_LIFETIME: Duration = Duration::from_secs(3600);
const REFRESH_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// Other parameters are ignored, as RFC 6749 requires.
#[derive(Deserialize)]
pub struct TokenRequest {
    grant_type: String,
    client_id: String,
    code: Option<String>,
    code_verifier: Option<String>,
    redirect_uri: Option<String>,
    refresh_token: Option<String>,
    resource: Option<String>,
}

#[derive(Serialize)]
pub struct Tokens {
    access_token: String,
    token_type: &'static str,
    expires_in: u64,
    refresh_token: String,
}

/// A refusal in OAuth's own shape, which its clients act on.
#[derive(Debug, Serialize)]
pub struct OAuthError {
    error: &'static str,
    error_description: &'static str,
}

impl OAuthError {
    pub fn new(error: &'static str, error_description: &'static str) -> Self {
        Self {
            error,
            error_description,
        }
    }
}

impl TokenRequest {
    /// The code or the refresh token.
    fn secret(&self) -> std::result::Result<&str, OAuthError> {
        let (secret, prefix) = match self.grant_type.as_str() {
            "authorization_code" => (
                self.code
                    .as_deref()
                    .filter(|_| self.code_verifier.is_some()),
                CODE_PREFIX,
            ),
            "refresh_token" => (self.refresh_token.as_deref(), REFRESH_TOKEN_PREFIX),
            _ => {
                return Err(OAuthError::new(
                    "unsupported_grant_type",
                    "Use authorization_code or refresh_token.",
                ));
            }
        };
        match secret {
            None => Err(OAuthError::new(
                "invalid_request",
                "Send code with code_verifier, or refresh_token.",
            )),
            Some(secret) if secret.starts_with(prefix) => Ok(secret),
            Some(_) => Err(invalid_grant()),
        }
    }

    /// Whether it comes from the client that the grant was made for.
    fn matches(&self, grant: &PresentedGrant) -> bool {
        let challenge = self
            .code_verifier
            .as_deref()
            .map(|verifier| BASE64_URL_SAFE_NO_PAD.encode(hash(verifier)));
        let is_same_redirect =
            |uri: &str| url::Url::parse(uri).is_ok_and(|url| url.as_str() == grant.redirect_uri);
        self.client_id == grant.client_id
            && (grant.code_challenge.is_none()
                || (grant.code_challenge == challenge
                    && self.redirect_uri.as_deref().is_none_or(is_same_redirect)))
    }
}

/// `None` if it is no refresh token.
fn family_of(secret: &str) -> Option<&str> {
    secret
        .strip_prefix(REFRESH_TOKEN_PREFIX)?
        .get(..FAMILY_LENGTH)
}

fn invalid_grant() -> OAuthError {
    OAuthError::new(
        "invalid_grant",
        "The code or token is wrong, expired, revoked or already used. Sign in again.",
    )
}

impl Service {
    /// The outer error is the server's own failure.
    pub async fn issue_tokens(
        &self,
        request: TokenRequest,
    ) -> Result<std::result::Result<Tokens, OAuthError>> {
        let secret = match request.secret() {
            Ok(secret) => secret,
            Err(refusal) => return Ok(Err(refusal)),
        };
        if !request
            .resource
            .as_deref()
            .is_none_or(|resource| self.is_own_resource(resource))
        {
            return Ok(Err(OAuthError::new(
                "invalid_target",
                "Tokens are for this server's /mcp alone.",
            )));
        }
        let verifier = request.code_verifier.as_deref().unwrap_or_default();
        let family = match family_of(secret) {
            Some(family) => family.into(),
            None => hex::encode(hash(&format!("{secret} {verifier}"))),
        };
        let secret_hash = hash(secret);
        // In this order, a code that is exchanged meanwhile is found by one or the other.
        let grant = match self.store.grant_with_secret(&secret_hash).await? {
            None => self.store.grant_with_secret(&hash(&family)).await?,
            unspent => unspent,
        };
        let Some(grant) =
            grant.filter(|grant| request.matches(grant) && grant.resource == self.mcp_url())
        else {
            return Ok(Err(invalid_grant()));
        };
        let tokens = Tokens {
            access_token: random_secret(ACCESS_TOKEN_PREFIX),
            token_type: "Bearer",
            expires_in: ACCESS_LIFETIME.as_secs(),
            refresh_token: random_secret(&format!("{REFRESH_TOKEN_PREFIX}{family}")),
        };
        let stored = NewTokens {
            family_hash: hash(&family),
            access_hash: hash(&tokens.access_token),
            access_expires_at: self.now() + ACCESS_LIFETIME,
            refresh_hash: hash(&tokens.refresh_token),
            expires_at: self.now() + REFRESH_LIFETIME,
        };
        let is_exchanged = self
            .store
            .exchange_secret(&grant, &secret_hash, stored)
            .await?;
        Ok(is_exchanged.then_some(tokens).ok_or_else(invalid_grant))
    }

    /// Ends the grant that the token belongs to. An unknown token is no error (RFC 7009).
    pub async fn revoke_token(&self, token: &str) -> Result<()> {
        if let Some(grant) = self
            .store
            .grant_with_secret(&hash(family_of(token).unwrap_or(token)))
            .await?
        {
            RequestContext::set_credential(Credential::Assistant(grant.id));
            self.store.delete_grant(grant.account, grant.id).await?;
        }
        Ok(())
    }

    pub async fn authenticate_access_token(&self, token: &str) -> Result<Account> {
        let found = self
            .store
            .account_of_access_token(&hash(token), &self.mcp_url())
            .await?;
        let found = found.inspect(|found| {
            RequestContext::set_credential(Credential::Assistant(found.grant_id));
        });
        require_active(found.map(|found| found.account))
    }
}
