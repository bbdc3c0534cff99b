//! Checks data against a JSON Schema and names the invalid fields.

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::paths::Location;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;

use crate::number::{LongNumber, Number};
use crate::{Code, Detail, Fault, data};

const MAX_NAMED_FIELDS: usize = 16;
const MAX_BACKTRACKS: usize = 100_000;
const MAX_COMPILED_PATTERN_BYTES: usize = 4 << 20;

/// The engine uses it in a worker. Use it directly only for a schema that the operator wrote.
pub struct Schema {
    validator: Validator,
    number_rules: NumberRules,
}

impl Schema {
    pub fn compile(text: &str) -> Result<Self, Fault> {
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
            .map(|validator| Self {
                validator,
                number_rules: NumberRules::of(&schema),
            })
            .map_err(|error| match error.kind() {
                Kind::Referencing(_) => unusable(
                    "",
                    "each $ref must point inside the schema, and $schema at a known draft",
                ),
                _ => unusable(error.instance_path().as_str(), &error.masked().to_string()),
            })
    }

    pub fn check_json(&self, json: &str) -> Result<(), Fault> {
        self.validate(&serde_json::from_str(json).map_err(data::unreadable)?)
    }

    /// `exact` is `json` as the template will see it.
    pub(crate) fn check(&self, json: &str, exact: &minijinja::Value) -> Result<(), Fault> {
        self.validate(&serde_json::from_str(json).map_err(data::unreadable)?)?;
        let Some(path) = self.number_rules.find_undecidable(exact) else {
            return Ok(());
        };
        let pointer = path
            .iter()
            .rev()
            .fold(Location::new(), |pointer, key| pointer.join(key));
        let fault = Fault::new(
            Code::DataInvalid,
            "A number has too many digits to check against the schema. Round it, or send it as text.",
        );
        Err(fault.with(Detail::new(
            &format!("data{pointer}"),
            "has too many digits to check",
        )))
    }

    fn validate(&self, data: &Value) -> Result<(), Fault> {
        if self.validator.is_valid(data) {
            return Ok(());
        }
        let mut fault = Fault::new(
            Code::DataInvalid,
            "The data doesn't fit the template's schema. Correct each field.",
        );
        for error in self.validator.iter_errors(data) {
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

/// What a schema asks of numbers. The validator works in floats, so it can misjudge a number that no float holds.
#[derive(Default)]
struct NumberRules {
    /// Every number in the schema, such as its bounds.
    constants: Vec<f64>,
    has_integer_type: bool,
    has_multiple_of: bool,
}

impl NumberRules {
    fn of(schema: &Value) -> Self {
        let mut rules = Self::default();
        let mut pending = vec![schema];
        while let Some(value) = pending.pop() {
            match value {
                Value::Number(number) => rules.constants.extend(number.as_f64()),
                Value::String(text) => rules.has_integer_type |= text == "integer",
                Value::Array(items) => pending.extend(items),
                Value::Object(keywords) => {
                    rules.has_multiple_of |= keywords.contains_key("multipleOf");
                    pending.extend(keywords.values());
                }
                Value::Null | Value::Bool(_) => {}
            }
        }
        rules
    }

    /// The path, innermost key first, of a number whose rounding may have changed the verdict.
    fn find_undecidable(&self, value: &minijinja::Value) -> Option<Vec<String>> {
        let is_wide_integer =
            value.is_integer() && value.as_i64().is_none() && value.as_usize().is_none();
        if is_wide_integer || value.downcast_object_ref::<LongNumber>().is_some() {
            return self
                .is_undecidable(&Number::from_value(value)?)
                .then(Vec::new);
        }
        value
            .as_object()?
            .try_iter_pairs()?
            .find_map(|(key, item)| {
                let mut path = self.find_undecidable(&item)?;
                path.push(key.to_string());
                Some(path)
            })
    }

    fn is_undecidable(&self, number: &Number) -> bool {
        let float = number.to_float();
        // `serde_json` may be off by a float or two when it reads a long number.
        let is_near = |other: f64| (float - other).abs() <= float.abs() * 4.0 * f64::EPSILON;
        let looks_whole = !number.value.is_integer() && is_near(float.round());
        self.has_multiple_of
            || (self.has_integer_type && looks_whole)
            || self.constants.iter().copied().any(is_near)
    }
}

/// A missing or unknown property is reported on its parent; people look for it under its own name.
fn details(error: &ValidationError) -> Vec<Detail> {
    let path = error.instance_path();
    let child = |name: &str, reason| Detail::new(&format!("data{}", path.join(name)), reason);
    let here = |reason: &str| vec![Detail::new(&format!("data{path}"), reason)];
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
