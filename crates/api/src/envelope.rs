//! What happens around every request: its id, its limits and the error envelope.

use std::{panic::AssertUnwindSafe, sync::Arc};

use axum::{
    body::HttpBody,
    extract::{Request, State},
    http::{
        HeaderMap, HeaderName, HeaderValue, StatusCode,
        header::{
            CACHE_CONTROL, CONNECTION, CONTENT_TYPE, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
        },
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use futures_util::FutureExt;
use renderhook_service::{Error, ErrorKind, Service};

use crate::{
    ApiError, Reservation, ShownError, error::error_response, limits::AccountLimits,
    observing::RequestObservation,
};

const MAX_HEADERS: usize = 64;
const MAX_HEADER_BYTES: usize = 32 * 1024;

/// In every request's extensions.
#[derive(Clone, Copy)]
pub(crate) struct RequestId(pub(crate) uuid::Uuid);

pub(crate) async fn around_every_request(
    State((service, limits)): State<(Service, Arc<AccountLimits>)>,
    mut request: Request,
    next: Next,
) -> Response {
    let mut buffer = uuid::Uuid::encode_buffer();
    let uuid = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
    let request_id = &*uuid.hyphenated().encode_lower(&mut buffer);
    request.extensions_mut().insert(RequestId(uuid));
    let observation = RequestObservation::start(&request, uuid);
    let _master_key = (!request.method().is_safe()).then(|| service.hold_master_key());

    let has_body = !request.body().is_end_stream();
    let reservation = Reservation::new(limits);
    let handler = run_handler(reservation.clone(), request, next);
    let context = observation.context.clone();
    let mut response = context
        .enter(handler)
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

    let error = error.or_else(|| Some(response.extensions_mut().remove::<ShownError>()?.0));
    observation.end(
        &service.http_metrics,
        request_id,
        response.status(),
        error.as_ref(),
    );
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
