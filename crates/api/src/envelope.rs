//! What happens around every request: its id, its limits, the error envelope and the log line.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Instant};

use axum::{
    extract::{MatchedPath, Request, State},
    http::{
        HeaderMap, HeaderName, HeaderValue, Method, StatusCode,
        header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use futures_util::FutureExt;
use renderhook_service::Error;

use crate::{ApiError, Holdings, error::enveloped, holdings::Capacity};

const MAX_HEADERS: usize = 64;
const MAX_HEADER_BYTES: usize = 32 * 1024;

pub(crate) async fn around_every_request(
    State(capacity): State<Arc<Capacity>>,
    request: Request,
    next: Next,
) -> Response {
    let (started, method) = (Instant::now(), request.method().clone());
    let route = request.extensions().get::<MatchedPath>().cloned();
    let mut buffer = uuid::Uuid::encode_buffer();
    let request_id = &*uuid::Builder::from_random_bytes(rand::random())
        .as_uuid()
        .hyphenated()
        .encode_lower(&mut buffer);

    let mut response = answer(capacity, request, next)
        .await
        .unwrap_or_else(|error| ApiError(error).into_response());
    let error = take_error(&mut response);
    if let Some(error) = &error {
        response = enveloped(error, request_id);
    }
    let headers = response.headers_mut();
    headers.insert(
        const { HeaderName::from_static("x-request-id") },
        request_id.parse().expect("a UUID is ASCII"),
    );
    headers.insert(
        X_CONTENT_TYPE_OPTIONS,
        const { HeaderValue::from_static("nosniff") },
    );
    headers
        .entry(CACHE_CONTROL)
        .or_insert(const { HeaderValue::from_static("no-store") });

    // The route's pattern, never the path: a path can be a download link.
    let (route, status) = (
        route.as_ref().map_or("(none)", MatchedPath::as_str),
        response.status().as_u16(),
    );
    let (code, cause) = (
        error.as_ref().map(|error| error.code),
        error.as_ref().and_then(|error| error.cause.as_deref()),
    );
    macro_rules! log {
        ($level:ident) => {
            tracing::$level!(request_id, %method, route, status, code, cause, ms = started.elapsed().as_millis() as u64, "request")
        };
    }
    match status {
        500.. => log!(warn),
        // Reads and publishes come by the thousand a second, and the metrics count them.
        ..400 if method == Method::GET || route == "/v1/events" => log!(debug),
        _ => log!(info),
    }
    response
}

async fn answer(
    capacity: Arc<Capacity>,
    mut request: Request,
    next: Next,
) -> Result<Response, Error> {
    check_headers(request.headers())?;
    let holdings = Holdings::new(capacity);
    request.extensions_mut().insert(holdings.clone());
    let response = AssertUnwindSafe(next.run(request)).catch_unwind().await;
    holdings
        .cover(response.map_err(|_| Error::internal("a handler panicked"))?)
        .await
}

fn check_headers(headers: &HeaderMap) -> Result<(), Error> {
    let bytes: usize = headers
        .iter()
        .map(|(name, value)| name.as_str().len() + value.len())
        .sum();
    if headers.len() > MAX_HEADERS || bytes > MAX_HEADER_BYTES {
        let message = "Send at most 64 headers, with at most 32 KiB of names and values.";
        return Err(Error::new(431, "request_headers_too_large", message));
    }
    Ok(())
}

/// A handler's error, or one for the router's own empty answers.
fn take_error(response: &mut Response) -> Option<Error> {
    match (
        response.extensions_mut().remove::<ApiError>(),
        response.status(),
    ) {
        (Some(ApiError(error)), _) => Some(error),
        _ if response.headers().contains_key(CONTENT_TYPE) => None,
        (_, StatusCode::NOT_FOUND) => Some(Error::not_found()),
        (_, StatusCode::METHOD_NOT_ALLOWED) => Some(Error::new(
            405,
            "method_not_allowed",
            "Use one of the methods in the Allow header.",
        )),
        _ => None,
    }
}
