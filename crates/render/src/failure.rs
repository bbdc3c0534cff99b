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
    /// Without its query and credentials, which are often secret.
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

    pub(crate) fn file_too_large() -> Self {
        let message = "The file is over the server's size limit. Use fewer or smaller images.";
        Self::new(Category::ResourceLimit, "file_size_limit", message)
    }
}

/// Why one try at a render stopped.
#[derive(Debug)]
pub(crate) enum Stop {
    /// The browser died, hung or would not start. Not the document's fault, as far as we know.
    BrowserLost(String),
    PageCrashed,
    /// The browser answered a command with an error.
    Refused(String),
    Failed(Failure),
}

impl Stop {
    pub fn is_worth_another_try(&self) -> bool {
        !matches!(self, Self::Failed(_))
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::BrowserLost(how) => {
                Self::new(Category::RendererFailure, "browser_unavailable", how)
            }
            Stop::PageCrashed => Self::new(
                Category::ResourceLimit,
                "memory_limit",
                "The page ran out of memory or crashed. Make the document, its images or its scripts smaller.",
            ),
            Stop::Refused(why) => Self::new(
                Category::RendererFailure,
                "capture_failed",
                format!("The browser gave up: {why}"),
            ),
            Stop::Failed(failure) => failure,
        }
    }
}
