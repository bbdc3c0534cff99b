//! Equality, order and truth. Text that holds a decimal counts as that number, but two texts are equal only
//! if they are written alike: "1.1" and "1.10" may be two sections.

use std::cmp::Ordering;

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, State, Value};
use num_rational::BigRational;

use super::arithmetic::operand;
use super::collections::{is_list, items};
use super::{invalid_operation, require_defined, text, type_name};
use crate::number::{is_number, is_plain_decimal};

/// The test that decides an `if`.
pub(super) const CONDITION: &str = "?";
/// The test that `select` uses when it is given none. A missing value fails it.
pub(crate) const IS_TRUE: &str = "??";
/// The filter that lets the built-in `and` and `or` see `"0.00"` as false.
pub(super) const ZERO_TEXT_TO_NUMBER: &str = "?:";

#[derive(Clone, Copy)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
}

pub(super) fn register(environment: &mut Environment) {
    for (comparison, test_names) in [
        (Comparison::Equal, &["==", "eq", "equalto"][..]),
        (Comparison::NotEqual, &["!=", "ne"]),
        (Comparison::Less, &["<", "lt", "lessthan"]),
        (Comparison::LessOrEqual, &["<=", "le"]),
        (Comparison::Greater, &[">", "gt", "greaterthan"]),
        (Comparison::GreaterOrEqual, &[">=", "ge"]),
        (Comparison::In, &["in"]),
    ] {
        environment.add_test(
            comparison.operator_name(),
            move |state: &mut State, left: &Value, right: &Value| {
                require_defined(state, left)?;
                comparison.holds(state, left, right)
            },
        );
        // The left side may be missing here, so that `selectattr("kind", "eq", "a")` skips items without a kind.
        for name in test_names {
            environment.add_test(
                *name,
                move |state: &mut State, left: &Value, right: &Value| {
                    comparison.holds(state, left, right)
                },
            );
        }
    }
    let condition =
        |state: &mut State, value: &Value| require_defined(state, value).map(|()| is_true(value));
    environment.add_test(CONDITION, condition);
    environment.add_filter("bool", condition);
    environment.add_test(IS_TRUE, is_true);
    environment.add_filter(ZERO_TEXT_TO_NUMBER, |value: Value| {
        if is_zero_text(&value) {
            Value::from(0)
        } else {
            value
        }
    });
}

impl Comparison {
    /// The name of the test that stands for the operator.
    pub(super) fn operator_name(self) -> &'static str {
        match self {
            Self::Equal => "(==)",
            Self::NotEqual => "(!=)",
            Self::Less => "(<)",
            Self::LessOrEqual => "(<=)",
            Self::Greater => "(>)",
            Self::GreaterOrEqual => "(>=)",
            Self::In => "(in)",
        }
    }

    fn holds(self, state: &mut State, left: &Value, right: &Value) -> Result<bool, Error> {
        require_defined(state, right)?;
        Ok(match self {
            Self::Equal => equal(state, left, right)?,
            Self::NotEqual => !equal(state, left, right)?,
            Self::Less => order(state, left, right)?.is_lt(),
            Self::LessOrEqual => order(state, left, right)?.is_le(),
            Self::Greater => order(state, left, right)?.is_gt(),
            Self::GreaterOrEqual => order(state, left, right)?.is_ge(),
            Self::In => contains(state, right, left)?,
        })
    }
}

pub(crate) fn is_true(value: &Value) -> bool {
    value.is_true() && !is_zero_text(value)
}

fn is_zero_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| {
        text.bytes().all(|byte| matches!(byte, b'-' | b'.' | b'0')) && is_plain_decimal(text)
    })
}

pub(crate) fn equal(state: &State, left: &Value, right: &Value) -> Result<bool, Error> {
    if left.is_integer() && right.is_integer() {
        return Ok(left == right);
    }
    if let (Some(first), Some(second)) = (left.as_str(), right.as_str()) {
        return Ok(first == second);
    } else if is_list(left) && is_list(right) {
        let left = items(state, left)?;
        let right = items(state, right)?;
        let same_length = left.len() == right.len();
        return Ok(same_length && all_equal(state, left.into_iter().zip(right))?);
    } else if left.kind() == ValueKind::Map && right.kind() == ValueKind::Map {
        let value_of = |map: &Value, key: &Value| map.get_item(key).unwrap_or_default();
        let keys = items(state, left)?;
        let pairs = keys
            .iter()
            .map(|key| (value_of(left, key), value_of(right, key)));
        return Ok(left.len() == right.len() && all_equal(state, pairs)?);
    } else if !is_number(left) && !is_number(right) {
        return Ok(left == right);
    }
    // Empty text is allowed, because `amount != ""` is a common check for a blank field.
    let is_words = |value: &Value| value.as_str().is_some_and(|text| !is_blank(text));
    match (operand(left), operand(right)) {
        (Some(left), Some(right)) => Ok(left.value == right.value),
        _ if is_words(left) || is_words(right) => Err(text_against_number()),
        _ => Ok(false),
    }
}

fn all_equal(state: &State, pairs: impl Iterator<Item = (Value, Value)>) -> Result<bool, Error> {
    for (left, right) in pairs {
        if !equal(state, &left, &right)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn contains(state: &mut State, container: &Value, wanted: &Value) -> Result<bool, Error> {
    if let Some(haystack) = container.as_str() {
        text::charge_bytes(state, haystack.len())?;
        let is_absent = wanted.is_none() || wanted.is_undefined();
        return Ok(!is_absent && haystack.contains(&*text::to_text(state, wanted)?));
    }
    if container.kind() == ValueKind::Map {
        if !container.get_item(wanted)?.is_undefined() {
            return Ok(true);
        }
        // JSON's keys are always text, so a number is looked for among them.
        if !is_number(wanted) {
            return Ok(false);
        }
    } else if !is_list(container) && !container.is_undefined() {
        let kind = type_name(container);
        return Err(invalid_operation(format!("in cannot search {kind}")));
    }
    Ok(position(state, container, wanted)?.is_some())
}

/// The index of the first equal item. Items that can't be compared are an error only if none is equal.
pub(super) fn position(
    state: &State,
    list: &Value,
    wanted: &Value,
) -> Result<Option<usize>, Error> {
    let mut outcome = Ok(None);
    for (index, item) in list.try_iter()?.checked().enumerate() {
        state.consume_fuel(index as u64 % 2)?;
        match equal(state, &item?, wanted) {
            Ok(true) => return Ok(Some(index)),
            Ok(false) => {}
            Err(error) => outcome = Err(error),
        }
    }
    outcome
}

fn order(state: &mut State, left: &Value, right: &Value) -> Result<Ordering, Error> {
    if left.is_integer() && right.is_integer() {
        return Ok(left.cmp(right));
    }
    require_defined(state, left)?;
    let keys = sort_keys(state, &[left.clone(), right.clone()], true)?;
    let both_text = left.as_str().is_some() && right.as_str().is_some();
    match (&keys[0], &keys[1]) {
        (SortKey::Number(left, _), SortKey::Number(right, _)) => return Ok(left.cmp(right)),
        (SortKey::List(_), SortKey::List(_)) => {}
        _ if both_text => {}
        _ => {
            return Err(invalid_operation(format!(
                "cannot compare {} with {}",
                type_name(left),
                type_name(right)
            )));
        }
    }
    Ok(keys[0].cmp(&keys[1]))
}

/// What a value is sorted, grouped and deduplicated by.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SortKey {
    Null,
    Text(String),
    /// With its text if it stands among texts, so that `"007"` sorts beside `"7"` but is not the same.
    Number(BigRational, Option<String>),
    List(Vec<SortKey>),
    Other(Value),
}

impl SortKey {
    pub(crate) fn of(value: &Value, case_sensitive: bool, is_among_numbers: bool) -> Self {
        match (operand(value), value.as_str()) {
            (Some(number), text) => {
                let code = text.filter(|_| !is_among_numbers);
                Self::Number(number.value, code.map(str::to_owned))
            }
            (None, Some(text)) => Self::text(text, case_sensitive),
            (None, None) if value.is_none() => Self::Null,
            (None, None) => Self::Other(value.clone()),
        }
    }

    fn text(text: &str, case_sensitive: bool) -> Self {
        Self::Text(if case_sensitive {
            text.to_owned()
        } else {
            text.to_lowercase()
        })
    }
}

/// The keys of values that are to be ordered together. Their texts count as numbers unless one of them is words.
pub(crate) fn sort_keys(
    state: &State,
    values: &[Value],
    case_sensitive: bool,
) -> Result<Vec<SortKey>, Error> {
    if let Some(index) = values.iter().position(Value::is_undefined) {
        return Err(undefined_item(index));
    }
    if !values.is_empty() && values.iter().all(is_list) {
        return list_sort_keys(state, values, case_sensitive);
    }
    let has_number = values.iter().any(is_number);
    let mut keys: Vec<_> = values
        .iter()
        .map(|value| SortKey::of(value, case_sensitive, has_number))
        .collect();
    let has_words = keys
        .iter()
        .any(|key| matches!(key, SortKey::Text(text) if !is_blank(text)));
    if has_number && has_words {
        return Err(text_against_number());
    }
    for (key, value) in keys.iter_mut().zip(values) {
        if has_words && let (SortKey::Number(..), Some(text)) = (&*key, value.as_str()) {
            *key = SortKey::text(text, case_sensitive);
        }
    }
    Ok(keys)
}

/// Lists are ordered by their first items, then by their second, and so on.
fn list_sort_keys(
    state: &State,
    lists: &[Value],
    case_sensitive: bool,
) -> Result<Vec<SortKey>, Error> {
    let mut columns: Vec<(Vec<usize>, Vec<Value>)> = Vec::new();
    for (row, list) in lists.iter().enumerate() {
        for (column, item) in items(state, list)?.into_iter().enumerate() {
            if column == columns.len() {
                columns.push(Default::default());
            }
            let (rows, values) = &mut columns[column];
            rows.push(row);
            values.push(item);
        }
    }
    let mut keys: Vec<Vec<SortKey>> = lists.iter().map(|_| Vec::new()).collect();
    for (rows, values) in columns {
        let column_keys = sort_keys(state, &values, case_sensitive)?;
        for (row, key) in rows.into_iter().zip(column_keys) {
            keys[row].push(key);
        }
    }
    Ok(keys.into_iter().map(SortKey::List).collect())
}

pub(crate) fn undefined_item(index: usize) -> Error {
    Error::new(
        ErrorKind::UndefinedError,
        format!("the value is undefined in item {index}"),
    )
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

fn text_against_number() -> Error {
    invalid_operation("cannot compare a number with text, unless it is a decimal such as \"12.50\"")
}
