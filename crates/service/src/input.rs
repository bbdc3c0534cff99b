//! Reads and checks what callers send.

use std::str::FromStr;

use renderhook_model::json::{MAX_DEPTH, is_too_deep};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::value::RawValue;

use crate::{Error, Result};

const MAX_FIELD_PATH: usize = 200;

/// Parses a request body, which must be a JSON object.
pub fn parse_json<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    if is_too_deep(body) {
        return Err(Error::invalid_value(
            "body",
            format!("The JSON nests more than {MAX_DEPTH} levels deep. Flatten it."),
        ));
    }
    parse_json_of_any_depth(body)
}

/// For a body that holds other bodies as raw JSON, each of which is then given to [`parse_json`].
pub fn parse_json_of_any_depth<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    // serde would also fill a struct from an array.
    let is_object = body.trim_ascii_start().starts_with(b"{");
    if is_object && let Ok(parsed) = serde_json::from_slice(body) {
        return Ok(parsed);
    }
    // Only a request that has failed pays for finding out where.
    serde_json::from_slice::<IgnoredAny>(body).map_err(|error| malformed(&error))?;
    if !is_object {
        return Err(Error::invalid(
            "body",
            "wrong type",
            "The body must be a JSON object.",
        ));
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body)).map_err(
        |error| {
            if is_schema_mismatch(error.inner()) {
                invalid_field(&error)
            } else {
                malformed(error.inner())
            }
        },
    )
}

/// For well-formed JSON. serde_json calls it a syntax error when a number is too large.
fn is_schema_mismatch(error: &serde_json::Error) -> bool {
    error.is_data() || error.to_string().starts_with("number out of range")
}

fn malformed(error: &serde_json::Error) -> Error {
    let line = error.line();
    let column = error.column();
    let message =
        format!("The body is not valid JSON in UTF-8. Look at line {line}, column {column}.");
    let mut error = Error::invalid("body", "malformed JSON", message);
    error.details[0].line = Some(line);
    error.details[0].column = Some(column);
    error
}

/// Rewords a serde error, because serde's own message quotes the value that was sent.
pub fn invalid_field<E: ToString>(error: &serde_path_to_error::Error<E>) -> Error {
    let text = error.inner().to_string();
    let text = text
        .rsplit_once(" at line ")
        .map_or(&*text, |(text, _)| text);
    let mut path: Vec<_> = error
        .path()
        .iter()
        .map(|segment| segment.to_string().replace(['[', ']'], ""))
        .collect();
    let named = |prefix| Some(text.strip_prefix(prefix)?.trim_matches('`').to_owned());
    let expected = text
        .rsplit_once(", expected ")
        .map(|(_, expected)| expected);
    let (reason, message) = if let Some(name) = named("missing field ") {
        path.push(name);
        (
            "missing field",
            format!("Add the field {}.", path.join(".")),
        )
    } else if let Some(name) = named("duplicate field ") {
        path.push(name);
        (
            "invalid value",
            format!("Give the field {} only once.", path.join(".")),
        )
    } else if text.starts_with("unknown field") {
        let hint = expected
            .map(|expected| format!(" Expected {}.", expected.replace('`', "")))
            .unwrap_or_default();
        (
            "unknown field",
            format!("Remove or correct the field named in details.{hint}"),
        )
    } else if text.starts_with("invalid type") {
        (
            "wrong type",
            format!(
                "Send {} for the field named in details.",
                in_json_terms(expected)
            ),
        )
    } else {
        (
            "invalid value",
            format!(
                "Send {} for the field named in details.",
                in_json_terms(expected)
            ),
        )
    };
    Error::invalid(
        path.join(".")
            .chars()
            .take(MAX_FIELD_PATH)
            .collect::<String>(),
        reason,
        message,
    )
}

fn in_json_terms(expected: Option<&str>) -> String {
    match expected {
        None => "a valid value".into(),
        Some("a sequence") => "an array".into(),
        Some("f32" | "f64") => "a number".into(),
        Some("u8" | "u16" | "u32" | "u64" | "usize" | "i32" | "i64") => {
            "a whole number within range".into()
        }
        Some(name) if name == "a map" || name.starts_with("struct ") => "an object".into(),
        Some(other) => other.replace('`', ""),
    }
}

/// With `#[serde(default, deserialize_with = "present")]`: a field that may be left out, but may be null only if `T` allows it.
pub(crate) fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> std::result::Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// An id from a path.
pub(crate) fn parse_id<T: FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| Error::not_found())
}

/// One line of text, such as a name.
pub(crate) fn check_line(field: &str, text: &str, max_characters: usize) -> Result<()> {
    if text.trim().is_empty()
        || text.chars().count() > max_characters
        || text.contains(char::is_control)
    {
        let message =
            format!("Give {field} 1 to {max_characters} characters, with no control characters.");
        return Err(Error::invalid_value(field, message));
    }
    Ok(())
}

pub(crate) fn require_object(field: &str, json: &RawValue) -> Result<()> {
    if !json.get().starts_with('{') {
        let message = format!("Send a JSON object as {field}.");
        return Err(Error::invalid(field, "wrong type", message));
    }
    Ok(())
}

/// A checked `Idempotency-Key`.
#[derive(Debug, Clone)]
pub struct IdempotencyKey(pub(crate) String);

impl IdempotencyKey {
    pub fn parse(key: &[u8]) -> Result<Self> {
        Self::parse_field("Idempotency-Key", key)
    }

    pub(crate) fn parse_field(field: &str, key: &[u8]) -> Result<Self> {
        if !(1..=255).contains(&key.len()) || !key.iter().all(|byte| matches!(byte, b' '..=b'~')) {
            return Err(Error::invalid_value(
                field,
                format!("Give {field} 1 to 255 printable ASCII characters."),
            ));
        }
        Ok(Self(String::from_utf8_lossy(key).into()))
    }
}

/// What a request with an idempotency key made, or had made before.
pub struct Created<T> {
    pub value: T,
    pub is_replay: bool,
}
