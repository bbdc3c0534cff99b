//! Who is calling. Each route names, by its extractor, the callers that it takes.

use axum::{
    extract::FromRequestParts,
    http::{
        HeaderMap,
        header::{AUTHORIZATION, COOKIE},
        request::Parts,
    },
};
use cookie::{Cookie, SameSite};
use renderhook_model::Account;
use renderhook_service::{Caller, Error, SESSION_LIFETIME, Service};

use crate::{ApiError, ApiResult, Reservation};

pub(crate) fn bearer(headers: &HeaderMap) -> Result<&str, Error> {
    let credentials = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let key = credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, key)| key.trim());
    key.ok_or_else(Error::unauthorized)
}

/// From here on, what the request holds counts against its account.
fn admit(parts: &Parts, caller: Caller) -> Result<Caller, Error> {
    if let Caller::Account(account) = &caller {
        Reservation::of(&parts.extensions).charge_to(account.seq)?;
    }
    Ok(caller)
}

async fn by_key(parts: &Parts, service: &Service) -> Result<Caller, Error> {
    admit(parts, service.authenticate(bearer(&parts.headers)?).await?)
}

fn account_of(caller: Caller) -> Result<Account, Error> {
    match caller {
        Caller::Account(account) => Ok(account),
        Caller::Operator => Err(Error::unauthorized()
            .with_message("This route takes an account's API key, not the operator key.")),
    }
}

/// An account, by its API key.
pub struct KeyHolder(pub Account);

impl FromRequestParts<Service> for KeyHolder {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> ApiResult<Self> {
        Ok(Self(account_of(by_key(parts, service).await?)?))
    }
}

/// The operator, by the operator key.
pub struct Operator;

impl FromRequestParts<Service> for Operator {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> ApiResult<Self> {
        if service.is_operator(bearer(&parts.headers)?) {
            Ok(Self)
        } else {
            Err(Error::unauthorized().into())
        }
    }
}

/// The holder of the publish key or the operator key.
pub struct Publisher;

impl FromRequestParts<Service> for Publisher {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> ApiResult<Self> {
        if service.may_publish(bearer(&parts.headers)?) {
            Ok(Self)
        } else {
            Err(Error::unauthorized().into())
        }
    }
}

/// An account or the operator, by the session cookie. A write must carry the CSRF token too.
pub struct Browser {
    pub caller: Caller,
    pub session_token: String,
}

impl FromRequestParts<Service> for Browser {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> ApiResult<Self> {
        let headers = parts
            .headers
            .get_all(COOKIE)
            .into_iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()));
        let cookie = headers
            .flat_map(Cookie::split_parse)
            .flatten()
            .find(|cookie| cookie.name() == cookie_name(service));
        let session_token = cookie.ok_or_else(Error::unauthorized)?.value().to_owned();
        let caller = admit(parts, service.authenticate_session(&session_token).await?)?;
        if !parts.method.is_safe() {
            let sent = parts
                .headers
                .get("x-csrf-token")
                .map(|value| value.as_bytes());
            service.check_csrf_token(&session_token, sent.unwrap_or_default())?;
        }
        Ok(Self {
            caller,
            session_token,
        })
    }
}

/// An account or the operator, by key or by cookie.
pub struct SignedIn {
    pub caller: Caller,
    /// Set if it was by cookie.
    pub session_token: Option<String>,
}

impl SignedIn {
    pub fn account(self) -> ApiResult<Account> {
        Ok(account_of(self.caller)?)
    }
}

impl FromRequestParts<Service> for SignedIn {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> ApiResult<Self> {
        if bearer(&parts.headers).is_ok() {
            return Ok(Self {
                caller: by_key(parts, service).await?,
                session_token: None,
            });
        }
        let Browser {
            caller,
            session_token,
        } = Browser::from_request_parts(parts, service).await?;
        Ok(Self {
            caller,
            session_token: Some(session_token),
        })
    }
}

fn is_https(service: &Service) -> bool {
    service.public_url().starts_with("https:")
}

/// Browsers take the `__Host-` prefix only over HTTPS.
fn cookie_name(service: &Service) -> &'static str {
    if is_https(service) {
        "__Host-thirds_session"
    } else {
        "thirds_session"
    }
}

/// A `Set-Cookie` value that starts the session, or with `None` ends it.
pub(crate) fn session_cookie(service: &Service, session_token: Option<&str>) -> String {
    let seconds = if session_token.is_some() {
        SESSION_LIFETIME.as_secs() as i64
    } else {
        0
    };
    Cookie::build((cookie_name(service), session_token.unwrap_or_default()))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_https(service))
        .max_age(cookie::time::Duration::seconds(seconds))
        .to_string()
}
