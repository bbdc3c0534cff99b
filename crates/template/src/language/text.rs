//! How values become text. Null is always empty, since no document wants the word "None".

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr, Tuple, ValueKind};
use minijinja::{AutoEscape, Error, HtmlEscape, Output, State, Value};

use super::collections::{is_list, items, pairs};
use super::require_defined;

const BYTES_PER_FUEL: usize = 64;

/// Writes the value of a `{{ … }}`.
pub(super) fn print(out: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    if value.is_undefined() {
        // The empty result of `a if b`. MiniJinja refuses a missing value before it gets here.
        return Ok(());
    }
    let text = to_text(state, value)?;
    match state.auto_escape() {
        _ if value.is_safe() => out.write_str(&text)?,
        AutoEscape::Html => write!(out, "{}", Escaped(&text))?,
        AutoEscape::None => out.write_str(&text)?,
        _ => minijinja::escape_formatter(out, state, value)?,
    }
    Ok(())
}

/// Text escaped for HTML. It leaves `/` alone as Jinja2 does, since an escaped one breaks a URL inside `<style>`.
pub(crate) struct Escaped<'a>(pub(crate) &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, part) in self.0.split('/').enumerate() {
            if index > 0 {
                formatter.write_str("/")?;
            }
            HtmlEscape(part).fmt(formatter)?;
        }
        Ok(())
    }
}

/// The value's text, not escaped.
pub(crate) fn to_text<'a>(state: &mut State, value: &'a Value) -> Result<Cow<'a, str>, Error> {
    if let Some(text) = value.as_str() {
        return Ok(text.into());
    }
    Ok(without_nulls(state, value)?.to_string().into())
}

/// The value as a string value, safe if it was.
pub(crate) fn to_text_value(state: &mut State, value: &Value) -> Result<Value, Error> {
    Ok(match to_text(state, value)? {
        Cow::Borrowed(_) => value.clone(),
        Cow::Owned(text) => text.into(),
    })
}

/// A copy in which each null, at any depth, prints as nothing.
pub(crate) fn without_nulls(state: &mut State, value: &Value) -> Result<Value, Error> {
    require_defined(state, value)?;
    if value.is_none() || value.is_undefined() {
        Ok(Value::from_object(Blank))
    } else if is_list(value) {
        let mut copies = items(state, value)?;
        for item in &mut copies {
            *item = without_nulls(state, item)?;
        }
        Ok(if value.is_tuple() {
            Tuple::from(copies).into()
        } else {
            copies.into()
        })
    } else if value.kind() == ValueKind::Map {
        let mut copies = pairs(state, value)?;
        for (key, item) in &mut copies {
            *key = without_nulls(state, key)?;
            *item = without_nulls(state, item)?;
        }
        Ok(Value::from_pairs(copies))
    } else {
        charge_bytes(state, value.as_str().map_or(0, str::len))?;
        Ok(value.clone())
    }
}

#[derive(Debug)]
struct Blank;

impl Object for Blank {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}

/// Joins values as text. If one is safe HTML, the others are escaped and the result is safe.
pub(crate) fn join(state: &mut State, parts: &[Value], separator: &Value) -> Result<Value, Error> {
    let is_html = *state.auto_escape() != AutoEscape::None
        && (separator.is_safe() || parts.iter().any(Value::is_safe));
    let mut joined = String::new();
    for (index, part) in parts.iter().enumerate() {
        let pieces = [separator, part];
        for piece in &pieces[usize::from(index == 0)..] {
            let text = to_text(state, piece)?;
            if is_html && !piece.is_safe() {
                joined.push_str(&Escaped(&text).to_string());
            } else {
                joined.push_str(&text);
            }
        }
        check_fuel_covers(state, joined.len())?;
    }
    Ok(if is_html {
        Value::from_safe_string(joined)
    } else {
        joined.into()
    })
}

/// Text made from `original`, safe if that was.
pub(crate) fn with_safety_of(original: &Value, text: String) -> Value {
    if original.is_safe() {
        Value::from_safe_string(text)
    } else {
        text.into()
    }
}

pub(crate) fn charge_bytes(state: &State, bytes: usize) -> Result<(), Error> {
    state.consume_fuel((bytes / BYTES_PER_FUEL) as u64)
}

/// Stops a result from growing past what MiniJinja will charge for it on return.
pub(crate) fn check_fuel_covers(state: &State, bytes: usize) -> Result<(), Error> {
    match state.fuel_levels() {
        Some((_, remaining)) if (bytes / BYTES_PER_FUEL) as u64 > remaining => {
            charge_bytes(state, bytes)
        }
        _ => Ok(()),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Align {
    Left,
    Center,
    Right,
}

/// Pads text to `width` characters.
pub(crate) fn pad(
    state: &State,
    text: &str,
    width: usize,
    fill: char,
    align: Align,
) -> Result<String, Error> {
    check_fuel_covers(state, width)?;
    let padding = width.saturating_sub(text.chars().count());
    let before = match align {
        Align::Left => 0,
        Align::Center => padding / 2,
        Align::Right => padding,
    };
    let fill = fill.to_string();
    Ok(fill.repeat(before) + text + &fill.repeat(padding - before))
}
