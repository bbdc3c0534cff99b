//! Errors as HTTP responses. This is the only place that gives an error its status and its code.

use axum::{
    Json,
    http::{
        StatusCode,
        header::{CONTENT_RANGE, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use renderhook_service::{Detail, Error, ErrorKind};
use serde::Serialize;
use utoipa::ToSchema;

pub type ApiResult<T> = Result<T, ApiError>;

/// A handler does not know the request's id, so the error travels on an empty response to the layer that does.
#[derive(Debug, Clone)]
pub struct ApiError(pub Error);

/// On a response that shows the error in its own way, so that the request's log line still names it.
#[derive(Clone)]
pub struct ShownError(pub Error);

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
pub(crate) struct ErrorBody<'a> {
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

/// The HTTP status of an error, and the `code` in its body.
pub fn status_and_code(kind: ErrorKind) -> (StatusCode, &'static str) {
    use ErrorKind::*;
    match kind {
        Template(code) => (StatusCode::BAD_REQUEST, code.as_str()),
        InvalidRequest => (StatusCode::BAD_REQUEST, "invalid_request"),
        BatchRowLimit => (StatusCode::BAD_REQUEST, "batch_row_limit"),
        InvalidCursor => (StatusCode::BAD_REQUEST, "invalid_cursor"),
        JavaScriptModeRequired => (StatusCode::BAD_REQUEST, "javascript_mode_required"),
        Unauthorized => (StatusCode::UNAUTHORIZED, "unauthorized"),
        InsufficientCredits => (StatusCode::PAYMENT_REQUIRED, "insufficient_credits"),
        Forbidden => (StatusCode::FORBIDDEN, "forbidden"),
        WrongCaller => (StatusCode::FORBIDDEN, "unauthorized"),
        AccountSuspended => (StatusCode::FORBIDDEN, "account_suspended"),
        CsrfRejected => (StatusCode::FORBIDDEN, "csrf_rejected"),
        DownloadExpired => (StatusCode::FORBIDDEN, "download_expired"),
        NotFound => (StatusCode::NOT_FOUND, "not_found"),
        ImageAssetNotFound => (StatusCode::NOT_FOUND, "image_asset_not_found"),
        TemplateNotFound => (StatusCode::NOT_FOUND, "template_not_found"),
        MethodNotAllowed => (StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed"),
        AccountNotSuspended => (StatusCode::CONFLICT, "invalid_request"),
        EditConflict => (StatusCode::CONFLICT, "edit_conflict"),
        IdempotencyConflict => (StatusCode::CONFLICT, "idempotency_conflict"),
        InUse => (StatusCode::CONFLICT, "in_use"),
        JobNotFinished => (StatusCode::CONFLICT, "job_not_finished"),
        JobFailed => (StatusCode::UNPROCESSABLE_ENTITY, "job_cancelled"),
        NotAcceptable => (StatusCode::NOT_ACCEPTABLE, "not_acceptable"),
        KeyLimitReached => (StatusCode::CONFLICT, "key_limit_reached"),
        StorageLimitReached => (StatusCode::CONFLICT, "storage_limit_reached"),
        WebhookDisabled => (StatusCode::CONFLICT, "webhook_disabled"),
        WebhookLimitReached => (StatusCode::CONFLICT, "webhook_limit_reached"),
        RequestTooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "request_too_large"),
        UnsupportedMediaType => (StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_media_type"),
        RangeNotSatisfiable { .. } => (StatusCode::RANGE_NOT_SATISFIABLE, "range_not_satisfiable"),
        TooManyJobs => (StatusCode::TOO_MANY_REQUESTS, "account_concurrency_limited"),
        RateLimited => (StatusCode::TOO_MANY_REQUESTS, "rate_limited"),
        HeadersTooLarge => (
            StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
            "request_headers_too_large",
        ),
        Internal => (StatusCode::INTERNAL_SERVER_ERROR, "internal_error"),
        Overloaded => (StatusCode::SERVICE_UNAVAILABLE, "overloaded"),
    }
}

impl<'a> ErrorBody<'a> {
    pub(crate) fn new(error: &'a Error, request_id: &'a str) -> Self {
        let (status, code) = status_and_code(error.kind);
        let is_temporary = matches!(
            status,
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
        );
        let retry_after = error.retry_after_seconds.or(is_temporary.then_some(1));
        Self {
            code: error.job_code.as_deref().unwrap_or(code),
            message: &error.message,
            request_id,
            details: &error.details,
            retry: retry_after.map(|retry_after_seconds| Retry {
                retry_after_seconds,
            }),
        }
    }
}

pub(crate) fn error_response(error: &Error, request_id: &str) -> Response {
    let (status, _) = status_and_code(error.kind);
    let body = ErrorBody::new(error, request_id);
    let retry_after = body.retry.as_ref().map(|retry| retry.retry_after_seconds);
    let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
    let retry_after = retry_after.map(|seconds| [(RETRY_AFTER, u16::from(seconds))]);
    let content_range = match error.kind {
        ErrorKind::RangeNotSatisfiable { size } => {
            Some([(CONTENT_RANGE, format!("bytes */{size}"))])
        }
        _ => None,
    };
    (
        status,
        content_range,
        challenge,
        retry_after,
        Json(ErrorEnvelope { error: body }),
    )
        .into_response()
}
