//! Why an operation did not happen. A message says what to change, and never repeats what was sent.

use std::borrow::Cow;

use serde::Serialize;
use utoipa::ToSchema;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The HTTP status.
    pub status: u16,
    pub code: &'static str,
    pub message: Cow<'static, str>,
    pub details: Vec<Detail>,
    /// From 1 to 60.
    pub retry_after_seconds: Option<u8>,
    /// For the log, never for the caller.
    pub cause: Option<Box<str>>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Detail {
    /// A dotted path into the request.
    pub field: String,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
}

impl Error {
    pub fn new(status: u16, code: &'static str, message: impl Into<Cow<'static, str>>) -> Self {
        Self {
            status,
            code,
            message: message.into(),
            details: Vec::new(),
            retry_after_seconds: None,
            cause: None,
        }
    }

    pub fn with_detail(mut self, field: impl Into<String>, reason: impl Into<String>) -> Self {
        self.details.push(Detail {
            field: field.into(),
            reason: reason.into(),
            line: None,
            column: None,
        });
        self
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        Self {
            retry_after_seconds: Some(seconds.clamp(1, 60) as u8),
            ..self
        }
    }

    pub fn caused_by(self, cause: impl ToString) -> Self {
        Self {
            cause: Some(cause.to_string().into()),
            ..self
        }
    }

    pub fn invalid(
        field: impl Into<String>,
        reason: impl Into<String>,
        message: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self::new(400, "invalid_request", message).with_detail(field, reason)
    }

    pub fn invalid_value(field: impl Into<String>, message: impl Into<Cow<'static, str>>) -> Self {
        Self::invalid(field, "invalid value", message)
    }

    /// The same for an id that is malformed, unknown or someone else's.
    pub fn not_found() -> Self {
        Self::new(
            404,
            "not_found",
            "Nothing was found here. Check the path, the id, and that it belongs to this account.",
        )
    }

    pub fn unauthorized() -> Self {
        Self::new(
            401,
            "unauthorized",
            "Send a valid key for this route, as Authorization: Bearer KEY.",
        )
    }

    pub fn suspended() -> Self {
        Self::new(
            403,
            "account_suspended",
            "This account is suspended. Ask the operator to make it active.",
        )
    }

    pub fn too_large(what: &str, max_bytes: usize) -> Self {
        let limit = match max_bytes.is_multiple_of(1 << 20) {
            true => format!("{} MiB", max_bytes >> 20),
            false => format!("{} KiB", max_bytes >> 10),
        };
        Self::new(
            413,
            "request_too_large",
            format!("{what} is larger than {limit}. Send less."),
        )
    }

    pub fn idempotency_conflict() -> Self {
        Self::new(
            409,
            "idempotency_conflict",
            "This Idempotency-Key was used with a different request. Use a new key.",
        )
    }

    pub fn overloaded(cause: impl ToString) -> Self {
        Self::new(
            503,
            "overloaded",
            "The server cannot take this now. Try again shortly.",
        )
        .retry_after(1)
        .caused_by(cause)
    }

    pub fn internal(cause: impl ToString) -> Self {
        let message = "Something went wrong on the server. Give the request id to its operator.";
        Self::new(500, "internal_error", message).caused_by(cause)
    }
}

impl From<renderhook_store::Error> for Error {
    fn from(error: renderhook_store::Error) -> Self {
        match error {
            renderhook_store::Error::Unavailable(_) => Self::overloaded(error),
            _ => Self::internal(error),
        }
    }
}

/// `store.thing(id).await?.or_not_found()?`
pub(crate) trait Found<T> {
    fn or_not_found(self) -> Result<T>;
}

impl<T> Found<T> for Option<T> {
    fn or_not_found(self) -> Result<T> {
        self.ok_or_else(Error::not_found)
    }
}
