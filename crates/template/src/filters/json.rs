//! `tojson`. MiniJinja's own would quote a number that is too long for a float, and write a missing item as null.

use minijinja::value::{Kwargs, Rest, ValueKind};
use minijinja::{Error, State, Value};

use super::arguments;
use crate::language::collections::{is_list, items, pairs};
use crate::language::{require_defined, text};
use crate::number::LongNumber;

pub(super) fn to_json(
    state: &mut State,
    value: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<Value, Error> {
    let [indent] = arguments(state, value, ["indent"], &rest, &named)?;
    let indent = match indent {
        Some(indent) if indent.kind() == ValueKind::Number => Some(usize::try_from(indent)?),
        Some(indent) => indent.is_true().then_some(2),
        None => None,
    };
    let mut writer = Writer {
        json: String::new(),
        indent,
    };
    writer.value(state, value, 0)?;
    Ok(Value::from_safe_string(writer.json))
}

struct Writer {
    json: String,
    indent: Option<usize>,
}

impl Writer {
    fn value(&mut self, state: &mut State, value: &Value, depth: usize) -> Result<(), Error> {
        require_defined(state, value)?;
        let (open, close, members): (_, _, Vec<_>) = if is_list(value) {
            let members = items(state, value)?.into_iter();
            ('[', ']', members.map(|item| (None, item)).collect())
        } else if value.kind() == ValueKind::Map {
            let members = pairs(state, value)?.into_iter();
            let members = members.map(|(key, item)| (Some(key), item));
            ('{', '}', members.collect())
        } else {
            return self.scalar(state, value);
        };
        self.json.push(open);
        for (index, (key, item)) in members.iter().enumerate() {
            if index > 0 {
                self.json += if self.indent.is_some() { "," } else { ", " };
            }
            self.line_break(state, depth + 1)?;
            if let Some(key) = key {
                let key = text::to_text_value(state, key)?;
                self.scalar(state, &key)?;
                self.json += ": ";
            }
            self.value(state, item, depth + 1)?;
        }
        if !members.is_empty() {
            self.line_break(state, depth)?;
        }
        self.json.push(close);
        Ok(())
    }

    fn scalar(&mut self, state: &State, value: &Value) -> Result<(), Error> {
        if value.downcast_object_ref::<LongNumber>().is_some() {
            self.json += &value.to_string();
        } else {
            let no_names = Kwargs::from_iter::<[(&str, Value); 0]>([]);
            let json = minijinja::filters::tojson(value, None, no_names)?;
            self.json += json.as_str().unwrap_or_default();
        }
        text::check_fuel_covers(state, self.json.len())
    }

    fn line_break(&mut self, state: &State, depth: usize) -> Result<(), Error> {
        if let Some(indent) = self.indent {
            let spaces = indent.saturating_mul(depth);
            text::check_fuel_covers(state, self.json.len().saturating_add(spaces))?;
            self.json.push('\n');
            self.json += &" ".repeat(spaces);
        }
        Ok(())
    }
}
