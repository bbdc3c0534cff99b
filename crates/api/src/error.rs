//! Errors as HTTP answers.

use axum::{
    Json,
    http::{
        StatusCode,
        header::{RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use renderhook_service::{Detail, Error};
use serde::Serialize;
use utoipa::ToSchema;

pub type ApiResult<T> = Result<T, ApiError>;

/// A handler does not know the request's id, so the error rides on an empty answer to the layer that does.
#[derive(Debug, Clone)]
pub struct ApiError(pub Error);

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (axum::Extension(self), ()).into_response()
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ErrorEnvelope<'a> {
    #[schema(inline)]
    error: ErrorBody<'a>,
}

#[derive(Serialize, ToSchema)]
struct ErrorBody<'a> {
    code: &'a str,
    /// What to change.
    message: &'a str,
    #[schema(format = "uuid")]
    request_id: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    details: &'a [Detail],
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(inline, nullable = false)]
    retry: Option<Retry>,
}

#[derive(Serialize, ToSchema)]
struct Retry {
    #[schema(minimum = 1, maximum = 60)]
    retry_after_seconds: u8,
}

pub(crate) fn enveloped(error: &Error, request_id: &str) -> Response {
    let status = StatusCode::from_u16(error.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let retry_after = error
        .retry_after_seconds
        .or(matches!(error.status, 429 | 503).then_some(1));
    let body = ErrorBody {
        code: error.code,
        message: &error.message,
        request_id,
        details: &error.details,
        retry: retry_after.map(|retry_after_seconds| Retry {
            retry_after_seconds,
        }),
    };
    let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
    let retry_after = retry_after.map(|seconds| [(RETRY_AFTER, u16::from(seconds))]);
    (
        status,
        challenge,
        retry_after,
        Json(ErrorEnvelope { error: body }),
    )
        .into_response()
}
