//! What is wrong with a template, its schema or its data, as the API reports it.

use minijinja::ErrorKind;
use serde::{Deserialize, Serialize};

/// Reasons quote names from the source or the schema, which can be of any length.
const MAX_TEXT_CHARS: usize = 240;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Code {
    Syntax,
    MissingData,
    Evaluation,
    InvalidFilterInput,
    DataInvalid,
    SchemaInvalid,
    BrandDataConflict,
    SourceLimit,
    DataLimit,
    OutputLimit,
    WorkLimit,
}

impl Code {
    /// The API's error code.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Syntax => "template_syntax_error",
            Self::MissingData => "template_missing_data",
            Self::Evaluation => "template_evaluation_error",
            Self::InvalidFilterInput => "template_invalid_filter_input",
            Self::DataInvalid => "template_data_invalid",
            Self::SchemaInvalid => "invalid_request",
            Self::BrandDataConflict => "brand_data_conflict",
            Self::SourceLimit => "template_source_limit",
            Self::DataLimit => "template_data_limit",
            Self::OutputLimit => "template_output_limit",
            Self::WorkLimit => "template_work_limit",
        }
    }
}

/// An error in the caller's input. It names locations and rules, and never a value from the data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub code: Code,
    pub message: String,
    pub details: Vec<Detail>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Detail {
    /// `data` or `schema` followed by a JSON Pointer. `None` stands for the source, which each route names its own way.
    pub field: Option<String>,
    pub reason: String,
    /// Counted from 1.
    pub line: Option<u32>,
    /// Counted from 1, in characters.
    pub column: Option<u32>,
}

impl Detail {
    pub(crate) fn new(field: &str, reason: &str) -> Self {
        Self {
            field: Some(truncate(field)),
            reason: truncate(reason),
            line: None,
            column: None,
        }
    }

    /// `before` is the source up to the error. Without it, the error is at the start of `line`.
    fn in_source(reason: &str, before: Option<&str>, line: Option<usize>) -> Self {
        let line = before.map(|text| text.matches('\n').count() + 1).or(line);
        let column = before
            .and_then(|text| text.rsplit('\n').next())
            .map_or(0, |start_of_line| start_of_line.chars().count())
            + 1;
        Self {
            field: None,
            reason: truncate(reason),
            line: line.map(|line| line as u32),
            column: line.and(Some(column as u32)),
        }
    }
}

/// Marks an error as a filter's rejection of its input.
#[derive(Debug, thiserror::Error)]
#[error("invalid filter input")]
pub(crate) struct InvalidFilterInput;

/// Marks an error as the template's own rejection of a field of its data.
#[derive(Debug, thiserror::Error)]
#[error("invalid data")]
pub(crate) struct InvalidData {
    /// A JSON Pointer without its first slash.
    pub field: String,
}

impl Fault {
    pub(crate) fn new(code: Code, message: &str) -> Self {
        Self {
            code,
            message: message.to_owned(),
            details: Vec::new(),
        }
    }

    pub(crate) fn with(mut self, detail: Detail) -> Self {
        self.details.push(detail);
        self
    }

    pub(crate) fn work_limit() -> Self {
        Self::new(
            Code::WorkLimit,
            "The template or its schema needs too much time, memory or nesting. Simplify its loops and patterns.",
        )
    }

    pub(crate) fn output_limit() -> Self {
        Self::new(
            Code::OutputLimit,
            "The template makes over 5 MiB of HTML. Split the document.",
        )
    }

    pub(crate) fn evaluation_at(reason: &str, source: &str, offset: usize) -> Self {
        Self::evaluation().with(Detail::in_source(reason, source.get(..offset), None))
    }

    fn evaluation() -> Self {
        Self::new(
            Code::Evaluation,
            "The template failed. Correct it at the line and column given.",
        )
    }

    pub(crate) fn from_jinja(outermost: &minijinja::Error, source: &str) -> Self {
        // An error inside a block comes wrapped in one that only says so.
        let error = std::iter::successors(Some(outermost), |error| cause(error))
            .last()
            .unwrap_or(outermost);
        let reason = error
            .detail()
            .map_or_else(|| error.kind().to_string(), str::to_owned);
        let marker = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
        if let Some(InvalidData { field }) = marker {
            let message = "The template refuses the data. Correct each field.";
            return Self::new(Code::DataInvalid, message)
                .with(Detail::new(&format!("data/{field}"), &reason));
        }
        let located = if error.line().is_some() {
            error
        } else {
            outermost
        };
        let before = located.range().and_then(|range| source.get(..range.start));
        Self::classify(error, &reason).with(Detail::in_source(&reason, before, located.line()))
    }

    fn classify(error: &minijinja::Error, reason: &str) -> Self {
        match error.kind() {
            ErrorKind::SyntaxError | ErrorKind::BadEscape => Self::new(
                Code::Syntax,
                "The template is not valid Jinja. Correct it at the line and column given.",
            ),
            ErrorKind::OutOfFuel => Self::work_limit(),
            // Calling or unpacking a missing value is reported as a type error, with a note of what was missing.
            kind if kind == ErrorKind::UndefinedError || reason.contains("` is undefined") => {
                Self::new(
                    Code::MissingData,
                    "The template uses a value that the data lacks. Send it, or give it a default(…).",
                )
            }
            _ if std::error::Error::source(error)
                .is_some_and(|cause| cause.is::<InvalidFilterInput>()) =>
            {
                Self::new(
                    Code::InvalidFilterInput,
                    "A filter was given a value that it can't use. Correct the value.",
                )
            }
            _ if ["recursion limit", "too many elements", "too large"]
                .iter()
                .any(|sign| reason.contains(sign)) =>
            {
                Self::work_limit()
            }
            _ => Self::evaluation(),
        }
    }
}

fn cause(error: &minijinja::Error) -> Option<&minijinja::Error> {
    std::error::Error::source(error)?.downcast_ref()
}

fn truncate(text: &str) -> String {
    match text.char_indices().nth(MAX_TEXT_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
