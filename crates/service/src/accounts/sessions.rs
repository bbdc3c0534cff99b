//! Signing in to the dashboard.

use std::time::Duration;

use renderhook_model::Time;
use renderhook_store::Session;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use utoipa::ToSchema;

use crate::{
    Caller, Error, ErrorKind, Result, Service,
    accounts::auth::{hash, random_secret, require_active},
    input::present,
};

pub const SESSION_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
const LINK_LIFETIME: Duration = Duration::from_secs(10 * 60);

/// Exactly one of the two.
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
}

#[derive(Serialize, ToSchema)]
pub struct SignInLink {
    /// Opens the account's dashboard once.
    pub url: String,
    pub expires_at: Time,
}

impl Service {
    pub async fn create_sign_in_link(&self, account_id: &str) -> Result<SignInLink> {
        let account = self.account(account_id).await?;
        let token = random_secret("");
        let expires_at = self.now() + LINK_LIFETIME;
        self.store
            .create_sign_in_link(&hash(&token), account.seq, expires_at)
            .await?;
        // A fragment is not sent to any server, so logs and link previews never see it.
        Ok(SignInLink {
            url: format!("{}/sign-in#{token}", self.public_url()),
            expires_at,
        })
    }

    /// Returns the token for the session's cookie.
    pub async fn sign_in(&self, request: SignIn) -> Result<String> {
        let reword = |message: &'static str| {
            move |error: Error| match error.kind {
                ErrorKind::Unauthorized => error.with_message(message),
                _ => error,
            }
        };
        let session = match (request.token, request.api_key) {
            (Some(token), None) => {
                let account = require_active(self.store.redeem_sign_in_link(&hash(&token)).await?);
                let account = account.map_err(reword(
                    "This link has expired or was used already. Ask for a new one.",
                ))?;
                Session {
                    account: Some(account.seq),
                    key_hash: None,
                }
            }
            (None, Some(key)) => {
                let caller = self.authenticate(key.trim()).await;
                let account = match caller
                    .map_err(reword("This key is not valid. Check it, or use another."))?
                {
                    Caller::Account(account) => Some(account.seq),
                    Caller::Operator => None,
                };
                Session {
                    account,
                    key_hash: Some(hash(key.trim()).into()),
                }
            }
            (None, None) => {
                return Err(Error::invalid(
                    "api_key",
                    "missing field",
                    "Send either token or api_key.",
                ));
            }
            (Some(_), Some(_)) => {
                return Err(Error::invalid_value(
                    "token",
                    "Send either token or api_key, not both.",
                ));
            }
        };
        let token = random_secret("");
        self.store
            .create_session(&hash(&token), session, self.now() + SESSION_LIFETIME)
            .await?;
        Ok(token)
    }

    pub async fn sign_out(&self, session_token: &str) -> Result<()> {
        Ok(self.store.delete_session(&hash(session_token)).await?)
    }

    /// A session is only as good as the key that opened it, and its account, are now.
    pub async fn authenticate_session(&self, session_token: &str) -> Result<Caller> {
        match self.store.session(&hash(session_token)).await? {
            Some(Session {
                key_hash: Some(key_hash),
                ..
            }) => self.authenticate_hash(&key_hash).await,
            Some(Session {
                account: Some(account),
                ..
            }) => require_active(self.store.account_by_seq(account).await?).map(Caller::Account),
            _ => Err(Error::unauthorized()),
        }
    }

    pub fn csrf_token(&self, session_token: &str) -> String {
        hex::encode(self.master_key.sign("csrf", session_token.as_bytes()))
    }

    pub fn check_csrf_token(&self, session_token: &str, sent: &[u8]) -> Result<()> {
        match self.csrf_token(session_token).as_bytes().ct_eq(sent).into() {
            true => Ok(()),
            false => Err(Error::new(
                ErrorKind::CsrfRejected,
                "Send the csrf_token of GET /v1/me as the x-csrf-token header.",
            )),
        }
    }
}
