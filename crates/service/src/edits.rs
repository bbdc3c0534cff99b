//! Keeps a form from overwriting what someone else saved after it was shown.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

use crate::{Error, ErrorKind, Result};

/// Raw values, so that numbers in a template's data keep all their digits.
type Fields = BTreeMap<String, Box<RawValue>>;

/// What a form sends: the fields that were changed in it, and the values that it showed for them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit<Patch: Default> {
    #[serde(default)]
    pub changes: Patch,
    #[serde(default)]
    pub base: Base,
}

/// The values that fields were edited from. An empty one, as in a request to the API, allows any change.
#[derive(Default, Deserialize)]
pub struct Base(Fields);

impl Base {
    /// Refuses to change a field that no longer has its base value. Each detail's reason is the stored value, as JSON.
    ///
    /// A field that has its new value already is no conflict, so a save can be repeated when its response is lost.
    pub(crate) fn check<T: Serialize>(&self, before: &T, after: &T) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let after = fields_of(after)?;
        let message = "Someone else changed this after you opened it, so nothing was saved.";
        let mut conflict = Error::new(ErrorKind::EditConflict, message);
        for (name, stored) in fields_of(before)? {
            if let Some((base, wanted)) = self.0.get(&name).zip(after.get(&name))
                && !is_same(&stored, base)
                && !is_same(&stored, wanted)
            {
                conflict = conflict.with_detail(name, stored.get());
            }
        }
        match conflict.details.is_empty() {
            true => Ok(()),
            false => Err(conflict),
        }
    }
}

fn fields_of(value: &impl Serialize) -> Result<Fields> {
    to_raw_value(value)
        .and_then(|json| serde_json::from_str(json.get()))
        .map_err(Error::internal)
}

/// A form trims text, changes its line breaks, and gives null for an empty one.
fn is_same(a: &RawValue, b: &RawValue) -> bool {
    let as_in_a_form = |json: &RawValue| match serde_json::from_str(json.get()) {
        Ok(Value::String(text)) => text.trim().replace("\r\n", "\n").into(),
        Ok(Value::Null) => "".into(),
        Ok(value) => value,
        Err(_) => Value::from(json.get()),
    };
    as_in_a_form(a) == as_in_a_form(b)
}
