//! The filters that documents need beyond Jinja's own, and Jinja's own where MiniJinja's version is missing, takes
//! other arguments, or would give a wrong value silently.

mod currency;
mod date;
mod json;
mod lists;
mod locale;
mod numbers;
mod qr;
mod scripts;
mod strings;

use minijinja::value::{Kwargs, Rest};
use minijinja::{Environment, Error, ErrorKind, State, Value};

use crate::fault::{InvalidData, InvalidFilterInput};
use crate::language::compare::is_true;
use crate::language::{invalid_operation, require_defined};

/// The cost of formatting for a locale, in instructions.
const FORMATTING_FUEL: u64 = 10;

pub(crate) fn register(environment: &mut Environment) {
    environment.add_filter("default", default);
    environment.add_filter("d", default);
    environment.add_filter("currency", currency::currency);
    environment.add_filter("round_currency", currency::round_currency);
    environment.add_filter("date", date::date);
    environment.add_filter("tojson", json::to_json);
    environment.add_filter("qr", qr::qr);
    environment.add_filter("direction", scripts::direction);
    environment.add_filter("text_width", scripts::text_width);
    environment.add_function("invalid_data", invalid_data);
    lists::register(environment);
    numbers::register(environment);
    strings::register(environment);
}

/// Replaces a missing value or null, and with `boolean` any false value.
fn default(value: &Value, rest: Rest<Value>, named: Kwargs) -> Result<Value, Error> {
    let [replacement, boolean] = bind(["default_value", "boolean"], &rest, &named)?;
    let is_replaced = value.is_undefined() || value.is_none() || (flag(boolean) && !is_true(value));
    Ok(if is_replaced {
        replacement.unwrap_or_else(|| "".into())
    } else {
        value.clone()
    })
}

/// Lets a template refuse what a schema cannot, such as a discount above the subtotal.
fn invalid_data(field: String, reason: String) -> Result<Value, Error> {
    Err(invalid_operation(reason).with_source(InvalidData { field }))
}

fn invalid_input(reason: &'static str) -> Error {
    invalid_operation(reason).with_source(InvalidFilterInput)
}

/// A filter's optional arguments, given by position or by name. The input and each argument that is given must be
/// defined: falling back to a default would bill euros as dollars.
fn arguments<const N: usize>(
    state: &mut State,
    input: &Value,
    names: [&str; N],
    positional: &[Value],
    named: &Kwargs,
) -> Result<[Option<Value>; N], Error> {
    let values = bind(names, positional, named)?;
    for value in values.iter().flatten().chain([input]) {
        require_defined(state, value)?;
    }
    Ok(values)
}

fn bind<const N: usize>(
    names: [&str; N],
    positional: &[Value],
    named: &Kwargs,
) -> Result<[Option<Value>; N], Error> {
    if positional.len() > N {
        return Err(ErrorKind::TooManyArguments.into());
    }
    let mut values = std::array::from_fn(|index| positional.get(index).cloned());
    for (value, name) in values.iter_mut().zip(names) {
        if value.is_none() && named.has(name) {
            *value = Some(named.get(name)?);
        }
    }
    named.assert_all_used()?;
    Ok(values)
}

fn flag(argument: Option<Value>) -> bool {
    argument.is_some_and(|value| is_true(&value))
}

/// Calls one of MiniJinja's filters that takes by name what Jinja2 also takes by position.
fn call_with_names<const N: usize>(
    state: &mut State,
    builtin: &Value,
    input: Value,
    names: [&str; N],
    values: [Option<Value>; N],
) -> Result<Value, Error> {
    let given = names.into_iter().zip(values);
    let named: Kwargs = given
        .filter_map(|(name, value)| Some((name, value?)))
        .collect();
    builtin.call(state, &[input, named.into()])
}
