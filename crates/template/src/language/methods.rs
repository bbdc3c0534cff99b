//! Python's methods on strings, lists and dicts, such as `name.upper()` and `prices.items()`.

use std::sync::Arc;

use minijinja::value::{Kwargs, Tuple, ValueKind, from_args};
use minijinja::{Error, State, Value};
use minijinja_contrib::pycompat;

use super::collections::{is_list, items, mutable_copy};
use super::text::{self, Align};
use super::{compare, format, invalid_operation, require_defined};

pub(super) fn call(
    state: &mut State,
    receiver: &Value,
    method: &str,
    arguments: &[Value],
) -> Result<Value, Error> {
    for argument in arguments {
        require_defined(state, argument)?;
    }
    if let Some(text) = receiver.as_str() {
        return string_method(state, receiver, text, method, arguments);
    }
    match (method, arguments) {
        ("index", [wanted]) if is_list(receiver) => compare::position(state, receiver, wanted)?
            .map(Value::from)
            .ok_or_else(|| invalid_operation("the list has no such item")),
        ("copy", []) if is_list(receiver) || receiver.kind() == ValueKind::Map => {
            mutable_copy(state, receiver)
        }
        ("count", [wanted]) if is_list(receiver) => {
            let mut count = 0;
            for item in items(state, receiver)? {
                count += usize::from(compare::equal(state, &item, wanted)?);
            }
            Ok(count.into())
        }
        _ => pycompat::unknown_method_callback(state, receiver, method, arguments),
    }
}

fn string_method(
    state: &mut State,
    receiver: &Value,
    text: &str,
    method: &str,
    arguments: &[Value],
) -> Result<Value, Error> {
    let mut as_filter = |name| {
        let input = std::slice::from_ref(receiver);
        state.apply_filter(name, &[input, arguments].concat())
    };
    let result = match method {
        "upper" | "lower" | "replace" => return as_filter(method),
        "strip" => return as_filter("trim"),
        // JSON has no dates, so they arrive as text.
        "strftime" => return as_filter("date"),
        "format" => return format::str_format(state, receiver, arguments),
        "join" => {
            let (list,): (&Value,) = from_args(arguments)?;
            let parts = items(state, list)?;
            return text::join(state, &parts, receiver);
        }
        "split" => {
            let (separator, max_splits, named): (Option<Arc<str>>, Option<i64>, Kwargs) =
                from_args(arguments)?;
            let separator = separator.or(named.get("sep")?);
            let max_splits = max_splits.or(named.get("maxsplit")?);
            named.assert_all_used()?;
            return minijinja::filters::split(receiver, separator, max_splits);
        }
        "index" => {
            let (needle,): (&str,) = from_args(arguments)?;
            let offset = text
                .find(needle)
                .ok_or_else(|| invalid_operation("the text has no such part"))?;
            return Ok(text[..offset].chars().count().into());
        }
        "title" => title_case(text),
        "ljust" | "center" | "rjust" => {
            let (width, fill): (usize, Option<char>) = from_args(arguments)?;
            let align = match method {
                "ljust" => Align::Left,
                "center" => Align::Center,
                _ => Align::Right,
            };
            text::pad(state, text, width, fill.unwrap_or(' '), align)?
        }
        "zfill" => {
            let (width,): (usize,) = from_args(arguments)?;
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
            let width = width.saturating_sub(sign.len());
            sign.to_owned() + &text::pad(state, digits, width, '0', Align::Right)?
        }
        "removeprefix" => {
            let (prefix,): (&str,) = from_args(arguments)?;
            text.strip_prefix(prefix).unwrap_or(text).to_owned()
        }
        "removesuffix" => {
            let (suffix,): (&str,) = from_args(arguments)?;
            text.strip_suffix(suffix).unwrap_or(text).to_owned()
        }
        "partition" | "rpartition" => {
            let (separator,): (&str,) = from_args(arguments)?;
            let (split, unsplit) = if method == "partition" {
                (text.split_once(separator), [text, "", ""])
            } else {
                (text.rsplit_once(separator), ["", "", text])
            };
            let parts = split.map_or(unsplit, |(before, after)| [before, separator, after]);
            return Ok(Tuple::from(parts.map(Value::from)).into());
        }
        "rsplit" => {
            let (separator, max_splits): (&str, Option<usize>) = from_args(arguments)?;
            let max_parts = max_splits.unwrap_or(usize::MAX).saturating_add(1);
            let mut parts: Vec<_> = text
                .rsplitn(max_parts, separator)
                .map(Value::from)
                .collect();
            parts.reverse();
            return Ok(parts.into());
        }
        _ => return pycompat::unknown_method_callback(state, receiver, method, arguments),
    };
    Ok(text::with_safety_of(receiver, result))
}

/// Unlike the `title` filter, Python starts a word after anything but a letter, as in "O'Brien".
fn title_case(text: &str) -> String {
    let mut titled = String::with_capacity(text.len());
    let mut in_word = false;
    for character in text.chars() {
        if in_word {
            titled.extend(character.to_lowercase());
        } else {
            titled.extend(character.to_uppercase());
        }
        in_word = character.is_alphabetic();
    }
    titled
}
