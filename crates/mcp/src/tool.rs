//! Makes a tool of an operation. Its arguments are the API's request type, and so is their schema.

use std::{collections::BTreeMap, pin::Pin};

use renderhook_api::status_and_code;
use renderhook_model::{RequestContext, json::parse_for_display};
use renderhook_service::{Error, Result, input::parse_json};
use rmcp::model::{CallToolResult, JsonObject, ToolAnnotations};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use utoipa::ToSchema;

use crate::{Assistant, preview};

/// Each as it was written, so that data keeps the order of its keys and the digits of its numbers.
pub(crate) type Given<'a> = BTreeMap<String, &'a RawValue>;
type Running = Pin<Box<dyn Future<Output = Result<Value>> + Send>>;
type Run = dyn Fn(Assistant, Given) -> Result<Running> + Send + Sync;

pub(crate) struct Tool {
    pub(crate) definition: rmcp::model::Tool,
    run: Box<Run>,
    has_preview: bool,
}

/// A further text argument, for what the API has in its path or a header.
#[derive(Clone, Copy)]
pub(crate) enum Extra {
    Without,
    Required(&'static str),
    Optional(&'static str),
}

impl Extra {
    /// Empty if there is none.
    fn take_from(self, arguments: &mut Given) -> Result<String> {
        let (Self::Required(name) | Self::Optional(name)) = self else {
            return Ok(String::new());
        };
        match (
            arguments
                .remove(name)
                .map(|value| serde_json::from_str(value.get())),
            self,
        ) {
            (Some(Ok(Some(text))), _) => Ok(text),
            (None | Some(Ok(None)), Self::Optional(_)) => Ok(String::new()),
            (None, _) => Err(Error::invalid(
                name,
                "missing field",
                format!("Add the field {name}."),
            )),
            _ => Err(Error::invalid(
                name,
                "wrong type",
                format!("Send a string for {name}."),
            )),
        }
    }
}

impl Tool {
    pub(crate) fn new<Arguments, Output, Operation>(
        name: &'static str,
        description: &'static str,
        extra: Extra,
        operation: impl Fn(Assistant, String, Arguments) -> Operation + Send + Sync + 'static,
    ) -> Self
    where
        Arguments: DeserializeOwned + ToSchema + 'static,
        Output: Serialize,
        Operation: Future<Output = Result<Output>> + Send + 'static,
    {
        let run = move |assistant, mut arguments: Given| -> Result<Running> {
            let extra = extra.take_from(&mut arguments)?;
            let request = parse_json(&serde_json::to_vec(&arguments).map_err(Error::internal)?)?;
            let running = operation(assistant, extra, request);
            Ok(Box::pin(async {
                let output = serde_json::to_vec(&running.await?).map_err(Error::internal)?;
                parse_for_display(&output).map_err(Error::internal)
            }))
        };
        let only_reads = ["get_", "list_", "preview_"]
            .iter()
            .any(|verb| name.starts_with(verb));
        let hints = ToolAnnotations::new()
            .read_only(only_reads)
            .destructive(name.starts_with("update_"));
        let definition =
            rmcp::model::Tool::new(name, description, input_schema::<Arguments>(extra))
                .with_annotations(hints);
        Self {
            definition,
            run: Box::new(run),
            has_preview: false,
        }
    }

    /// For a tool whose result may be a job with a file.
    pub(crate) fn with_preview(self) -> Self {
        Self {
            has_preview: true,
            ..self
        }
    }

    /// A refusal is a result too, so that the assistant reads it and corrects its call.
    pub(crate) async fn call(&self, assistant: Assistant, arguments: Given<'_>) -> CallToolResult {
        let service = assistant.service.clone();
        match async { (self.run)(assistant, arguments)?.await }.await {
            Ok(output) => {
                let picture = if self.has_preview {
                    preview::of(&service, &output).await
                } else {
                    None
                };
                let mut result = CallToolResult::structured(output);
                result.content.extend(picture);
                result
            }
            Err(Error {
                kind,
                message,
                details,
                retry_after_seconds,
                cause,
                ..
            }) => {
                let (_, code) = status_and_code(kind);
                if let Some(cause) = cause {
                    let account = RequestContext::current()
                        .account()
                        .map(tracing::field::display);
                    tracing::warn!(account, tool = %self.definition.name, code, cause, "a tool failed");
                }
                let mut error = json!({"code": code, "message": message, "details": details});
                if let Some(seconds) = retry_after_seconds {
                    error["retry"] = json!({"retry_after_seconds": seconds});
                }
                CallToolResult::structured_error(json!({"error": error}))
            }
        }
    }
}

fn input_schema<Arguments: ToSchema>(extra: Extra) -> JsonObject {
    let mut named = Vec::new();
    Arguments::schemas(&mut named);
    let mut schema = json!(Arguments::schema());
    inline(
        &mut schema,
        &named
            .into_iter()
            .map(|(name, schema)| (name, json!(schema)))
            .collect(),
    );
    let mut properties = JsonObject::new();
    let mut required = Vec::new();
    if let Extra::Required(name) | Extra::Optional(name) = extra {
        properties.insert(name.into(), json!({"type": "string"}));
        required.extend(matches!(extra, Extra::Required(_)).then(|| json!(name)));
    }
    properties.extend(
        schema["properties"]
            .as_object()
            .cloned()
            .unwrap_or_default(),
    );
    required.extend(schema["required"].as_array().cloned().unwrap_or_default());
    rmcp::model::object(
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}),
    )
}

/// Replaces each `$ref` with what it names, since many clients follow none.
fn inline(schema: &mut Value, named: &JsonObject) {
    match schema {
        Value::Object(keywords) => {
            let reference = keywords.remove("$ref");
            let target = reference.and_then(|reference| {
                named
                    .get(reference.as_str()?.rsplit('/').next()?)?
                    .as_object()
            });
            for (keyword, value) in target.into_iter().flatten() {
                keywords.entry(keyword).or_insert_with(|| value.clone());
            }
            keywords.values_mut().for_each(|inner| inline(inner, named));
        }
        Value::Array(schemas) => schemas.iter_mut().for_each(|inner| inline(inner, named)),
        _ => {}
    }
}
