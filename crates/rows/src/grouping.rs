//! Finds the lines of each document.
//!
//! A line is a document, unless a header such as `items.price` leads into a list. Then each line is an item, and lines
//! that agree in their other columns are one document. An empty cell agrees with any.

use std::collections::HashMap;

use crate::{
    Problem,
    columns::{Column, Step},
    problem::{MAX_PROBLEMS, quoted},
    shape::folded,
    table::Record,
};

/// One of each list, joined, names a field that identifies a document: `number`, `invoice_no`, `order.id`.
const DOCUMENT_WORDS: [&str; 7] = [
    "document",
    "invoice",
    "receipt",
    "statement",
    "",
    "quote",
    "order",
];
const IDENTIFIER_WORDS: [&str; 4] = ["id", "no", "nr", "number"];

pub(crate) struct Document<'a> {
    pub lines: Vec<&'a Record>,
    /// By a column's index, the line that fills it where the first line does not.
    late: Vec<(usize, &'a Record)>,
}

impl<'a> Document<'a> {
    fn new(first: &'a Record) -> Self {
        Self {
            lines: vec![first],
            late: Vec::new(),
        }
    }

    /// The line that gives `column` its value for the item on `line`.
    pub fn source(&self, line: &'a Record, column: &Column) -> &'a Record {
        if column.repeats() {
            line
        } else {
            self.shared_source(column)
        }
    }

    pub fn late_cells(&self) -> Vec<(usize, usize)> {
        self.late
            .iter()
            .map(|(index, record)| (*index, record.line))
            .collect()
    }

    fn shared_source(&self, column: &Column) -> &'a Record {
        let late = self.late.iter().find(|(index, _)| *index == column.index);
        late.map_or(self.lines[0], |(_, record)| record)
    }

    fn cell(&self, column: &Column) -> &'a str {
        self.shared_source(column).cell(column.index)
    }

    /// The first column in which both have a value, and not the same.
    fn conflict<'c>(&self, record: &Record, shared: &[&'c Column]) -> Option<&'c Column> {
        shared.iter().copied().find(|column| {
            let ours = self.cell(column);
            let theirs = record.cell(column.index);
            !ours.is_empty() && !theirs.is_empty() && ours != theirs
        })
    }

    fn add(&mut self, record: &'a Record, shared: &[&Column]) {
        for column in shared {
            if self.cell(column).is_empty() && !record.cell(column.index).is_empty() {
                self.late.push((column.index, record));
            }
        }
        self.lines.push(record);
    }
}

/// In the order of their first lines.
pub(crate) fn group<'a>(
    body: &'a [Record],
    columns: &[Column],
) -> Result<Vec<Document<'a>>, Vec<Problem>> {
    if !columns.iter().any(Column::repeats) {
        return Ok(body.iter().map(Document::new).collect());
    }
    let shared = Vec::from_iter(columns.iter().filter(|column| !column.repeats()));
    let identifier = identifier(&shared);
    // What finds a document whose lines are apart: its identifier, or else all of its shared cells.
    let key = |cell: &dyn Fn(&Column) -> &'a str| -> Vec<&'a str> {
        match identifier.map(cell).filter(|id| !id.is_empty()) {
            Some(id) => vec![id],
            None => shared.iter().map(|column| cell(column)).collect(),
        }
    };
    let mut documents = Vec::<Document>::new();
    let mut by_key = HashMap::new();
    let mut current: Option<usize> = None;
    let mut problems = Vec::new();
    for record in body {
        let above = current.filter(|index| documents[*index].conflict(record, &shared).is_none());
        let earlier = || {
            by_key
                .get(&key(&|column| record.cell(column.index)))
                .copied()
        };
        let index = above.or_else(earlier).unwrap_or(documents.len());
        match documents.get_mut(index) {
            None => documents.push(Document::new(record)),
            Some(document) => {
                let conflict = document.conflict(record, &shared);
                problems.extend(conflict.map(|column| disagreement(document, record, column)));
                document.add(record, &shared);
            }
        }
        if problems.len() == MAX_PROBLEMS {
            break;
        }
        by_key
            .entry(key(&|column| documents[index].cell(column)))
            .or_insert(index);
        current = Some(index);
    }
    if problems.is_empty() {
        Ok(documents)
    } else {
        Err(problems)
    }
}

/// The column with each document's own number. `invoice_no` goes before a bare `number`, and that before `order_no`,
/// which an invoice may only refer to.
fn identifier<'c>(shared: &[&'c Column]) -> Option<&'c Column> {
    let name = |column: &Column| -> String {
        let fields = column.target.path.iter().map(|step| match step {
            Step::Field(name) => folded(name),
            Step::Index(_) | Step::Line => ".".into(),
        });
        fields.collect()
    };
    DOCUMENT_WORDS.iter().find_map(|document| {
        shared.iter().copied().find(|column| {
            name(column)
                .strip_prefix(document)
                .is_some_and(|rest| IDENTIFIER_WORDS.contains(&rest))
        })
    })
}

fn disagreement(document: &Document, record: &Record, column: &Column) -> Problem {
    let message = format!(
        "{} differs from {} on line {}, which has the same number. Correct one, or give each document its own number.",
        quoted(record.cell(column.index)),
        quoted(document.cell(column)),
        document.shared_source(column).line,
    );
    Problem::new(message).at(column.place(record.line))
}
