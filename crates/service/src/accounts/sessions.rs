//! Signing in to the dashboard and the portal.

use std::time::Duration;

use renderhook_model::{
    Account, AccountSeq, Credential, KeyId, OpenSession, RequestContext, Scope, ServiceKey,
    SessionAccess, SessionId, SessionScope, SignInLinkId, Time,
};
use renderhook_store::{NewSignInLink, Session};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use utoipa::ToSchema;

use crate::{
    Caller, Error, ErrorKind, Result, Service,
    accounts::auth::{hash, random_secret, require_active},
    input::present,
};

pub const SESSION_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
/// Marks a portal session's token, so that its visitor is never asked for a key, even after it has ended.
pub const PORTAL_TOKEN_PREFIX: &str = "portal_";
const LINK_LIFETIME: Duration = Duration::from_secs(10 * 60);
const MAX_LISTED_SESSIONS: i64 = 100;

/// Exactly one of `token` and `api_key`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    /// The fragment of a sign-in link.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    pub token: Option<String>,
    /// An API key, or the operator key.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    pub api_key: Option<String>,
    /// Whether the page is in another site's frame. A portal session's cookie is then partitioned by that site.
    #[serde(default)]
    pub framed: bool,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SignInLinkRequest {
    /// `webhooks`, the default, opens the portal: destinations, events and the event catalogue. `account` opens the
    /// whole dashboard, API keys included, so a service key needs the `act` scope for it too.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    pub scope: Option<SessionScope>,
    /// Whether the session is refused every change.
    #[serde(default)]
    pub read_only: bool,
    /// How long the session lasts. A week if left out.
    #[schema(minimum = 1, maximum = 604800, example = 3600)]
    pub session_seconds: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct SignInLink {
    /// Opens a session once.
    pub url: String,
    pub expires_at: Time,
}

impl Service {
    /// Neither the link nor its session outlives `issuer`.
    pub async fn create_sign_in_link(
        &self,
        account_id: &str,
        request: SignInLinkRequest,
        issuer: Option<&ServiceKey>,
    ) -> Result<SignInLink> {
        let longest = SESSION_LIFETIME.as_secs() as i64;
        let session_seconds = request.session_seconds.map_or(longest, i64::from);
        if !(1..=longest).contains(&session_seconds) {
            let message = format!("Give session_seconds from 1 to {longest}, which is a week.");
            return Err(Error::invalid_value("session_seconds", message));
        }
        let access = SessionAccess {
            scope: request.scope.unwrap_or(SessionScope::Webhooks),
            read_only: request.read_only,
        };
        // Its visitor can do all that `act` can, and make API keys that outlast the service key.
        if !access.is_portal() && issuer.is_some_and(|key| !key.allows(Scope::Act)) {
            return Err(Error::missing_scope(Scope::Act));
        }
        let (page, prefix) = match access.scope {
            SessionScope::Webhooks => ("portal", PORTAL_TOKEN_PREFIX),
            SessionScope::Account => ("sign-in", ""),
        };
        let token = random_secret(prefix);
        let expires_at = self.now() + LINK_LIFETIME;
        let link = NewSignInLink {
            hash: hash(&token),
            account: self.account(account_id).await?.seq,
            access,
            session_seconds,
            service_key: issuer.map(|key| key.seq),
            expires_at,
        };
        self.store.create_sign_in_link(link).await?;
        // A fragment is not sent to any server, so logs and link previews never see it.
        Ok(SignInLink {
            url: format!("{}/{page}#{token}", self.public_url()),
            expires_at,
        })
    }

    /// Returns the token for the session's cookie. `check_rate` is asked before an account's own key opens one.
    pub async fn sign_in(
        &self,
        request: SignIn,
        check_rate: impl FnOnce(AccountSeq) -> Result<()>,
    ) -> Result<String> {
        let (session, advice) = match (request.token, request.api_key) {
            (Some(token), None) => (
                self.sign_in_with_link(&token).await,
                "This link has expired or was used already. Ask for a new one.",
            ),
            (None, Some(key)) => (
                self.sign_in_with_key(key.trim(), check_rate).await,
                "This key is not valid. Check it, or use another.",
            ),
            (None, None) => {
                let message = "Send either token or api_key.";
                return Err(Error::invalid("api_key", "missing field", message));
            }
            (Some(_), Some(_)) => {
                let message = "Send either token or api_key, not both.";
                return Err(Error::invalid_value("token", message));
            }
        };
        session.map_err(|error| match error.kind {
            ErrorKind::Unauthorized => error.with_message(advice),
            _ => error,
        })
    }

    async fn sign_in_with_link(&self, link_token: &str) -> Result<String> {
        let link = hash(link_token);
        let account = require_active(self.store.account_of_sign_in_link(&link).await?)?;
        let id = SignInLinkId::from_token_hash(&link);
        RequestContext::set_credential(Credential::SignInLink(Some(id)));
        let is_portal = link_token.starts_with(PORTAL_TOKEN_PREFIX);
        let token = random_secret(if is_portal { PORTAL_TOKEN_PREFIX } else { "" });
        match self
            .store
            .redeem_sign_in_link(account.seq, &link, &hash(&token))
            .await?
        {
            true => Ok(token),
            false => Err(Error::unauthorized()),
        }
    }

    async fn sign_in_with_key(
        &self,
        key: &str,
        check_rate: impl FnOnce(AccountSeq) -> Result<()>,
    ) -> Result<String> {
        let account = match self.authenticate(key).await? {
            Caller::Account(account) => Some(account.seq),
            Caller::Operator => None,
            Caller::Service(_) | Caller::Acting(_) => {
                return Err(Error::forbidden(
                    "A service key cannot sign in. Use an API key, the operator key or a sign-in link.",
                ));
            }
        };
        account.map(check_rate).transpose()?;
        let token = random_secret("");
        let expires_at = self.now() + SESSION_LIFETIME;
        self.store
            .create_session(&hash(&token), account, &hash(key), expires_at)
            .await?;
        Ok(token)
    }

    pub async fn sign_out(&self, session_token: &str) -> Result<()> {
        Ok(self.store.delete_session(&hash(session_token)).await?)
    }

    /// The API key that opened it, if one did.
    pub async fn key_of_session(&self, session_token: &str) -> Result<Option<KeyId>> {
        Ok(self.store.key_of_session(&hash(session_token)).await?)
    }

    /// The newest hundred.
    pub async fn sessions(&self, account: &Account) -> Result<Vec<OpenSession>> {
        Ok(self
            .store
            .open_sessions(account.seq, MAX_LISTED_SESSIONS)
            .await?)
    }

    /// Its unused links end too.
    pub async fn end_sessions(&self, account: &Account) -> Result<()> {
        Ok(self.store.end_sessions(account.seq).await?)
    }

    /// A session is only as good as the key that opened it, and its account, are now.
    pub async fn authenticate_session(&self, token: &str) -> Result<(Caller, SessionAccess)> {
        let token_hash = hash(token);
        let session = self.store.session(&token_hash).await?;
        let Session {
            account,
            key_hash,
            access,
        } = session.ok_or_else(Error::unauthorized)?;
        RequestContext::set_session(SessionId::from_token_hash(&token_hash));
        let caller = match (key_hash, account) {
            (Some(key_hash), _) => self.authenticate_hash(&key_hash).await?,
            (None, Some(account)) => {
                RequestContext::set_credential(Credential::SignInLink(None));
                Caller::Account(Account {
                    is_in_portal: access.is_portal(),
                    ..require_active(self.store.account_by_seq(account).await?)?
                })
            }
            (None, None) => return Err(Error::unauthorized()),
        };
        Ok((caller, access))
    }

    pub fn csrf_token(&self, session_token: &str) -> String {
        hex::encode(self.master_key.sign("csrf", session_token.as_bytes()))
    }

    pub fn check_csrf_token(&self, session_token: &str, sent: &[u8]) -> Result<()> {
        let valid = self.master_key.valid_tags("csrf", session_token.as_bytes());
        let is_sent = |tag| hex::encode(tag).as_bytes().ct_eq(sent).into();
        match valid.into_iter().any(is_sent) {
            true => Ok(()),
            false => Err(Error::new(
                ErrorKind::CsrfRejected,
                "Send the csrf_token of GET /v1/me as the x-csrf-token header.",
            )),
        }
    }
}
