//! The ways in which a request to the API fails.

use std::fmt;
use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{Response, StatusCode};
use serde::Deserialize;
use url::Url;

const MAX_RETRY_AFTER_SECONDS: u64 = 300;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error(
        "the API's address must be an http:// or https:// URL without credentials, a query or a fragment"
    )]
    BadAddress,
    #[error("the key contains invalid characters")]
    BadKey,
    #[error("no response from {origin}: {cause}")]
    NoResponse { origin: String, cause: String },
    #[error("{0}")]
    Refused(ErrorResponse),
    #[error("the response is not what the API sends; check its address")]
    Unexpected,
}

impl ApiError {
    /// Whether the same request may well succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            ApiError::NoResponse { .. } => true,
            ApiError::Refused(response) => {
                response.status.is_server_error() || response.status == 429
            }
            _ => false,
        }
    }

    pub fn retry_after(&self) -> Duration {
        if let ApiError::Refused(response) = self {
            response.retry_after
        } else {
            Duration::ZERO
        }
    }

    /// Keeps the origin and the innermost cause. The whole URL may be a download link, which must not be logged.
    pub fn no_response(url: &Url, error: &reqwest::Error) -> ApiError {
        let causes =
            std::iter::successors(std::error::Error::source(error), |cause| cause.source());
        let cause = causes
            .last()
            .map_or_else(|| "the request failed".to_owned(), ToString::to_string);
        ApiError::NoResponse {
            origin: url.origin().ascii_serialization(),
            cause,
        }
    }
}

/// A response outside 2xx.
#[derive(Debug)]
pub struct ErrorResponse {
    pub status: StatusCode,
    retry_after: Duration,
    /// Absent when something other than the API responded, such as a proxy.
    error_body: Option<Box<ErrorBody>>,
}

#[derive(Debug, Deserialize)]
struct Envelope {
    error: Box<ErrorBody>,
}

#[derive(Debug, Deserialize)]
struct ErrorBody {
    code: String,
    #[serde(default)]
    message: String,
    details: Option<Vec<Detail>>,
}

#[derive(Debug, Deserialize)]
struct Detail {
    field: Option<String>,
    reason: Option<String>,
    line: Option<u64>,
    column: Option<u64>,
}

impl ErrorResponse {
    pub(crate) async fn read(response: Response) -> ErrorResponse {
        let status = response.status();
        let seconds = response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let retry_after = Duration::from_secs(seconds.unwrap_or(0).min(MAX_RETRY_AFTER_SECONDS));
        let error_body = response
            .json::<Envelope>()
            .await
            .ok()
            .map(|envelope| envelope.error);
        ErrorResponse {
            status,
            retry_after,
            error_body,
        }
    }

    /// The field and the reason of each detail that has both.
    pub fn reasons(&self) -> impl Iterator<Item = (&str, &str)> {
        let details = self
            .error_body
            .iter()
            .flat_map(|body| body.details.iter().flatten());
        details.filter_map(|detail| detail.field.as_deref().zip(detail.reason.as_deref()))
    }

    pub fn code(&self) -> Option<&str> {
        self.error_body
            .as_ref()
            .map(|error_body| error_body.code.as_str())
    }
}

impl fmt::Display for ErrorResponse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(error_body) = &self.error_body else {
            return write!(f, "the server returned {}", self.status);
        };
        write!(
            f,
            "{} ({} {})",
            error_body.message,
            self.status.as_u16(),
            error_body.code
        )?;
        for Detail {
            field,
            reason,
            line,
            column,
        } in error_body.details.iter().flatten()
        {
            write!(
                f,
                "\n  {}: {}",
                field.as_deref().unwrap_or("body"),
                reason.as_deref().unwrap_or("invalid")
            )?;
            if let Some(line) = line {
                write!(f, " at line {line}")?;
            }
            if let Some(column) = column {
                write!(f, ", column {column}")?;
            }
        }
        Ok(())
    }
}
