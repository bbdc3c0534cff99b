//! What happens around every request: its id, its limits, the error envelope and the log line.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Instant};

use axum::{
    body::HttpBody,
    extract::{MatchedPath, Request, State},
    http::{
        HeaderMap, HeaderName, HeaderValue, Method, StatusCode,
        header::{
            CACHE_CONTROL, CONNECTION, CONTENT_TYPE, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
        },
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use futures_util::FutureExt;
use renderhook_service::{Error, ErrorKind};

use crate::{
    ApiError, Reservation,
    error::{error_response, status_and_code},
    limits::AccountLimits,
};

const MAX_HEADERS: usize = 64;
const MAX_HEADER_BYTES: usize = 32 * 1024;

/// In every request's extensions.
#[derive(Clone, Copy)]
pub(crate) struct RequestId(pub(crate) uuid::Uuid);

pub(crate) async fn around_every_request(
    State(limits): State<Arc<AccountLimits>>,
    mut request: Request,
    next: Next,
) -> Response {
    let started = Instant::now();
    let method = request.method().clone();
    let route = request.extensions().get::<MatchedPath>().cloned();
    let mut buffer = uuid::Uuid::encode_buffer();
    let uuid = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
    let request_id = &*uuid.hyphenated().encode_lower(&mut buffer);
    request.extensions_mut().insert(RequestId(uuid));

    let has_body = !request.body().is_end_stream();
    let reservation = Reservation::new(limits);
    let mut response = run_handler(reservation.clone(), request, next)
        .await
        .unwrap_or_else(|error| ApiError(error).into_response());
    let error = take_error(&mut response);
    if let Some(error) = &error {
        let from_handler = std::mem::replace(&mut response, error_response(error, request_id));
        for name in [
            crate::routes::JOB_HEADER,
            axum::http::header::LOCATION,
            WWW_AUTHENTICATE,
        ] {
            if let Some(value) = from_handler.headers().get(&name) {
                response.headers_mut().insert(name, value.clone());
            }
        }
    }
    let headers = response.headers_mut();
    if has_body && !reservation.is_body_read() {
        // The rest of the body is in the way of another request, and a client that is not told would send one.
        headers.insert(CONNECTION, const { HeaderValue::from_static("close") });
    }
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
    let route = route.as_ref().map_or("(none)", MatchedPath::as_str);
    let status = response.status();
    let code = error.as_ref().map(|error| status_and_code(error.kind).1);
    let cause = error.as_ref().and_then(|error| error.cause.as_deref());
    macro_rules! log {
        ($level:ident) => {
            tracing::$level!(request_id, %method, route, status = status.as_u16(), code, cause, ms = started.elapsed().as_millis() as u64, "request")
        };
    }
    // Reads and publishes come by the thousand a second, and the metrics count them.
    let is_routine = !status.is_client_error()
        && (method == Method::GET || matches!(route, "/v1/events" | "/v1/events/batch"));
    if status.is_server_error() {
        log!(warn)
    } else if is_routine {
        log!(debug)
    } else {
        log!(info)
    }
    response
}

async fn run_handler(
    reservation: Reservation,
    mut request: Request,
    next: Next,
) -> Result<Response, Error> {
    check_headers(request.headers())?;
    request.extensions_mut().insert(reservation.clone());
    let response = AssertUnwindSafe(next.run(request)).catch_unwind().await;
    reservation
        .attach_to(response.map_err(|_| Error::internal("a handler panicked"))?)
        .await
}

fn check_headers(headers: &HeaderMap) -> Result<(), Error> {
    let bytes: usize = headers
        .iter()
        .map(|(name, value)| name.as_str().len() + value.len())
        .sum();
    if headers.len() > MAX_HEADERS || bytes > MAX_HEADER_BYTES {
        let message = "Send at most 64 headers, with at most 32 KiB of names and values.";
        return Err(Error::new(ErrorKind::HeadersTooLarge, message));
    }
    Ok(())
}

/// A handler's error, or one for the router's own empty responses.
fn take_error(response: &mut Response) -> Option<Error> {
    match (
        response.extensions_mut().remove::<ApiError>(),
        response.status(),
    ) {
        (Some(ApiError(error)), _) => Some(error),
        _ if response.headers().contains_key(CONTENT_TYPE) => None,
        (_, StatusCode::NOT_FOUND) => Some(Error::not_found()),
        (_, StatusCode::METHOD_NOT_ALLOWED) => Some(Error::new(
            ErrorKind::MethodNotAllowed,
            "Use one of the methods in the Allow header.",
        )),
        _ => None,
    }
}
