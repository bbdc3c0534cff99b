//! The filters that documents need beyond Jinja's own: money, numbers and dates in the reader's locale.

mod date;
mod money;
mod strict;

use icu_locale_core::Locale;
use minijinja::value::Kwargs;
use minijinja::{Environment, Error, ErrorKind, State, Value};

use crate::fault::InvalidFilterInput;

/// What a formatting filter is charged, in instructions.
const FORMATTING_FUEL: u64 = 10;

pub(crate) fn register(environment: &mut Environment) {
    strict::register(environment);
    environment.add_filter("currency", money::currency);
    environment.add_filter("number", money::number);
    environment.add_filter("round_currency", money::round_currency);
    environment.add_filter("plus", money::plus);
    environment.add_filter("minus", money::minus);
    environment.add_filter("times", money::times);
    environment.add_filter("date", date::date);
    environment.add_filter("css_string", css_string);
}

/// Quotes text for a stylesheet, such as the `content` of a page's margin, where HTML escapes mean nothing.
fn css_string(text: String) -> Value {
    let escape = |c: char| {
        if c.is_alphanumeric() {
            c.to_string()
        } else {
            format!("\\{:06x}", u32::from(c))
        }
    };
    Value::from_safe_string(format!(
        "\"{}\"",
        text.chars().map(escape).collect::<String>()
    ))
}

fn invalid(reason: &'static str) -> Error {
    Error::new(ErrorKind::InvalidOperation, reason).with_source(InvalidFilterInput)
}

/// Fails as printing the value would, which names what is missing.
fn require(state: &mut State, value: &Value) -> Result<(), Error> {
    if value.is_undefined() {
        state.format(value.clone())?;
    }
    Ok(())
}

/// A filter's optional arguments, given by position or by name. One that names a missing value is an error: falling
/// back to its default would bill euros as dollars.
fn arguments<const N: usize>(
    state: &mut State,
    names: [&str; N],
    positional: &[Value],
    named: &Kwargs,
) -> Result<[Option<Value>; N], Error> {
    state.consume_fuel(FORMATTING_FUEL)?;
    if positional.len() > N {
        return Err(ErrorKind::TooManyArguments.into());
    }
    let mut values = std::array::from_fn(|index| positional.get(index).cloned());
    for (value, name) in values.iter_mut().zip(names) {
        if value.is_none() && named.has(name) {
            *value = Some(named.get(name)?);
        }
        if let Some(value) = value {
            require(state, value)?;
        }
    }
    named.assert_all_used()?;
    Ok(values)
}

fn locale(tag: Option<Value>) -> Result<Locale, Error> {
    let Some(tag) = tag else {
        return Ok(icu_locale_core::locale!("en-US"));
    };
    let parsed = tag
        .as_str()
        .and_then(|tag| tag.replace('_', "-").parse().ok());
    parsed
        .filter(date::is_known)
        .ok_or_else(|| invalid("locale must be a known language's tag, such as en-US or da-DK"))
}
