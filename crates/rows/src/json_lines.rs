//! Reads one JSON object after another, or an array of them. Values are passed on as they were written.

use renderhook_model::json::up_to_one_too_many;
use serde_json::{Deserializer, value::RawValue};

use crate::{MAX_LINES, Place, Problem, Row, Rows};

pub(crate) fn is_json(text: &str) -> bool {
    let text = text.trim_start();
    let first_row = text.strip_prefix('[').unwrap_or(text).trim_start();
    // After a comment or a code fence, the error should be about that, and not about a CSV's header.
    let follows_a_note = text.starts_with(['#', '/', '`'])
        && text
            .lines()
            .nth(1)
            .is_some_and(|line| line.starts_with(['{', '[']));
    first_row.starts_with(['{', ']']) || follows_a_note
}

pub(crate) fn read(text: &str) -> Result<Rows, Problem> {
    let values = split(text).map_err(malformed)?;
    if values.len() > MAX_LINES {
        return Err(Problem::new("The file has over 500,000 rows. Split it."));
    }
    let mut line = 1;
    let mut counted_to = 0;
    let mut rows = Vec::new();
    for value in values {
        // A raw value is a slice of the text.
        let start = value.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[counted_to..start].matches('\n').count();
        counted_to = start;
        if !value.get().starts_with('{') {
            return Err(Problem::new("A row must be a JSON object, in braces.").on_line(line));
        }
        rows.push(Row {
            line,
            data: value.to_owned(),
            item_origins: Vec::new(),
            late_cells: Vec::new(),
        });
    }
    Ok(Rows {
        rows,
        columns: Vec::new(),
    })
}

fn split(text: &str) -> serde_json::Result<Vec<&RawValue>> {
    let mut json = Deserializer::from_str(text);
    if !text.trim_start().starts_with('[') {
        return json.into_iter().take(MAX_LINES + 1).collect();
    }
    let values = up_to_one_too_many::<MAX_LINES, _, _>(&mut json)?;
    json.end()?;
    Ok(values)
}

fn malformed(error: serde_json::Error) -> Problem {
    let reason = error.to_string();
    let reason = reason
        .rsplit_once(" at line ")
        .map_or(&*reason, |(reason, _)| reason);
    Problem::new(format!("This is not valid JSON: {reason}.")).at(Place {
        line: Some(error.line()),
        column: Some(error.column().max(1)),
        field: None,
    })
}
