//! Callers that have a session cookie.

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header::COOKIE, request::Parts},
};
use cookie::{Cookie, CookieBuilder, SameSite, time::Duration};
use renderhook_model::SessionAccess;
use renderhook_service::{Caller, Error, PORTAL_TOKEN_PREFIX, SESSION_LIFETIME, Service};

use super::{
    ACCOUNT_HEADER, admit,
    scopes::{is_in_portal, route_of},
};
use crate::{ApiError, ApiResult};

/// An account or the operator, by the session cookie. A write must carry the CSRF token too.
pub struct Browser {
    pub caller: Caller,
    pub access: SessionAccess,
    pub session_token: String,
}

impl FromRequestParts<Service> for Browser {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> ApiResult<Self> {
        let session_token =
            session_token(&parts.headers, service).ok_or_else(Error::unauthorized)?;
        let (caller, access) = service.authenticate_session(&session_token).await?;
        check_access(parts, access)?;
        if parts.headers.contains_key(ACCOUNT_HEADER) {
            return Err(Error::cannot_act().into());
        }
        if !parts.method.is_safe() {
            let sent = parts
                .headers
                .get("x-csrf-token")
                .map(|value| value.as_bytes());
            service.check_csrf_token(&session_token, sent.unwrap_or_default())?;
        }
        Ok(Self {
            caller: admit(parts, caller)?,
            access,
            session_token,
        })
    }
}

pub(super) fn check_access(parts: &Parts, access: SessionAccess) -> Result<(), Error> {
    let route = route_of(parts);
    if access.is_portal() && !is_in_portal(route) {
        return Err(Error::forbidden("This session is for webhooks only."));
    }
    if access.read_only && !parts.method.is_safe() && route != "/v1/sign-out" {
        return Err(Error::forbidden(
            "This session is read-only, so it cannot make changes.",
        ));
    }
    Ok(())
}

/// A browser may hold a partitioned cookie beside a plain one. It sends the newer one last.
pub fn session_token(headers: &HeaderMap, service: &Service) -> Option<String> {
    let lines = headers.get_all(COOKIE).into_iter();
    lines
        .map(|line| String::from_utf8_lossy(line.as_bytes()))
        .flat_map(Cookie::split_parse)
        .flatten()
        .filter(|cookie| cookie.name() == cookie_name(service))
        .last()
        .map(|cookie| cookie.value().to_owned())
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

fn cookie<'a>(service: &Service, value: &'a str) -> CookieBuilder<'a> {
    Cookie::build((cookie_name(service), value))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_https(service))
}

/// A `Set-Cookie` value. In another site's frame, only a partitioned cookie gets past third-party cookie blocking.
pub(crate) fn session_cookie(service: &Service, token: &str, is_framed: bool) -> String {
    let cookie =
        cookie(service, token).max_age(Duration::seconds(SESSION_LIFETIME.as_secs() as i64));
    match is_framed && token.starts_with(PORTAL_TOKEN_PREFIX) {
        true => cookie
            .same_site(SameSite::None)
            .secure(true)
            .partitioned(true),
        false => cookie,
    }
    .to_string()
}

pub(crate) fn ended_session_cookie(service: &Service) -> String {
    cookie(service, "").max_age(Duration::ZERO).to_string()
}
