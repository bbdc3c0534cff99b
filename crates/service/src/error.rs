//! Why an operation failed. A message says what to change, and never repeats what was sent.

use std::borrow::Cow;

use renderhook_model::Scope;
use serde::Serialize;
use utoipa::ToSchema;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: Cow<'static, str>,
    pub details: Vec<Detail>,
    /// From 1 to 60.
    pub retry_after_seconds: Option<u8>,
    /// For the log, never for the caller.
    pub cause: Option<Box<str>>,
    /// With [`ErrorKind::JobFailed`], the code of the job's own error.
    pub job_code: Option<Box<str>>,
}

/// What went wrong. The `api` crate maps each kind to an HTTP status and an error code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// Only a suspended account can be erased.
    AccountNotSuspended,
    AccountSuspended,
    BatchRowLimit,
    CsrfRejected,
    DownloadExpired,
    /// Someone else changed a field after the form that changes it was shown.
    EditConflict,
    /// The key or the session is valid, and its scope does not cover this.
    Forbidden,
    HeadersTooLarge,
    IdempotencyConflict,
    ImageAssetNotFound,
    /// It cannot be taken or removed, because something else has it or needs it.
    InUse,
    InsufficientCredits,
    Internal,
    InvalidCursor,
    InvalidRequest,
    JavaScriptModeRequired,
    JobNotFinished,
    /// The caller wanted the file as the response, and the job failed or was cancelled.
    JobFailed,
    /// The caller wanted the file as the response, but of another type than the request makes.
    NotAcceptable,
    KeyLimitReached,
    MethodNotAllowed,
    NotFound,
    /// A temporary failure: the same request may succeed later.
    Overloaded,
    /// With the size of the file.
    RangeNotSatisfiable {
        size: u64,
    },
    RateLimited,
    RequestTooLarge,
    StorageLimitReached,
    TemplateNotFound,
    /// The account has reached its limit of queued and running jobs.
    TooManyJobs,
    Unauthorized,
    UnsupportedMediaType,
    WebhookDisabled,
    WebhookLimitReached,
    /// Signed in, but as the operator where an account is needed, or the reverse.
    WrongCaller,
    /// A fault in a template, its schema or its data.
    Template(renderhook_template::Code),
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
    pub fn new(kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Self {
        Self {
            kind,
            message: message.into(),
            details: Vec::new(),
            retry_after_seconds: None,
            cause: None,
            job_code: None,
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

    /// For an error in a part of a request that is the field `parent` of the whole.
    pub(crate) fn inside(mut self, parent: &str) -> Self {
        for detail in &mut self.details {
            detail.field = format!("{parent}.{}", detail.field);
        }
        self
    }

    pub fn with_message(self, message: impl Into<Cow<'static, str>>) -> Self {
        Self {
            message: message.into(),
            ..self
        }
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
        Self::new(ErrorKind::InvalidRequest, message).with_detail(field, reason)
    }

    pub fn invalid_value(field: impl Into<String>, message: impl Into<Cow<'static, str>>) -> Self {
        Self::invalid(field, "invalid value", message)
    }

    /// For a field that asks for a feature of thirds.ai that is not built.
    pub fn not_built(field: &str, feature: &str) -> Self {
        Self::invalid_value(
            field,
            format!(
                "Renderhook does not support {feature}. Leave {field} out. See /docs/thirds-ai."
            ),
        )
    }

    /// The same for an id that is malformed, unknown or someone else's.
    pub fn not_found() -> Self {
        Self::new(
            ErrorKind::NotFound,
            "Nothing was found here. Check the path, the id, and that it belongs to this account.",
        )
    }

    pub fn unauthorized() -> Self {
        Self::new(
            ErrorKind::Unauthorized,
            "Send a valid key for this route, as Authorization: Bearer KEY.",
        )
    }

    pub fn forbidden(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(ErrorKind::Forbidden, message)
    }

    pub fn missing_scope(scope: Scope) -> Self {
        Self::forbidden(format!("This needs a service key with the {scope} scope."))
    }

    pub fn cannot_act() -> Self {
        Self::forbidden(
            "Only a service key or the operator key may send the Renderhook-Account header.",
        )
    }

    pub fn suspended() -> Self {
        Self::new(
            ErrorKind::AccountSuspended,
            "This account is suspended. Ask the operator to make it active.",
        )
    }

    pub fn too_large(what: &str, max_bytes: usize) -> Self {
        let limit = match max_bytes.is_multiple_of(1 << 20) {
            true => format!("{} MiB", max_bytes >> 20),
            false => format!("{} KiB", max_bytes >> 10),
        };
        Self::new(
            ErrorKind::RequestTooLarge,
            format!("{what} is larger than {limit}. Send less."),
        )
    }

    pub fn idempotency_conflict() -> Self {
        Self::new(
            ErrorKind::IdempotencyConflict,
            "This Idempotency-Key was used with a different request. Use a new key.",
        )
    }

    pub fn overloaded(cause: impl ToString) -> Self {
        Self::new(
            ErrorKind::Overloaded,
            "The server cannot take this now. Try again shortly.",
        )
        .retry_after(1)
        .caused_by(cause)
    }

    pub fn internal(cause: impl ToString) -> Self {
        let message = "Something went wrong on the server. Give the request id to its operator.";
        Self::new(ErrorKind::Internal, message).caused_by(cause)
    }
}

impl From<renderhook_store::Error> for Error {
    fn from(error: renderhook_store::Error) -> Self {
        match error {
            renderhook_store::Error::Unavailable(_) | renderhook_store::Error::LockTimeout => {
                Self::overloaded(error)
            }
            renderhook_store::Error::AccountErased => Self::not_found(),
            renderhook_store::Error::StorageLimit { is_temporary } => Self::new(
                ErrorKind::StorageLimitReached,
                match is_temporary {
                    true => {
                        "Files that this account deleted lately still take up its storage. They go after a day, or later if an older batch has rows that can be retried."
                    }
                    false => {
                        "This account's storage is full. Delete images, brand kit files or old template versions, or ask the operator to raise --account-storage."
                    }
                },
            ),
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
