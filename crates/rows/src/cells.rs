//! Gives a cell the type of its field.
//!
//! `1.234` and `01/02/2027` can each be read in two ways. A file is saved under one convention, so such a value is read
//! as the file's other values require. If they leave it open, it is a problem.

use serde_json::{json, value::RawValue};

use crate::{
    DateOrder, DecimalMark, Options, Problem, Setting, columns::Column, dates::Written, numbers,
    problem::quoted, shape::Kind, table::Record,
};

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const ORDERS: [DateOrder; 3] = [
    DateOrder::DayMonthYear,
    DateOrder::MonthDayYear,
    DateOrder::YearMonthDay,
];
/// With what spreadsheets write in a few other languages.
const TRUE_WORDS: [&str; 9] = [
    "true",
    "yes",
    "y",
    "t",
    "1",
    "wahr",
    "vrai",
    "verdadero",
    "waar",
];
const FALSE_WORDS: [&str; 9] = [
    "false", "no", "n", "f", "0", "falsch", "faux", "falso", "onwaar",
];

/// The ways in which the file may have been written.
pub(crate) struct Conventions {
    marks: Vec<DecimalMark>,
    orders: Vec<DateOrder>,
}

impl Conventions {
    pub fn of(body: &[Record], columns: &[Column], options: &Options) -> Self {
        let cells = |kind| {
            let columns = columns
                .iter()
                .filter(move |column| column.target.kind == kind);
            columns.flat_map(|column| body.iter().map(|record| record.cell(column.index)))
        };
        let marks = || {
            fitting(&MARKS, cells(Kind::Number), |text: &&str, mark| {
                numbers::read(text, mark).is_some()
            })
        };
        let dates = || cells(Kind::Date).filter_map(Written::parse);
        let orders = || fitting(&ORDERS, dates(), |date, order| date.read(order).is_some());
        Self {
            marks: options.decimal.map_or_else(marks, |mark| vec![mark]),
            orders: options.date_order.map_or_else(orders, |order| vec![order]),
        }
    }

    /// For comparing figures. It takes the first reading of one that has two.
    pub fn figure(&self, text: &str) -> Option<f64> {
        let number = self
            .marks
            .iter()
            .find_map(|mark| numbers::read(text, *mark));
        number?.parse().ok()
    }

    /// The JSON of a cell that is not empty.
    pub fn json(&self, text: &str, kind: Kind) -> Result<String, Problem> {
        let problem = |rest: &str| Problem::new(format!("{} {rest}", quoted(text)));
        match kind {
            Kind::Untyped | Kind::Text => Ok(json!(text).to_string()),
            Kind::Number => match &readings(&self.marks, |mark| numbers::read(text, mark))[..] {
                [number] => Ok(number.clone()),
                [] if text.ends_with('%') => Err(problem(
                    "is a percentage. Write the plain number that the template expects.",
                )),
                [] if MARKS
                    .iter()
                    .any(|mark| numbers::read(text, *mark).is_some()) =>
                {
                    Err(problem("does not have the decimal mark that was named.")
                        .solved_by(Setting::Decimal))
                }
                [] => Err(problem("is not a number.")),
                several => Err(problem(&format!("could be {}.", several.join(" or ")))
                    .solved_by(Setting::Decimal)),
            },
            Kind::Date => {
                let written = Written::parse(text);
                let read = |order| Some(written.as_ref()?.read(order)?.to_string());
                match &readings(&self.orders, read)[..] {
                    [date] => Ok(json!(date).to_string()),
                    [] if ORDERS.into_iter().any(|order| read(order).is_some()) => {
                        Err(problem("is not a date in the order that was named.")
                            .solved_by(Setting::DateOrder))
                    }
                    [] => Err(problem("is not a date. Write it as 2027-01-31.")),
                    several => Err(problem(&format!("could be {}.", several.join(" or ")))
                        .solved_by(Setting::DateOrder)),
                }
            }
            Kind::Boolean => match text.to_lowercase().as_str() {
                word if TRUE_WORDS.contains(&word) => Ok("true".into()),
                word if FALSE_WORDS.contains(&word) => Ok("false".into()),
                _ => Err(problem("is not true or false.")),
            },
            Kind::List | Kind::Object => match serde_json::from_str::<&RawValue>(text) {
                Ok(json) if text.starts_with(['[', '{']) => Ok(json.get().into()),
                _ => Err(problem(
                    "is not JSON. Write this field as JSON, or give each of its values a column.",
                )),
            },
        }
    }
}

/// The conventions under which every readable value can be read. All of them if there is none, since the file then
/// mixes them and each value has to be clear by itself.
fn fitting<Convention: Copy, Value>(
    all: &[Convention],
    values: impl Iterator<Item = Value>,
    fits: impl Fn(&Value, Convention) -> bool,
) -> Vec<Convention> {
    let mut left = all.to_vec();
    for value in values.filter(|value| all.iter().any(|convention| fits(value, *convention))) {
        left.retain(|convention| fits(&value, *convention));
    }
    if left.is_empty() { all.to_vec() } else { left }
}

/// Distinct.
fn readings<Convention: Copy>(
    conventions: &[Convention],
    read: impl Fn(Convention) -> Option<String>,
) -> Vec<String> {
    let mut readings: Vec<_> = conventions.iter().copied().filter_map(read).collect();
    readings.sort();
    readings.dedup();
    readings
}
