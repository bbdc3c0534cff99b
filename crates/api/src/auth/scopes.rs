//! What service keys and portal sessions reach.

use std::{collections::HashMap, sync::LazyLock};

use axum::{extract::MatchedPath, http::request::Parts};
use renderhook_model::{Scope, ServiceKey};
use renderhook_service::Error;
use serde_json::Value;

/// The first segments, after any `/v1`, of the routes and pages that a portal session reaches.
const PORTAL_SECTIONS: &[&str] = &["", "event-types", "events", "me", "sign-out", "webhooks"];

pub(crate) fn is_in_portal(route: &str) -> bool {
    let route = route.strip_prefix("/v1").unwrap_or(route);
    let section = route.split('/').nth(1);
    section.is_some_and(|section| PORTAL_SECTIONS.contains(&section))
}

/// The pattern of the request's route, such as `/v1/webhooks/{webhook_id}`.
pub(super) fn route_of(parts: &Parts) -> &str {
    parts.extensions.get().map_or("", MatchedPath::as_str)
}

/// What a route asks of a service key that names no account.
enum Requirement {
    AnyOf(Vec<Scope>),
    /// It is an account's route.
    Account,
}

impl Requirement {
    fn of(operation: &Value) -> Self {
        let callers = || operation["security"].as_array().into_iter().flatten();
        if callers().all(|caller| caller.get("operator_key").is_none()) {
            return Self::Account;
        }
        let names = callers().filter_map(|caller| caller["service_key"][0].as_str());
        Self::AnyOf(
            names
                .map(|name| name.parse().expect("routes declare known scopes"))
                .collect(),
        )
    }
}

/// By route, then by method. They are read from the OpenAPI document, so it cannot differ from what is enforced.
static REQUIREMENTS: LazyLock<HashMap<String, HashMap<String, Requirement>>> =
    LazyLock::new(|| {
        let paths: HashMap<String, HashMap<String, Value>> =
            serde_json::to_value(&crate::openapi().paths)
                .and_then(serde_json::from_value)
                .expect("the document serialises");
        let by_method = |item: HashMap<String, Value>| {
            item.iter()
                .map(|(method, operation)| (method.to_uppercase(), Requirement::of(operation)))
                .collect()
        };
        paths
            .into_iter()
            .map(|(route, item)| (route, by_method(item)))
            .collect()
    });

pub(super) fn no_account_named() -> Error {
    Error::forbidden(
        "This route is an account's. Name the account in the Renderhook-Account header.",
    )
}

pub(super) fn require_declared_scope(parts: &Parts, key: &ServiceKey) -> Result<(), Error> {
    let method = if parts.method.is_safe() {
        "GET"
    } else {
        parts.method.as_str()
    };
    let scopes = match REQUIREMENTS
        .get(route_of(parts))
        .and_then(|route| route.get(method))
    {
        Some(Requirement::Account) => return Err(no_account_named()),
        Some(Requirement::AnyOf(scopes)) => &scopes[..],
        None => &[],
    };
    match scopes {
        _ if scopes.iter().any(|scope| key.allows(*scope)) => Ok(()),
        [scope, ..] => Err(Error::missing_scope(*scope)),
        [] => Err(Error::forbidden(
            "No service key may use this route. Send the operator key.",
        )),
    }
}
