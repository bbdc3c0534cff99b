//! Hands the browser a response to a request that it has paused.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::download::Fetched;
use crate::{browser::event::Request, tab::Tab};

/// No header of the server's is passed on but the type: no cookies, no downloads, nothing cached.
pub(super) fn fulfil(tab: &Tab, request: &Request, fetched: &Fetched) {
    match fetched {
        Fetched::File {
            status,
            media_type,
            body,
        } => {
            respond(
                tab,
                request,
                status.as_u16(),
                &[("content-type", media_type)],
                body,
            );
        }
        Fetched::Redirect(next) => respond(tab, request, 302, &[("location", next)], &[]),
    }
}

pub(super) fn is_preflight(request: &Request) -> bool {
    request.request.method == "OPTIONS"
        && header(request, "access-control-request-method").is_some()
}

/// The request that follows a preflight is checked like any other.
pub(super) fn allow_preflight(tab: &Tab, request: &Request) {
    let asked = |name| header(request, name).unwrap_or_default();
    let headers = [
        (
            "access-control-allow-methods",
            asked("access-control-request-method"),
        ),
        (
            "access-control-allow-headers",
            asked("access-control-request-headers"),
        ),
    ];
    respond(tab, request, 204, &headers, &[]);
}

fn respond(tab: &Tab, request: &Request, status: u16, headers: &[(&str, &str)], body: &[u8]) {
    // The document's origin is made up, so no server could have allowed it by name.
    let always = [
        (
            "access-control-allow-origin",
            header(request, "origin").unwrap_or("*"),
        ),
        ("access-control-allow-credentials", "true"),
        ("cache-control", "no-store"),
    ];
    let headers: Vec<_> = headers
        .iter()
        .chain(&always)
        .map(|(name, value)| json!({"name": name, "value": value}))
        .collect();
    let response = json!({
        "requestId": request.request_id,
        "responseCode": status,
        "responsePhrase": "-",
        "responseHeaders": headers,
        "body": BASE64_STANDARD.encode(body),
    });
    tab.send("Fetch.fulfillRequest", response);
}

fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    let mut headers = request.request.headers.iter();
    headers
        .find(|(other, _)| other.eq_ignore_ascii_case(name))
        .map(|(_, value)| &**value)
}
