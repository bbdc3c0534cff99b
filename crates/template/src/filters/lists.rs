//! Filters on lists. They compare and add as the operators do, and a missing value in an item is an error.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use minijinja::value::{Enumerator, Kwargs, Object, ObjectRepr, Rest, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value, filters};

use super::{arguments, flag};
use crate::language::arithmetic::{Operator, operand};
use crate::language::collections::{List, items, pairs};
use crate::language::compare::{IS_TRUE, SortKey, sort_keys, undefined_item};
use crate::language::{invalid_operation, require_defined, text};
use crate::number::{Number, is_number};

pub(super) fn register(environment: &mut Environment) {
    environment.add_filter("list", |state: &mut State, value: &Value| {
        require_defined(state, value)?;
        items(state, value).map(List::value)
    });
    environment.add_filter("join", join);
    environment.add_filter("sum", sum);
    environment.add_filter("sort", sort);
    environment.add_filter("dictsort", dictsort);
    environment.add_filter("unique", unique);
    environment.add_filter("groupby", group_by);
    environment.add_filter("map", map);
    for (name, wanted) in [("min", Ordering::Less), ("max", Ordering::Greater)] {
        environment.add_filter(
            name,
            move |state: &mut State, list: &Value, rest: Rest<Value>, named: Kwargs| {
                extreme(state, list, wanted, &rest, &named)
            },
        );
    }
    for (name, builtin, test_position) in [
        ("select", Value::from_function(filters::select), 1),
        ("reject", Value::from_function(filters::reject), 1),
        ("selectattr", Value::from_function(filters::selectattr), 2),
        ("rejectattr", Value::from_function(filters::rejectattr), 2),
    ] {
        environment.add_filter(name, move |state: &mut State, all: Rest<ValueOrKwargs>| {
            let mut all = all.into_values();
            if all.len() == test_position {
                all.push(IS_TRUE.into());
            }
            builtin.call(state, &all)
        });
    }
    for (name, builtin, count_name) in [
        ("batch", Value::from_function(filters::batch), "linecount"),
        ("slice", Value::from_function(filters::slice), "slices"),
    ] {
        environment.add_filter(
            name,
            move |state: &mut State, list: &Value, rest: Rest<Value>, named: Kwargs| {
                let given = arguments(state, list, [count_name, "fill_with"], &rest, &named)?;
                let given = given.into_iter().map(Option::unwrap_or_default);
                let all: Vec<_> = [list.clone()].into_iter().chain(given).collect();
                builtin.call(state, &all)
            },
        );
    }
}

fn join(state: &mut State, list: &Value, rest: Rest<Value>, named: Kwargs) -> Result<Value, Error> {
    let [separator, attribute] = arguments(state, list, ["d", "attribute"], &rest, &named)?;
    let mut parts = items(state, list)?;
    // Without an attribute, an item may be the empty result of `a if b`, which `text::join` tells from a missing one.
    if attribute.is_some() {
        parts = column(&parts, attribute.as_ref(), None)?;
    }
    text::join(state, &parts, &separator.unwrap_or_else(|| "".into()))
}

fn sum(state: &mut State, list: &Value, rest: Rest<Value>, named: Kwargs) -> Result<Value, Error> {
    let [attribute, start] = arguments(state, list, ["attribute", "start"], &rest, &named)?;
    let terms = column(&items(state, list)?, attribute.as_ref(), None)?;
    let start = start.unwrap_or_else(|| 0.into());
    let Some(mut total) = operand(&start) else {
        // `sum(start=[])` flattens a list of lists.
        let add = |total: Value, term| Operator::Add.apply(state, &total, term);
        return terms.iter().try_fold(start, add);
    };
    for (index, term) in terms.iter().enumerate() {
        let term: Number = operand(term)
            .ok_or_else(|| invalid_operation(format!("item {index} is not a number")))?;
        total = Operator::Add.on_numbers(state, &total, &term)?;
    }
    total.into_value()
}

fn extreme(
    state: &mut State,
    list: &Value,
    wanted: Ordering,
    rest: &[Value],
    named: &Kwargs,
) -> Result<Value, Error> {
    let names = ["case_sensitive", "attribute"];
    let [case_sensitive, attribute] = arguments(state, list, names, rest, named)?;
    let items = items(state, list)?;
    let values = column(&items, attribute.as_ref(), None)?;
    if let Some(index) = values.iter().position(Value::is_none) {
        return Err(invalid_operation(format!("item {index} is null")));
    }
    let keys = sort_keys(state, &values, flag(case_sensitive))?;
    let best = keys.into_iter().zip(items).reduce(|best, next| {
        if next.0.cmp(&best.0) == wanted {
            next
        } else {
            best
        }
    });
    Ok(best.map(|(_, item)| item).unwrap_or_default())
}

fn sort(state: &mut State, list: &Value, rest: Rest<Value>, named: Kwargs) -> Result<Value, Error> {
    let names = ["reverse", "case_sensitive", "attribute"];
    let [reverse, case_sensitive, attribute] = arguments(state, list, names, &rest, &named)?;
    let items = items(state, list)?;
    let values = match attribute.as_ref().and_then(Value::as_str) {
        Some(several) if several.contains(',') => {
            let paths: Vec<Value> = several.split(',').map(|path| path.trim().into()).collect();
            let row = |item| paths.iter().map(|path| look_up(item, path)).collect();
            items.iter().map(row).collect()
        }
        _ => column(&items, attribute.as_ref(), None)?,
    };
    let sorted = sorted_by(state, items, &values, flag(case_sensitive), flag(reverse))?;
    Ok(sorted.into_iter().map(|(_, item)| item).collect())
}

fn dictsort(
    state: &mut State,
    dict: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<Value, Error> {
    let names = ["case_sensitive", "by", "reverse"];
    let [case_sensitive, by, reverse] = arguments(state, dict, names, &rest, &named)?;
    let pairs = pairs(state, dict)?;
    let values: Vec<_> = match by.as_ref().map_or(Some("key"), Value::as_str) {
        Some("key") => pairs.iter().map(|(key, _)| key.clone()).collect(),
        Some("value") => pairs.iter().map(|(_, value)| value.clone()).collect(),
        _ => return Err(invalid_operation("by must be key or value")),
    };
    let sorted = sorted_by(state, pairs, &values, flag(case_sensitive), flag(reverse))?;
    Ok(sorted
        .into_iter()
        .map(|(_, pair)| Value::from(pair))
        .collect())
}

fn unique(
    state: &mut State,
    list: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<Value, Error> {
    let names = ["case_sensitive", "attribute"];
    let [case_sensitive, attribute] = arguments(state, list, names, &rest, &named)?;
    let case_sensitive = flag(case_sensitive);
    let items = items(state, list)?;
    let values = column(&items, attribute.as_ref(), None)?;
    charge_sort(state, items.len())?;
    let has_number = values.iter().any(is_number);
    let mut seen = BTreeSet::new();
    let first_of_each = items
        .into_iter()
        .zip(values)
        .filter(|(_, value)| seen.insert(SortKey::of(value, case_sensitive, has_number)));
    Ok(first_of_each.map(|(item, _)| item).collect())
}

fn group_by(
    state: &mut State,
    list: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<Value, Error> {
    let names = ["attribute", "default", "case_sensitive"];
    let [attribute, default, case_sensitive] = arguments(state, list, names, &rest, &named)?;
    let attribute = attribute.ok_or(ErrorKind::MissingArgument)?;
    let items = items(state, list)?;
    let values = column(&items, Some(&attribute), default.as_ref())?;
    let rows = values.iter().zip(items).collect();
    let sorted = sorted_by(state, rows, &values, flag(case_sensitive), false)?;
    let groups = sorted.chunk_by(|(first, _), (second, _)| first == second);
    let groups = groups.map(|group| {
        let (_, (grouper, _)) = group[0];
        Value::from_object(Group {
            grouper: grouper.clone(),
            list: group.iter().map(|(_, (_, item))| item.clone()).collect(),
        })
    });
    Ok(groups.collect())
}

/// A pair that also has the attributes `grouper` and `list`.
#[derive(Debug)]
struct Group {
    grouper: Value,
    list: Value,
}

impl Object for Group {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match (key.as_usize(), key.as_str()) {
            (Some(0), _) | (_, Some("grouper")) => Some(self.grouper.clone()),
            (Some(1), _) | (_, Some("list")) => Some(self.list.clone()),
            _ => None,
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(2)
    }
}

/// MiniJinja's own drops a filter's named arguments, so `map("currency", code="EUR")` would give dollars.
fn map(state: &mut State, list: &Value, rest: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    require_defined(state, list)?;
    let mut items = items(state, list)?;
    let mut rest = rest.into_values();
    let first = rest.first().cloned().ok_or(ErrorKind::MissingArgument)?;
    if let Some(filter) = first.as_str() {
        for item in &mut items {
            rest[0] = item.clone();
            *item = state.apply_filter(filter, &rest)?;
            state.consume_fuel(1)?;
            text::charge_bytes(state, item.as_str().map_or(0, str::len))?;
        }
    } else {
        let named = Kwargs::try_from(first)?;
        let [attribute, default] = arguments(state, list, ["attribute", "default"], &[], &named)?;
        let attribute = attribute.ok_or(ErrorKind::MissingArgument)?;
        for item in &mut items {
            *item = or_default(look_up(item, &attribute), default.as_ref());
        }
    }
    Ok(items.into())
}

/// Sorts stably by `values`, which are in the order of `items`.
fn sorted_by<T>(
    state: &State,
    items: Vec<T>,
    values: &[Value],
    case_sensitive: bool,
    reverse: bool,
) -> Result<Vec<(SortKey, T)>, Error> {
    charge_sort(state, items.len())?;
    let keys = sort_keys(state, values, case_sensitive)?;
    let mut keyed: Vec<_> = keys.into_iter().zip(items).collect();
    keyed.sort_by(|(first, _), (second, _)| {
        if reverse {
            second.cmp(first)
        } else {
            first.cmp(second)
        }
    });
    Ok(keyed)
}

fn charge_sort(state: &State, length: usize) -> Result<(), Error> {
    state.consume_fuel(length as u64 * u64::from(length.max(1).ilog2() + 1))
}

/// Each item's attribute, or the item itself without one.
fn column(
    items: &[Value],
    attribute: Option<&Value>,
    default: Option<&Value>,
) -> Result<Vec<Value>, Error> {
    let attribute = attribute.filter(|attribute| !attribute.is_none());
    let value_of = |(index, item): (usize, &Value)| {
        let value = attribute.map_or_else(|| item.clone(), |path| look_up(item, path));
        let value = or_default(value, default);
        if value.is_undefined() {
            return Err(undefined_item(index));
        }
        Ok(value)
    };
    items.iter().enumerate().map(value_of).collect()
}

fn or_default(value: Value, default: Option<&Value>) -> Value {
    match default {
        Some(default) if value.is_undefined() || value.is_none() => default.clone(),
        _ => value,
    }
}

/// Follows an index, or a path such as `client.phones.0`.
fn look_up(item: &Value, attribute: &Value) -> Value {
    let found = match attribute.as_str() {
        Some(path) => path.split('.').try_fold(item.clone(), |outer, key| {
            outer.get_item(&key.parse::<usize>().map_or(key.into(), Value::from))
        }),
        None => item.get_item(attribute),
    };
    found.unwrap_or_default()
}
