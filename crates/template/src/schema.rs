//! Checks data against a JSON Schema and names the fields at fault.

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;

use crate::{Code, Detail, Fault};

const MAX_NAMED_FIELDS: usize = 16;
const MAX_BACKTRACKS: usize = 100_000;
const MAX_COMPILED_PATTERN_BYTES: usize = 4 << 20;

pub(crate) struct Schema(Validator);

impl Schema {
    pub(crate) fn compile(text: &str) -> Result<Self, Fault> {
        let schema: Value =
            serde_json::from_str(text).map_err(|error| unusable("", &error.to_string()))?;
        let patterns = PatternOptions::fancy_regex()
            .backtrack_limit(MAX_BACKTRACKS)
            .size_limit(MAX_COMPILED_PATTERN_BYTES);
        let options = jsonschema::options()
            .offline()
            .should_validate_formats(true)
            .with_pattern_options(patterns);
        options
            .build(&schema)
            .map(Self)
            .map_err(|error| match error.kind() {
                Kind::Referencing(_) => unusable(
                    "",
                    "each $ref must point inside the schema, and $schema at a known draft",
                ),
                _ => unusable(error.instance_path().as_str(), &error.masked().to_string()),
            })
    }

    pub(crate) fn check(&self, data: &Value) -> Result<(), Fault> {
        if self.0.is_valid(data) {
            return Ok(());
        }
        let mut fault = Fault::new(
            Code::DataInvalid,
            "The data doesn't fit the template's schema. Correct each field.",
        );
        for error in self.0.iter_errors(data) {
            if matches!(error.kind(), Kind::BacktrackLimitExceeded { .. }) {
                let field = format!("data{}", error.instance_path());
                return Err(Fault::work_limit()
                    .with(Detail::new(&field, "its pattern takes too long to match")));
            }
            for detail in details(&error) {
                if fault
                    .details
                    .iter()
                    .all(|named| named.field != detail.field)
                {
                    fault.details.push(detail);
                }
                if fault.details.len() == MAX_NAMED_FIELDS {
                    return Err(fault);
                }
            }
        }
        Err(fault)
    }
}

/// A missing or unknown property is reported on its parent; people look for it under its own name.
fn details(error: &ValidationError) -> Vec<Detail> {
    let place = error.instance_path();
    let child = |name: &str, reason| Detail::new(&format!("data{}", place.join(name)), reason);
    let here = |reason: &str| vec![Detail::new(&format!("data{place}"), reason)];
    match error.kind() {
        Kind::Required {
            property: Value::String(name),
        } => vec![child(name, "missing field")],
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            unexpected
                .iter()
                .take(MAX_NAMED_FIELDS)
                .map(|name| child(name, "unknown field"))
                .collect()
        }
        Kind::Type { .. } => here("wrong type"),
        Kind::MinItems { limit } => here(&format!("needs {limit} or more items")),
        Kind::UnevaluatedItems { .. } => here("has items that the schema doesn't allow"),
        _ => here(&error.masked().to_string()),
    }
}

pub(crate) fn unusable(pointer: &str, reason: &str) -> Fault {
    Fault::new(
        Code::SchemaInvalid,
        "The schema is not a usable JSON Schema. Correct it.",
    )
    .with(Detail::new(&format!("schema{pointer}"), reason))
}
