//! Puts a CSV's cells together into documents.

use std::collections::BTreeMap;

use serde_json::{json, value::RawValue};

use crate::{
    MAX_DATA_BYTES, Options, Problem, Row, Rows, Template,
    cells::Conventions,
    columns::{Column, Fields, Step, pointer_segment},
    currency::Amounts,
    grouping::{Document, group},
    problem::MAX_PROBLEMS,
    shape::Kind,
    table::{Record, Table},
    totals,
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
    let documents = group(&body, &columns)?;
    let amounts = Amounts::of(&fields.shape, &columns);
    let mut problems = totals::find(&documents, &columns, &conventions);
    if !problems.is_empty() {
        return Err(problems);
    }
    let mut rows = Vec::new();
    let mut data_bytes = 0;
    for document in documents {
        problems.extend(amounts.check(&document).err());
        let mut root = Node::Object(Vec::new());
        for (number, line) in document.lines.iter().enumerate() {
            for column in columns
                .iter()
                .filter(|column| number == 0 || column.repeats())
            {
                let record = document.source(line, column);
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
        rows.push(root.into_row(&document));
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

    fn into_row(self, document: &Document) -> Row {
        let mut item_origins = Vec::new();
        let json = self.into_json("", &mut item_origins);
        Row {
            line: document.lines[0].line,
            late_cells: document.late_cells(),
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
