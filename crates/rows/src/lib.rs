//! Reads a CSV or JSON Lines file into one JSON object for each document. No I/O.
//!
//! `table` finds a CSV's separator and header, `columns` matches the headers to the template's fields (`shape`),
//! `grouping` finds each document's lines, `cells` types each value, and `documents` puts the values together. What could
//! be read in two ways is a [`Problem`], and so is what `totals` and `currency` find.

mod cells;
mod columns;
mod currency;
mod dates;
mod documents;
mod grouping;
mod json_lines;
mod naming;
mod numbers;
mod problem;
mod shape;
mod table;
mod totals;

use columns::Column;
pub use dates::DateOrder;
pub use numbers::DecimalMark;
pub use problem::{Place, Problem, Setting};
use serde_json::value::RawValue;

const MAX_LINES: usize = 500_000;
/// Of all rows as JSON, which repeats the headers in each.
const MAX_DATA_BYTES: usize = 128 << 20;

/// What the rows are for.
#[derive(Clone, Copy, Default)]
pub struct Template<'a> {
    /// Its variables give headers their spelling where the schema does not.
    pub source: &'a str,
    /// Gives each value its type. Without it, every value is text.
    pub schema: Option<&'a str>,
}

/// How the file is written, for what cannot be told from the file.
#[derive(Clone, Default)]
pub struct Options {
    /// A label such as `windows-1252`. A byte-order mark overrides it.
    pub encoding: Option<String>,
    pub decimal: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
    pub ignore_unknown_columns: bool,
}

pub struct Rows {
    pub rows: Vec<Row>,
    /// Empty for JSON.
    columns: Vec<Column>,
}

/// One document.
pub struct Row {
    /// Where it starts, counted from 1.
    pub line: usize,
    pub data: Box<RawValue>,
    /// The JSON Pointer of each list item, with the index in its header or else the line that it came from.
    item_origins: Vec<(String, usize)>,
    /// The index of each column that its first line leaves empty, with the line that fills it.
    late_cells: Vec<(usize, usize)>,
}

/// Fails with the first problems of the file, of which there is at least one.
pub fn read(file: &[u8], template: Template, options: &Options) -> Result<Rows, Vec<Problem>> {
    let text = decode(file, options.encoding.as_deref()).map_err(|problem| vec![problem])?;
    let rows = match json_lines::is_json(&text) {
        true => json_lines::read(&text).map_err(|problem| vec![problem])?,
        false => documents::read(&text, template, options)?,
    };
    if rows.rows.is_empty() {
        return Err(vec![Problem::new("The file has no rows of data.")]);
    }
    Ok(rows)
}

/// With line feeds for every kind of line break.
fn decode(file: &[u8], label: Option<&str>) -> Result<String, Problem> {
    if file.starts_with(b"PK\x03\x04") || file.starts_with(b"\xd0\xcf\x11\xe0") {
        return Err(Problem::new(
            "The file is a workbook. Save its sheet as CSV.",
        ));
    }
    let encoding = encoding_rs::Encoding::for_label(label.unwrap_or("utf-8").as_bytes());
    let unknown = || Problem::new("There is no such encoding.").solved_by(Setting::Encoding);
    let (text, encoding, is_malformed) = encoding.ok_or_else(unknown)?.decode(file);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let first_fault = text.find(|c| c == '\0' || (is_malformed && c == '\u{fffd}'));
    let Some(offset) = first_fault else {
        return Ok(text);
    };
    let message = format!(
        "The file is not {} text. Save it as UTF-8.",
        encoding.name()
    );
    let line = 1 + text[..offset].matches('\n').count();
    Err(Problem::new(message)
        .on_line(line)
        .solved_by(Setting::Encoding))
}

impl Rows {
    /// Where in the file a value of a row's data came from, or should have. `pointer` is a JSON Pointer, and may be empty.
    pub fn place_of(&self, row: usize, pointer: &str) -> Place {
        let row = &self.rows[row];
        let found = self
            .columns
            .iter()
            .find_map(|column| column.place_of(row, pointer));
        found.unwrap_or_else(|| Place {
            line: Some(row.line),
            column: None,
            field: (!pointer.is_empty()).then(|| pointer[1..].replace('/', ".")),
        })
    }
}

#[cfg(test)]
mod invoice_tests;
#[cfg(test)]
mod tests;
