//! Chooses the field that names the files, for a user who names none.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, value::RawValue};

use crate::Rows;

const MAX_CANDIDATES: usize = 12;
const MAX_DEPTH: usize = 3;
const MAX_NAME_BYTES: usize = 100;
/// Jinja would not read these as variables.
const KEYWORDS: [&str; 12] = [
    "and", "else", "false", "False", "if", "in", "is", "none", "None", "not", "true", "True",
];

impl Rows {
    /// A template for the first field whose value is short text or a whole number, and different in every row.
    pub fn suggested_filename(&self) -> Option<String> {
        let mut pointers = Vec::new();
        list_fields(&self.rows.first()?.data, "", &mut pointers);
        pointers.truncate(MAX_CANDIDATES);
        let mut candidates: Vec<_> = pointers
            .into_iter()
            .map(|pointer| (pointer, HashSet::new()))
            .collect();
        for row in &self.rows {
            let data: Value = serde_json::from_str(row.data.get()).ok()?;
            candidates.retain_mut(|(pointer, seen)| {
                data.pointer(pointer)
                    .and_then(as_name)
                    .is_some_and(|name| seen.insert(name))
            });
        }
        let (pointer, _) = candidates.first()?;
        Some(format!("{{{{ {} }}}}", pointer[1..].replace('/', ".")))
    }
}

/// The JSON Pointers of the fields that a template can name with dots, in the order written.
fn list_fields(object: &RawValue, pointer: &str, found: &mut Vec<String>) {
    let fields: HashMap<String, &RawValue> = serde_json::from_str(object.get()).unwrap_or_default();
    let mut fields = Vec::from_iter(fields);
    fields.sort_by_key(|(_, value)| value.get().as_ptr());
    for (name, value) in fields.into_iter().filter(|(name, _)| is_variable(name)) {
        let pointer = format!("{pointer}/{name}");
        if !value.get().starts_with('{') {
            found.push(pointer);
        } else if pointer.matches('/').count() < MAX_DEPTH {
            list_fields(value, &pointer, found);
        }
    }
}

fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !KEYWORDS.contains(&name)
}

fn as_name(value: &Value) -> Option<String> {
    let name = value
        .as_str()
        .map(str::to_lowercase)
        .or(value.as_u64().map(|number| number.to_string()))?;
    let is_fit = name.len() <= MAX_NAME_BYTES
        && name.contains(char::is_alphanumeric)
        && !name.contains("://");
    is_fit.then_some(name)
}
