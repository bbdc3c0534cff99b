//! Who is calling. Each route names, by its extractor, the callers that it takes.
//!
//! A service key reaches an operator's route only with a scope in that route's `security`, and an account's route with
//! `act` or `read`. A portal session reaches only the paths in `scopes.rs`. So a new operator's route starts
//! closed to service keys, and a route under a new path starts closed to the portal.

mod assistant;
mod browser;
pub(crate) mod scopes;

use std::sync::Arc;

pub use assistant::TokenHolder;
use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, Method, header::AUTHORIZATION, request::Parts},
};
pub use browser::{Browser, session_token};
pub(crate) use browser::{ended_session_cookie, session_cookie};
use renderhook_model::{Account, Scope, ServiceKey};
use renderhook_service::{Caller, Error, Service};

use crate::{ApiError, ApiResult, Reservation};

pub(crate) const ACCOUNT_HEADER: &str = "Renderhook-Account";

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}

/// For a route that takes no session. A portal's visitor is told that the route is closed to them, not to find a key.
async fn required_bearer<'a>(parts: &'a Parts, service: &Service) -> Result<&'a str, Error> {
    if let Some(key) = bearer(&parts.headers) {
        return Ok(key);
    }
    if let Some(token) = session_token(&parts.headers, service) {
        // Boxed, so that the usual request does not carry its state.
        if let Ok((_, access)) = Box::pin(service.authenticate_session(&token)).await {
            browser::check_access(parts, access)?;
            if access.is_portal() {
                return Err(Error::forbidden("A portal session cannot use this route."));
            }
        }
    }
    Err(Error::unauthorized())
}

/// From here on, what the request holds counts against its account.
fn admit(parts: &Parts, caller: Caller) -> Result<Caller, Error> {
    let reservation = Reservation::of(&parts.extensions);
    if let Caller::Account(account) = &caller {
        reservation.check_rate(account.seq)?;
    }
    if let Caller::Account(account) | Caller::Acting(account) = &caller {
        reservation.charge_to(account.seq)?;
    }
    Ok(caller)
}

/// The key's holder, acting for the account that the request names, if it names one.
pub(crate) async fn authenticate_key(
    service: &Service,
    method: &Method,
    headers: &HeaderMap,
) -> Result<Caller, Error> {
    let key = bearer(headers).ok_or_else(Error::unauthorized)?;
    let caller = service.authenticate(key).await?;
    let mut named = headers.get_all(ACCOUNT_HEADER).iter();
    let Some(account) = named.next() else {
        return Ok(caller);
    };
    if named.next().is_some() {
        let message = "Send the Renderhook-Account header once.";
        return Err(Error::invalid_value(ACCOUNT_HEADER, message));
    }
    let scope = if method.is_safe() {
        Scope::Read
    } else {
        Scope::Act
    };
    let account = String::from_utf8_lossy(account.as_bytes());
    service.act_for(caller, scope, &account).await
}

async fn by_key(parts: &Parts, service: &Service) -> Result<Caller, Error> {
    required_bearer(parts, service).await?;
    let caller = authenticate_key(service, &parts.method, &parts.headers).await?;
    admit(parts, caller)
}

/// An account, by its API key or by a key that acts for it. It is for a route that must know which.
pub struct Actor {
    pub account: Account,
    /// A service key or the operator key is calling, so the request is the operator's own.
    pub is_acting: bool,
}

impl TryFrom<Caller> for Actor {
    type Error = Error;

    fn try_from(caller: Caller) -> Result<Self, Error> {
        let is_acting = matches!(caller, Caller::Acting(_));
        match caller {
            Caller::Account(account) | Caller::Acting(account) => Ok(Self { account, is_acting }),
            Caller::Operator => Err(Error::unauthorized().with_message(
                "This route is an account's. Send its API key, or name it in the Renderhook-Account header.",
            )),
            Caller::Service(_) => Err(scopes::no_account_named()),
        }
    }
}

impl FromRequestParts<Service> for Actor {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> ApiResult<Self> {
        Ok(by_key(parts, service).await?.try_into()?)
    }
}

/// An account, by its API key or by a key that acts for it.
pub struct KeyHolder(pub Account);

impl FromRequestParts<Service> for KeyHolder {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> ApiResult<Self> {
        Ok(Self(
            Actor::from_request_parts(parts, service).await?.account,
        ))
    }
}

/// The operator, by the operator key or by a service key with a scope that the route declares.
pub struct Operator {
    pub service_key: Option<Arc<ServiceKey>>,
}

impl Operator {
    async fn authenticate(parts: &Parts, service: &Service, or_publisher: bool) -> ApiResult<Self> {
        let secret = required_bearer(parts, service).await?;
        let service_key = service.authenticate_operator(secret, or_publisher).await?;
        if let Some(key) = &service_key {
            scopes::require_declared_scope(parts, key)?;
        }
        Ok(Self { service_key })
    }
}

impl FromRequestParts<Service> for Operator {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> ApiResult<Self> {
        Self::authenticate(parts, service, false).await
    }
}

/// The holder of the publish key, or else an [`Operator`].
pub struct Publisher;

impl FromRequestParts<Service> for Publisher {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> ApiResult<Self> {
        Operator::authenticate(parts, service, true).await?;
        Ok(Self)
    }
}

/// An account or the operator, by key or by cookie.
pub struct SignedIn {
    pub caller: Caller,
    /// Set if it was by cookie.
    pub session_token: Option<String>,
    pub is_portal: bool,
}

impl SignedIn {
    pub fn actor(self) -> ApiResult<Actor> {
        Ok(self.caller.try_into()?)
    }

    pub fn account(self) -> ApiResult<Account> {
        Ok(self.actor()?.account)
    }
}

impl FromRequestParts<Service> for SignedIn {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> ApiResult<Self> {
        if bearer(&parts.headers).is_none() {
            let browser = Browser::from_request_parts(parts, service).await?;
            return Ok(Self {
                caller: browser.caller,
                session_token: Some(browser.session_token),
                is_portal: browser.access.is_portal(),
            });
        }
        let caller = by_key(parts, service).await?;
        if let Caller::Service(key) = &caller {
            scopes::require_declared_scope(parts, key)?;
        }
        Ok(Self {
            caller,
            session_token: None,
            is_portal: false,
        })
    }
}
