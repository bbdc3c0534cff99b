//! Standard output: tables for people. Remarks go to standard error, so that pipes get the result alone.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write, stdout};

use anyhow::Result;
use comfy_table::{Table, presets};
use serde_json::Value;

/// Standard output was closed by the program that reads it.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub struct ReaderLeft;

pub fn line(text: impl Display) -> Result<()> {
    print(format_args!("{text}\n"))
}

/// Unlike `print!`, this does not panic on a closed pipe.
pub fn print(text: impl Display) -> Result<()> {
    match write!(stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(ReaderLeft.into()),
        written => Ok(written?),
    }
}

/// Names and messages are other people's text, which must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// For text that must reach a pipe unchanged. A terminal gets it [`printable`].
pub fn exact(text: &str) -> Result<()> {
    match stdout().is_terminal() {
        true => line(printable(text)),
        false => line(text),
    }
}

/// One row an item, and one column for each of the dotted paths in `columns`.
pub fn table(items: &[Value], columns: &[&str]) -> Result<()> {
    let heading = columns.iter().map(|path| {
        path.trim_start_matches("data.")
            .replace(['_', '.'], " ")
            .to_uppercase()
    });
    let rows = items
        .iter()
        .map(|item| columns.iter().map(|path| cell(at(item, path))).collect());
    aligned(std::iter::once(heading.collect()).chain(rows))
}

/// One line a field. Those in `first` lead, and nested fields get dotted names.
pub fn record(item: &Value, first: &[&str]) -> Result<()> {
    let mut rows = Vec::new();
    flatten("", item, &mut rows);
    rows.sort_by_key(|row| {
        first
            .iter()
            .position(|name| *name == row[0])
            .unwrap_or(first.len())
    });
    aligned(rows)
}

fn aligned(rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    line(table.trim_fmt())
}

fn at<'a>(item: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(item, |value, name| &value[name])
}

fn flatten(path: &str, value: &Value, rows: &mut Vec<Vec<String>>) {
    let below = |name: &dyn Display| {
        if path.is_empty() {
            name.to_string()
        } else {
            format!("{path}.{name}")
        }
    };
    match value {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(name, value)| flatten(&below(name), value, rows)),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, value)| flatten(&below(&index), value, rows));
        }
        _ => rows.push(vec![printable(path), cell(value)]),
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::Bool(yes) => if *yes { "yes" } else { "no" }.to_owned(),
        Value::String(text) => printable(text),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
