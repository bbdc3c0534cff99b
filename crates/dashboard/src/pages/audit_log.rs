//! The audit log: every entry for the operator, and its own for an account.

use askama::Template;
use axum::routing::get;
use renderhook_api::{ApiResult, extract::Query};
use renderhook_model::{AccountId, ActorType, AuditEntry};
use renderhook_service::AuditQuery;

use super::{Routes, Search};
use crate::{
    filters,
    frame::{Frame, Page},
};

pub fn routes() -> Routes {
    Routes::new().route("/audit-log", get(list))
}

#[derive(Template)]
#[template(path = "audit-log.html")]
struct List<'a> {
    entries: renderhook_service::Page<AuditEntry>,
    search: &'a str,
    is_operator: bool,
}

async fn list(frame: Frame, Query(search): Query<Search>) -> ApiResult<Page> {
    let id = search.q.trim();
    let is_operator = frame.viewer.is_none();
    let mut query = AuditQuery {
        cursor: search.cursor,
        ..AuditQuery::default()
    };
    match id.parse::<AccountId>() {
        Ok(_) if is_operator => query.account_id = Some(id.into()),
        _ => query.target_id = (!id.is_empty()).then(|| id.into()),
    }
    let entries = frame
        .service
        .audit_log(frame.viewer.as_ref(), query)
        .await?;
    let list = List {
        entries,
        search: id,
        is_operator,
    };
    frame.page("Audit log", &list)
}

/// `webhook.secret_rotated` reads as "Destination secret rotated".
fn describe(entry: &AuditEntry) -> String {
    let words = entry.action.as_str().replace(['.', '_'], " ");
    let words = words
        .replace("api key", "API key")
        .replace("sign in", "sign-in")
        .replace("webhook", "destination");
    words[..1].to_uppercase() + &words[1..]
}

/// Its prefix and eight digits.
fn shorten(id: &impl ToString) -> String {
    let id = id.to_string();
    format!("{}…", &id[..id.len().saturating_sub(24)])
}

fn actor_name(entry: &AuditEntry) -> &'static str {
    match entry.actor.kind {
        ActorType::ApiKey => "API key",
        ActorType::Assistant => "Assistant",
        ActorType::Operator => "Operator",
        ActorType::Server => "The server",
        ActorType::ServiceKey => "Service key",
        ActorType::SignInLink => "Sign-in link",
    }
}
