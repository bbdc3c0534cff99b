//! Checks events against their types' schemas.

use std::sync::Arc;

use renderhook_model::{is_built_in_event, is_event_type_name};
use renderhook_template::{Fault, Schema};
use serde_json::value::RawValue;

use super::event_types::undeclared_type;
use crate::{Error, ErrorKind, Result, Service};

/// `rename` gives each detail the name of its field in the request.
fn invalid(fault: Fault, message: &'static str, rename: impl Fn(String) -> String) -> Error {
    let error = Error::new(ErrorKind::InvalidRequest, message);
    fault.details.into_iter().fold(error, |error, detail| {
        error.with_detail(
            rename(detail.field.unwrap_or_else(|| "data".into())),
            detail.reason,
        )
    })
}

fn compile(schema: &RawValue) -> Result<Schema> {
    let message = "The schema is not a usable JSON Schema. Correct it.";
    Schema::compile(schema.get()).map_err(|fault| invalid(fault, message, |field| field))
}

/// A test sends the example, so it must be an event that could be published.
pub(super) fn check_schema(schema: &RawValue, example: Option<&RawValue>) -> Result<()> {
    let schema = compile(schema)?;
    let checked = example.map_or(Ok(()), |example| schema.check_json(example.get()));
    let message = "The example does not fit the schema. Correct one of them.";
    checked.map_err(|fault| invalid(fault, message, |field| field.replacen("data", "example", 1)))
}

impl Service {
    /// Refuses a type that is not declared, and data that does not fit its schema.
    pub(crate) async fn check_event_data(&self, kind: &str, data: &RawValue) -> Result<()> {
        if is_built_in_event(kind) {
            return Ok(());
        }
        if !is_event_type_name(kind) {
            return Err(undeclared_type("type"));
        }
        let load = || async {
            let Some(declared) = self.store.declared_event_type(kind).await? else {
                return Ok(None);
            };
            Ok(Some(
                declared
                    .schema
                    .as_deref()
                    .map(compile)
                    .transpose()?
                    .map(Arc::new),
            ))
        };
        let entries = self.directory.entries().await?;
        let declared = entries.schemas.get_or_load(kind, load).await?;
        let Some(schema) = declared.ok_or_else(|| undeclared_type("type"))? else {
            return Ok(());
        };
        let message = "The data does not fit the event type's schema. Correct each field.";
        schema
            .check_json(data.get())
            .map_err(|fault| invalid(fault, message, |field| field))
    }
}
