//! Puts a CSV's cells together into documents.
//!
//! A line is a document, unless a header such as `items.price` leads into a list. Then each line is an item, and lines
//! that agree in their other columns are one document.

use std::collections::{BTreeMap, HashMap};

use serde_json::{json, value::RawValue};

use crate::{
    MAX_DATA_BYTES, Options, Problem, Row, Rows, Template,
    cells::Conventions,
    columns::{Column, Fields, Step, pointer_segment},
    problem::MAX_PROBLEMS,
    shape::Kind,
    table::{Record, Table},
};

pub(crate) fn read(
    text: &str,
    template: Template,
    options: &Options,
) -> Result<Rows, Vec<Problem>> {
    let fields = Fields::of(template);
    let Table { header, body } = Table::read(text, &fields).map_err(|problem| vec![problem])?;
    let is_filled = |index| body.iter().any(|record| !record.cell(index).is_empty());
    let columns = fields.columns(&header, is_filled, options)?;
    let conventions = Conventions::of(&body, &columns, options);
    let mut problems = Vec::new();
    let mut rows = Vec::new();
    let mut data_bytes = 0;
    for lines in group(&body, &columns) {
        let mut root = Node::Object(Vec::new());
        for (number, record) in lines.iter().enumerate() {
            for column in columns
                .iter()
                .filter(|column| number == 0 || column.repeats())
            {
                match value(record, column, &conventions) {
                    Ok(Some(json)) => {
                        data_bytes += json.len() + column.header.len();
                        root.insert(&column.target.path, record.line, json);
                    }
                    Ok(None) => {}
                    Err(problem) => report(&mut problems, problem.at(column.place(record.line))),
                }
            }
            if data_bytes > MAX_DATA_BYTES {
                problems.push(Problem::new(
                    "The file makes over 128 MiB of data. Split it.",
                ));
            }
            if problems.len() >= MAX_PROBLEMS || data_bytes > MAX_DATA_BYTES {
                return Err(problems);
            }
        }
        rows.push(root.into_row(lines[0].line));
    }
    if problems.is_empty() {
        Ok(Rows { rows, columns })
    } else {
        Err(problems)
    }
}

/// One option settles all of the values that need it, so only the first of those is reported.
fn report(problems: &mut Vec<Problem>, problem: Problem) {
    if problem.setting.is_none()
        || problems
            .iter()
            .all(|other| other.setting != problem.setting)
    {
        problems.push(problem);
    }
}

/// `None` leaves the field out, so that the schema says whether it may be.
fn value(
    record: &Record,
    column: &Column,
    conventions: &Conventions,
) -> Result<Option<String>, Problem> {
    let target = &column.target;
    let is_in_list = target
        .path
        .iter()
        .any(|step| !matches!(step, Step::Field(_)));
    match record.cell(column.index) {
        // An empty cell must not be what makes a list item.
        "" if is_in_list => Ok(None),
        "" if target.empty_is_null => Ok(Some("null".into())),
        "" if target.kind != Kind::Untyped => Ok(None),
        text => conventions.json(text, target.kind).map(Some),
    }
}

/// The lines of each document, in the order of their first.
fn group<'a>(body: &'a [Record], columns: &[Column]) -> Vec<Vec<&'a Record>> {
    if !columns.iter().any(Column::repeats) {
        return body.iter().map(|record| vec![record]).collect();
    }
    let shared = |record: &'a Record| -> Vec<&'a str> {
        let columns = columns.iter().filter(|column| !column.repeats());
        columns.map(|column| record.cell(column.index)).collect()
    };
    let mut documents = Vec::<Vec<&Record>>::new();
    let mut by_shared_cells = HashMap::new();
    let mut current: Option<usize> = None;
    for record in body {
        let cells = shared(record);
        // People leave out what the line above has already said.
        let continues = |index: &usize| {
            let mut pairs = cells.iter().zip(shared(documents[*index][0]));
            pairs.all(|(cell, above)| cell.is_empty() || *cell == above)
        };
        let index = match current.filter(continues) {
            Some(index) => index,
            None => *by_shared_cells.entry(cells).or_insert(documents.len()),
        };
        if index == documents.len() {
            documents.push(Vec::new());
        }
        documents[index].push(record);
        current = Some(index);
    }
    documents
}

/// JSON that keeps the order of the columns and the digits of each number.
enum Node {
    Json(String),
    Object(Vec<(String, Node)>),
    /// By the index in the header or by the line, so gaps close up.
    List(BTreeMap<usize, Node>),
}

impl Node {
    fn insert(&mut self, path: &[Step], line: usize, json: String) {
        let Some((step, rest)) = path.split_first() else {
            *self = Self::Json(json);
            return;
        };
        let container = || match rest.first() {
            Some(Step::Field(_)) => Self::Object(Vec::new()),
            _ => Self::List(BTreeMap::new()),
        };
        let child = match (self, step) {
            (Self::Object(fields), Step::Field(name)) => {
                let index = fields
                    .iter()
                    .position(|(other, _)| other == name)
                    .unwrap_or_else(|| {
                        fields.push((name.clone(), container()));
                        fields.len() - 1
                    });
                &mut fields[index].1
            }
            (Self::List(items), Step::Index(index)) => {
                items.entry(*index).or_insert_with(container)
            }
            (Self::List(items), Step::Line) => items.entry(line).or_insert_with(container),
            _ => unreachable!("columns that clash are refused, and the root has only fields"),
        };
        child.insert(rest, line, json);
    }

    fn into_row(self, line: usize) -> Row {
        let mut item_origins = Vec::new();
        let json = self.into_json("", &mut item_origins);
        Row {
            line,
            data: RawValue::from_string(json).expect("every part is JSON"),
            item_origins,
        }
    }

    fn into_json(self, pointer: &str, origins: &mut Vec<(String, usize)>) -> String {
        match self {
            Self::Json(json) => json,
            Self::Object(fields) => {
                let members = fields.into_iter().map(|(name, value)| {
                    let pointer = format!("{pointer}/{}", pointer_segment(&name));
                    format!("{}:{}", json!(name), value.into_json(&pointer, origins))
                });
                format!("{{{}}}", members.collect::<Vec<_>>().join(","))
            }
            Self::List(items) => {
                let items = items
                    .into_iter()
                    .enumerate()
                    .map(|(index, (origin, item))| {
                        let pointer = format!("{pointer}/{index}");
                        origins.push((pointer.clone(), origin));
                        item.into_json(&pointer, origins)
                    });
                format!("[{}]", items.collect::<Vec<_>>().join(","))
            }
        }
    }
}
