//! Filters and tests on text. They see null as empty text, and a missing value is an error.

use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, Value, filters};
use minijinja_contrib::filters as contrib;

use super::{arguments, call_with_names};
use crate::language::collections::pairs;
use crate::language::text::{self, Align, Escaped, to_text, to_text_value};
use crate::language::{format, invalid_operation, require_defined};

pub(super) fn register(environment: &mut Environment) {
    for (name, builtin) in [
        ("capitalize", Value::from_function(filters::capitalize)),
        ("indent", Value::from_function(filters::indent)),
        ("lines", Value::from_function(filters::lines)),
        ("lower", Value::from_function(filters::lower)),
        ("safe", Value::from_function(filters::safe)),
        ("split", Value::from_function(filters::split)),
        ("striptags", Value::from_function(contrib::striptags)),
        ("title", Value::from_function(filters::title)),
        ("trim", Value::from_function(filters::trim)),
        ("upper", Value::from_function(filters::upper)),
    ] {
        environment.add_filter(name, move |state: &mut State, all: Rest<ValueOrKwargs>| {
            let mut all = all.into_values();
            for argument in &all {
                require_defined(state, argument)?;
            }
            if let Some(input) = all.first_mut() {
                *input = to_text_value(state, input)?;
            }
            builtin.call(state, &all)
        });
    }
    let truncate = Value::from_function(contrib::truncate);
    let names = ["length", "killwords", "end", "leeway"];
    add_with_positional_arguments(environment, "truncate", truncate, names);
    let wordwrap = Value::from_function(contrib::wordwrap);
    let names = [
        "width",
        "break_long_words",
        "wrapstring",
        "break_on_hyphens",
    ];
    add_with_positional_arguments(environment, "wordwrap", wordwrap, names);

    environment.add_filter("string", to_text_value);
    environment.add_filter("escape", escape);
    environment.add_filter("e", escape);
    environment.add_filter("forceescape", force_escape);
    environment.add_filter("replace", replace);
    environment.add_filter("center", center);
    environment.add_filter("wordcount", word_count);
    environment.add_filter("urlencode", url_encode);
    environment.add_filter("xmlattr", xml_attributes);
    environment.add_filter("css_string", css_string);
    environment.add_filter("pprint", |state: &mut State, value: &Value| {
        text::without_nulls(state, value).map(|value| filters::pprint(&value))
    });
    environment.add_filter(
        "format",
        |state: &mut State, template: &Value, values: Rest<ValueOrKwargs>| {
            format::printf(state, template, &values.into_values())
        },
    );
    environment.add_test(
        "startingwith",
        |state: &mut State, value: &Value, prefix: &str| {
            to_text(state, value).map(|text| text.starts_with(prefix))
        },
    );
    environment.add_test(
        "endingwith",
        |state: &mut State, value: &Value, suffix: &str| {
            to_text(state, value).map(|text| text.ends_with(suffix))
        },
    );
}

fn add_with_positional_arguments(
    environment: &mut Environment,
    name: &'static str,
    builtin: Value,
    names: [&'static str; 4],
) {
    environment.add_filter(
        name,
        move |state: &mut State, value: &Value, rest: Rest<Value>, named: Kwargs| {
            let values = arguments(state, value, names, &rest, &named)?;
            let input = to_text_value(state, value)?;
            call_with_names(state, &builtin, input, names, values)
        },
    );
}

fn escape(state: &mut State, value: &Value) -> Result<Value, Error> {
    if value.is_safe() {
        return Ok(value.clone());
    }
    force_escape(state, value)
}

fn force_escape(state: &mut State, value: &Value) -> Result<Value, Error> {
    let text = to_text(state, value)?;
    Ok(Value::from_safe_string(Escaped(&text).to_string()))
}

fn replace(
    state: &mut State,
    value: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<Value, Error> {
    let [Some(old), Some(new), count] =
        arguments(state, value, ["old", "new", "count"], &rest, &named)?
    else {
        return Err(ErrorKind::MissingArgument.into());
    };
    if old.is_none() {
        return to_text_value(state, value);
    }
    let is_html = *state.auto_escape() != AutoEscape::None
        && (value.is_safe() || old.is_safe() || new.is_safe());
    let prepare = if is_html { escape } else { to_text_value };
    let input = prepare(state, value)?;
    let new = prepare(state, &new)?;
    let text = to_text(state, &input)?;
    let old = to_text(state, &old)?;
    let new = to_text(state, &new)?;
    // As in Python, a negative count means all.
    let count = count.and_then(|count| count.as_usize());
    let matches = text
        .matches(&*old)
        .take(count.unwrap_or(usize::MAX))
        .count();
    text::check_fuel_covers(state, matches.saturating_mul(new.len()))?;
    let replaced = text.replacen(&*old, &new, matches);
    Ok(text::with_safety_of(&input, replaced))
}

fn center(
    state: &mut State,
    value: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<Value, Error> {
    let [width] = arguments(state, value, ["width"], &rest, &named)?;
    let width = width.map_or(Ok(80), usize::try_from)?;
    let text = to_text(state, value)?;
    let centered = text::pad(state, &text, width, ' ', Align::Center)?;
    Ok(text::with_safety_of(value, centered))
}

fn word_count(state: &mut State, value: &Value) -> Result<usize, Error> {
    let text = to_text(state, value)?;
    let words = text.split(|character: char| !character.is_alphanumeric() && character != '_');
    Ok(words.filter(|word| !word.is_empty()).count())
}

fn url_encode(state: &mut State, value: &Value) -> Result<String, Error> {
    if value.kind() != ValueKind::Map {
        return filters::urlencode(&to_text_value(state, value)?);
    }
    let mut parameters = pairs(state, value)?;
    parameters.retain(|(_, parameter)| !parameter.is_none());
    for (_, parameter) in &mut parameters {
        *parameter = to_text_value(state, parameter)?;
    }
    filters::urlencode(&Value::from_pairs(parameters))
}

/// Writes a dict as a tag's attributes, each after a space. Null and missing values are left out.
fn xml_attributes(state: &mut State, dict: &Value) -> Result<Value, Error> {
    require_defined(state, dict)?;
    let mut attributes = String::new();
    for (name, value) in pairs(state, dict)? {
        if value.is_none() || value.is_undefined() {
            continue;
        }
        let name = escape(state, &name)?.to_string();
        if name.contains(|character: char| character.is_whitespace() || "/>=".contains(character)) {
            return Err(invalid_operation("a key is not a valid attribute name"));
        }
        attributes += &format!(" {name}=\"{}\"", escape(state, &value)?);
        text::check_fuel_covers(state, attributes.len())?;
    }
    Ok(Value::from_safe_string(attributes))
}

/// Quotes text for a stylesheet, such as the `content` of a page's margin, where HTML escapes mean nothing.
fn css_string(state: &mut State, value: &Value) -> Result<Value, Error> {
    let mut quoted = String::from('"');
    for character in to_text(state, value)?.chars() {
        if character.is_alphanumeric() {
            quoted.push(character);
        } else {
            quoted += &format!("\\{:06x}", u32::from(character));
        }
    }
    Ok(Value::from_safe_string(quoted + "\""))
}
