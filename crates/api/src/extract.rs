//! The parts of a request, with our errors in place of the framework's.

use std::time::Duration;

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::{FromRequest, FromRequestParts, Request},
    http::{
        HeaderMap,
        header::{CONTENT_TYPE, RANGE},
        request::Parts,
    },
    response::{IntoResponseParts, ResponseParts},
};
use http_body_util::BodyExt;
use renderhook_service::{
    ByteRange, Error, ErrorKind,
    input::{IdempotencyKey, invalid_field, parse_json},
};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use crate::{ApiError, ApiResult, Reservation};

pub const SMALL_BODY: usize = 16 * 1024;
/// A body gets this long, and more for each byte that has come, so a trickle ends soon and a slow link still works.
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const MIN_BYTES_PER_SECOND: usize = 32 * 1024;

/// A JSON body of at most `LIMIT` bytes. Put it after the caller's extractor, so that strangers' bodies are never read.
pub struct JsonBody<T, const LIMIT: usize = SMALL_BODY>(pub T);

impl<S: Send + Sync, T: DeserializeOwned, const LIMIT: usize> FromRequest<S>
    for JsonBody<T, LIMIT>
{
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> ApiResult<Self> {
        Ok(Self(parse_json(&read_json(request, LIMIT).await?)?))
    }
}

/// A small JSON body that may be left out, or empty.
pub struct OptionalJsonBody<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Default> FromRequest<S> for OptionalJsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> ApiResult<Self> {
        let (head, body) = request.into_parts();
        let bytes = read_body(&head, body, SMALL_BODY).await?;
        if bytes.trim_ascii().is_empty() {
            return Ok(Self(T::default()));
        }
        let request = Request::from_parts(head, bytes.into());
        let JsonBody(parsed) = JsonBody::<T>::from_request(request, state).await?;
        Ok(Self(parsed))
    }
}

/// The bytes of a body that says it is JSON.
pub(crate) async fn read_json(request: Request, limit: usize) -> Result<Bytes, Error> {
    if !media_type(request.headers()).eq_ignore_ascii_case("application/json") {
        let message = "Send the body with Content-Type: application/json.";
        return Err(Error::new(ErrorKind::UnsupportedMediaType, message));
    }
    let (head, body) = request.into_parts();
    read_body(&head, body, limit).await
}

/// The `Content-Type` without its parameters.
pub fn media_type(headers: &HeaderMap) -> &str {
    let content_type = headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    content_type.split(';').next().unwrap_or_default().trim()
}

pub async fn read_body(head: &Parts, mut body: Body, limit: usize) -> Result<Bytes, Error> {
    let too_large = || Error::too_large("The request's body", limit);
    let incomplete = |why| Error::invalid("body", "invalid value", why);
    let declared = body.size_hint().lower();
    if declared > limit as u64 {
        return Err(too_large());
    }
    let reservation = Reservation::of(&head.extensions);
    let mut reserved = SMALL_BODY;
    if declared > reserved as u64 {
        reserved = declared as usize;
        reservation.reserve_body(reserved).await?;
    }
    let mut started = Instant::now();
    let mut bytes = Vec::new();
    loop {
        let deadline = started
            + BODY_TIMEOUT
            + Duration::from_secs((bytes.len() / MIN_BYTES_PER_SECOND) as u64);
        let frame = timeout_at(deadline, body.frame())
            .await
            .map_err(|_| incomplete("The body came too slowly. Send it again."))?;
        let Some(frame) = frame else {
            reservation.note_body_read();
            return Ok(bytes.into());
        };
        let frame = frame.map_err(|_| incomplete("The body was cut off. Send it again."))?;
        let Ok(chunk) = frame.into_data() else {
            continue;
        };
        if bytes.len() + chunk.len() > limit {
            return Err(too_large());
        }
        if bytes.len() + chunk.len() > reserved {
            // A chunked body does not say how large it will be.
            reserved = limit;
            reservation.reserve_body(reserved).await?;
            started = Instant::now();
        }
        if bytes.is_empty() && body.is_end_stream() {
            reservation.note_body_read();
            return Ok(chunk);
        }
        // For all that is declared, so that it is copied once.
        bytes.reserve(chunk.len() + body.size_hint().lower() as usize);
        bytes.extend_from_slice(&chunk);
    }
}

/// The variable parts of the path. One that cannot be read names nothing, so it is a 404.
pub struct Path<T = String>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> ApiResult<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|_| Error::not_found())?.0))
    }
}

pub struct Query<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let query = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs));
        Ok(Self(query.map_err(|error| invalid_field(&error))?))
    }
}

/// The `Idempotency-Key` header, if there is one.
pub struct Idempotency(pub Option<IdempotencyKey>);

impl<S: Send + Sync> FromRequestParts<S> for Idempotency {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        Ok(Self(
            parts
                .headers
                .get("idempotency-key")
                .map(|key| IdempotencyKey::parse(key.as_bytes()))
                .transpose()?,
        ))
    }
}

/// The `Range` header, if there is one that can be served.
pub struct WantedRange(pub Option<ByteRange>);

impl<S: Send + Sync> FromRequestParts<S> for WantedRange {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        let header = parts
            .headers
            .get(RANGE)
            .and_then(|value| value.to_str().ok());
        Ok(Self(header.and_then(ByteRange::parse)))
    }
}

/// Adds `Idempotency-Replayed: true` to the response to a repeated request.
pub struct Replayed(pub bool);

impl IntoResponseParts for Replayed {
    type Error = <[(&'static str, &'static str); 1] as IntoResponseParts>::Error;

    fn into_response_parts(self, parts: ResponseParts) -> Result<ResponseParts, Self::Error> {
        self.0
            .then_some([("idempotency-replayed", "true")])
            .into_response_parts(parts)
    }
}
