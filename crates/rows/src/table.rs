//! Splits CSV text into cells, and finds its separator and its header.

use csv::{ReaderBuilder, StringRecord};

use crate::{MAX_LINES, Problem, columns::Fields};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// Titles and notes may come first.
const MAX_LINES_ABOVE_HEADER: usize = 20;
const MAX_COLUMNS: usize = 1000;

pub(crate) struct Record {
    /// Where it starts, counted from 1.
    pub line: usize,
    cells: StringRecord,
}

pub(crate) struct Table {
    pub header: Record,
    pub body: Vec<Record>,
}

impl Record {
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(clean)
    }

    /// Empty past the end of a short line.
    pub fn cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", clean)
    }

    /// Up to its last cell with a value.
    fn width(&self) -> usize {
        let filled = self
            .cells()
            .enumerate()
            .filter(|(_, cell)| !cell.is_empty());
        filled.last().map_or(0, |(index, _)| index + 1)
    }
}

/// Trimmed, and without the `="00123"` that keeps a spreadsheet from dropping zeros.
fn clean(cell: &str) -> &str {
    let cell = cell.trim();
    let formula = cell
        .strip_prefix("=\"")
        .and_then(|rest| rest.strip_suffix('"'));
    formula.filter(|text| !text.contains('"')).unwrap_or(cell)
}

/// Those that have a value, each with its text.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (Record, &str)> {
    let mut reader = ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut line = 1;
    let all = std::iter::from_fn(move || {
        let start = reader.position().byte() as usize;
        let mut cells = StringRecord::new();
        // Text in memory, with lines of any length, cannot fail.
        reader.read_record(&mut cells).ok()?.then_some(())?;
        let read = &text[start..reader.position().byte() as usize];
        let written = read.trim_start_matches('\n');
        let first_line = line + read.len() - written.len();
        line += read.matches('\n').count();
        Some((
            Record {
                line: first_line,
                cells,
            },
            written,
        ))
    });
    all.filter(|(record, _)| record.width() > 0)
}

/// The header is the first line that names the most of the template's fields. Returns its separator, its line and
/// how many it names.
fn find_header(text: &str, fields: &Fields) -> Option<(u8, usize, usize)> {
    let candidates = SEPARATORS.into_iter().flat_map(|separator| {
        let top = records(text, separator).take(MAX_LINES_ABOVE_HEADER + 1);
        top.map(move |(record, _)| {
            let known = record
                .cells()
                .take(MAX_COLUMNS)
                .filter(|cell| fields.knows(cell));
            // Among equals, a line with one cell is a title, or was split at the wrong separator.
            let filled = record.cells().filter(|cell| !cell.is_empty()).count();
            (known.count(), filled.min(2), separator, record.line)
        })
    });
    let best = candidates
        .min_by_key(|&(known, filled, _, line)| (std::cmp::Reverse((known, filled)), line));
    best.map(|(known, _, separator, line)| (separator, line, known))
}

impl Table {
    pub fn read(text: &str, fields: &Fields) -> Result<Self, Problem> {
        let empty = || Problem::new("The file is empty.");
        let (separator, header_line, known) = find_header(text, fields).ok_or_else(empty)?;
        if let Some(expected) = fields.expected_headers().filter(|_| known == 0) {
            return Err(Problem::new(format!(
                "The file has no header line that names a field. {expected}"
            )));
        }
        let mut records =
            records(text, separator).skip_while(|(record, _)| record.line < header_line);
        let (header, _) = records.next().ok_or_else(empty)?;
        if header.cells.len() > MAX_COLUMNS {
            return Err(Problem::new("The header has over 1,000 columns.").on_line(header.line));
        }
        let mut body = Vec::new();
        for (record, written) in records {
            if let Some(message) = fault(&record, written, &header, separator) {
                return Err(Problem::new(message).on_line(record.line));
            }
            if body.len() == MAX_LINES {
                return Err(Problem::new("The file has over 500,000 lines. Split it."));
            }
            // Files that were joined together repeat their header.
            if !record.cells().eq(header.cells()) {
                body.push(record);
            }
        }
        Ok(Self { header, body })
    }
}

/// What would put a line's values in the wrong fields.
fn fault(record: &Record, written: &str, header: &Record, separator: u8) -> Option<String> {
    if has_stray_quote(written, char::from(separator)) {
        return Some(
            "A quoted value is not closed where it should be. Write each quote inside one as two."
                .into(),
        );
    }
    let found = record.cells.len();
    let expected = header.width();
    if record.width() > header.cells.len() {
        let separator = char::from(separator);
        return Some(format!(
            "It has {found} values, and the header {expected}. Put quotes around a value that has {separator:?} in it."
        ));
    }
    (found < expected).then(|| {
        format!("It has {found} of the header's {expected} values. Give it the rest, even if empty, or remove it.")
    })
}

/// The CSV library reads on past such a quote, and so would take the lines that follow for one value.
fn has_stray_quote(mut rest: &str, separator: char) -> bool {
    loop {
        if let Some(mut quoted) = rest.strip_prefix('"') {
            rest = loop {
                match quoted.split_once('"') {
                    None => return true,
                    Some((_, after)) if after.starts_with('"') => quoted = &after[1..],
                    Some((_, after)) => break after.trim_start_matches(' '),
                }
            };
            if !rest.is_empty() && !rest.starts_with([separator, '\n']) {
                return true;
            }
        }
        match rest.split_once(separator) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
}
