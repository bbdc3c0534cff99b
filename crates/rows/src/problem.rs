//! What is wrong with a file, and where.

use std::fmt;

/// Reading stops after this many.
pub(crate) const MAX_PROBLEMS: usize = 20;
const MAX_QUOTED_CHARACTERS: usize = 40;

#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub place: Place,
    pub message: String,
    /// The option that would settle it. Each front end has its own name for that.
    pub setting: Option<Setting>,
}

/// Lines and columns are counted from 1.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Place {
    pub line: Option<usize>,
    pub column: Option<usize>,
    /// The column's header, or the field's dotted path.
    pub field: Option<String>,
}

/// A field of [`Options`](crate::Options).
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Setting {
    Encoding,
    Decimal,
    DateOrder,
    IgnoreUnknownColumns,
}

impl Problem {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            place: Place::default(),
            message: message.into(),
            setting: None,
        }
    }

    pub(crate) fn on_line(mut self, line: usize) -> Self {
        self.place.line = Some(line);
        self
    }

    pub(crate) fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }

    pub(crate) fn solved_by(mut self, setting: Setting) -> Self {
        self.setting = Some(setting);
        self
    }
}

/// Such as `line 7, column 3 (amount): `, ready for a message to follow. Empty for the file as a whole.
impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(line) = self.line else {
            return Ok(());
        };
        write!(formatter, "line {line}")?;
        if let Some(column) = self.column {
            write!(formatter, ", column {column}")?;
        }
        if let Some(field) = &self.field {
            write!(formatter, " ({field})")?;
        }
        formatter.write_str(": ")
    }
}

/// A value from the file, short enough for a message.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARACTERS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
