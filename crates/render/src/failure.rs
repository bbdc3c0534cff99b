//! Why a render gave no file.

pub use renderhook_model::ErrorCategory as Category;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub category: Category,
    pub code: &'static str,
    /// For the author of the document: what happened and what to change.
    pub message: String,
    pub assets: Vec<AssetProblem>,
}

/// Something that the document refers to and that is not in the file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct AssetProblem {
    /// Without its query and credentials, which are often secret. For a character that no font has, its code point.
    pub url: String,
    pub reason: String,
}

impl Failure {
    pub fn new(category: Category, code: &'static str, message: impl Into<String>) -> Self {
        Self {
            category,
            code,
            message: message.into(),
            assets: Vec::new(),
        }
    }

    pub(crate) fn out_of_memory(limit_bytes: u64) -> Self {
        let message = format!(
            "The render needed more than {} MiB of memory. Make the document, its images or its scripts smaller, or \
             raise the server's --max-render-memory.",
            limit_bytes >> 20
        );
        Self::new(Category::ResourceLimit, "memory_limit", message)
    }

    pub(crate) fn finishing_failed(cause: impl std::fmt::Display) -> Self {
        let message = format!("The file could not be finished: {cause}");
        Self::new(Category::InternalFailure, "finishing_failed", message)
    }

    pub(crate) fn file_too_large() -> Self {
        let message = "The file is over the server's size limit. Use fewer or smaller images.";
        Self::new(Category::ResourceLimit, "file_size_limit", message)
    }
}

/// Why one try at a render ended without a file.
#[derive(Debug)]
pub(crate) enum RenderError {
    /// The browser died, hung or would not start. Not the document's fault, as far as we know.
    BrowserLost(String),
    PageCrashed,
    /// The browser responded to a command with an error, or with something that makes no sense.
    Protocol(String),
    /// The document's own fault, so another try would end the same way.
    Failed(Failure),
}

impl RenderError {
    pub fn is_retryable(&self) -> bool {
        !matches!(self, Self::Failed(_))
    }
}

impl From<Failure> for RenderError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<RenderError> for Failure {
    fn from(error: RenderError) -> Self {
        match error {
            RenderError::BrowserLost(how) => {
                Self::new(Category::RendererFailure, "browser_unavailable", how)
            }
            RenderError::PageCrashed => Self::new(
                Category::RendererFailure,
                "capture_failed",
                "The page's process ended while it was rendering, twice.",
            ),
            RenderError::Protocol(why) => Self::new(
                Category::RendererFailure,
                "capture_failed",
                format!("The browser gave up: {why}"),
            ),
            RenderError::Failed(failure) => failure,
        }
    }
}
