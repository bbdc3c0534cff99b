//! Reads JSON into template values, keeping the order of keys and every digit of each number.

use std::fmt;

use minijinja::Value;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::number::Number;
use crate::{Code, Detail, Fault};

/// A double holds any decimal of this many digits, and `serde_json` reads it exactly.
const MAX_SHORT_NUMBER_BYTES: usize = 15;

pub(crate) fn parse(json: &str) -> Result<Value, Fault> {
    let mut numbers = NumberTokens(json);
    let mut deserializer = serde_json::Deserializer::from_str(json);
    let value = ExactValue(&mut numbers).deserialize(&mut deserializer);
    value
        .and_then(|value| deserializer.end().map(|()| value))
        .map_err(unreadable)
}

pub(crate) fn unreadable(error: serde_json::Error) -> Fault {
    let reason = error.to_string();
    if reason.starts_with("recursion limit") {
        return Fault::new(
            Code::DataLimit,
            "The data is nested over 127 levels deep. Flatten it.",
        );
    }
    Fault::new(Code::DataInvalid, "The data can't be read as JSON.")
        .with(Detail::new("data", &reason))
}

/// The text of each number in a JSON document, in order. `serde_json` gives a visitor only the rounded value, unless
/// its `arbitrary_precision` feature is on, and that would change how every other crate here reads JSON.
struct NumberTokens<'a>(&'a str);

impl<'a> Iterator for NumberTokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let mut in_string = false;
        let mut bytes = self.0.bytes().enumerate();
        let start = loop {
            match bytes.next()? {
                (_, b'"') => in_string = !in_string,
                (_, b'\\') => drop(bytes.next()),
                (index, b'-' | b'0'..=b'9') if !in_string => break index,
                _ => {}
            }
        };
        let end = bytes
            .find(|(_, byte)| !matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-'))
            .map_or(self.0.len(), |(index, _)| index);
        let token = &self.0[start..end];
        self.0 = &self.0[end..];
        Some(token)
    }
}

struct ExactValue<'a, 'json>(&'a mut NumberTokens<'json>);

impl ExactValue<'_, '_> {
    fn integer<E>(self, integer: impl Into<Value>) -> Result<Value, E> {
        self.0.next();
        Ok(integer.into())
    }
}

impl<'de> DeserializeSeed<'de> for ExactValue<'_, '_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ExactValue<'_, '_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(().into())
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_i64<E>(self, integer: i64) -> Result<Value, E> {
        self.integer(integer)
    }

    fn visit_u64<E>(self, integer: u64) -> Result<Value, E> {
        self.integer(integer)
    }

    fn visit_f64<E: de::Error>(self, float: f64) -> Result<Value, E> {
        let token = self.0.next().unwrap_or_default();
        if token.len() <= MAX_SHORT_NUMBER_BYTES && !token.contains(['e', 'E']) {
            return Ok(float.into());
        }
        Number::literal(token).ok_or_else(|| E::custom("a number has over 400 digits"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(ExactValue(self.0))? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut pairs = Vec::new();
        while let Some(key) = access.next_key::<Value>()? {
            pairs.push((key, access.next_value_seed(ExactValue(self.0))?));
        }
        Ok(Value::from_pairs(pairs))
    }
}
