//! The API reference, made from the OpenAPI document so that it cannot go out of date.

use std::{collections::BTreeMap, sync::LazyLock};

use askama::Template;
use axum::routing::get;
use renderhook_api::ApiResult;
use serde_json::Value;

use super::Routes;
use crate::{
    filters,
    frame::{Frame, Page},
};

const METHODS: [&str; 5] = ["get", "post", "put", "patch", "delete"];
/// Also what ends a schema that holds itself.
const MAX_DEPTH: usize = 4;
/// Each scheme, who holds it, and the variable that examples read it from.
const CALLERS: [(&str, &str, &str); 6] = [
    ("api_key", "API key", "RENDERHOOK_API_KEY"),
    ("publish_key", "publish key", "RENDERHOOK_PUBLISH_KEY"),
    ("operator_key", "operator key", "RENDERHOOK_OPERATOR_KEY"),
    ("service_key", "service key", "RENDERHOOK_SERVICE_KEY"),
    ("session", "browser session", ""),
    ("portal_session", "portal session", ""),
];

pub fn routes() -> Routes {
    Routes::new().route("/reference", get(show))
}

#[derive(Template)]
#[template(path = "reference.html")]
struct Reference {
    sections: BTreeMap<String, Vec<Operation>>,
}

struct Operation {
    id: String,
    method: String,
    path: String,
    summary: String,
    description: String,
    callers: Vec<&'static str>,
    key_variable: Option<&'static str>,
    media_type: Option<String>,
    /// Parameters, the body and the response, each with its heading.
    tables: Vec<(&'static str, Vec<Field>)>,
    statuses: Vec<(String, String)>,
}

struct Field {
    name: String,
    kind: String,
    is_required: bool,
    description: String,
}

async fn show(frame: Frame) -> ApiResult<Page> {
    static REFERENCE: LazyLock<Reference> = LazyLock::new(|| {
        read(&serde_json::to_value(renderhook_api::openapi()).expect("the document serialises"))
    });
    Ok(frame
        .page("API reference", &*REFERENCE)?
        .with("reference.css"))
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(
        || {
            if value.is_null() {
                String::new()
            } else {
                value.to_string()
            }
        },
        Into::into,
    )
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn read(document: &Value) -> Reference {
    let mut sections = BTreeMap::<_, Vec<_>>::new();
    for (path, item) in members(&document["paths"]) {
        for method in METHODS
            .into_iter()
            .filter(|method| item[method].is_object())
        {
            let operation = Schemas(document).operation(path, method, &item[method]);
            sections
                .entry(text(&item[method]["tags"][0]))
                .or_default()
                .push(operation);
        }
    }
    Reference { sections }
}

/// The document, for following references.
#[derive(Clone, Copy)]
struct Schemas<'a>(&'a Value);

impl<'a> Schemas<'a> {
    fn operation(self, path: &str, method: &str, operation: &'a Value) -> Operation {
        let takes =
            |scheme: &str| items(&operation["security"]).any(|option| option.get(scheme).is_some());
        let callers: Vec<_> = CALLERS
            .into_iter()
            .filter(|(scheme, ..)| takes(scheme))
            .collect();
        let parameter = |parameter: &'a Value| Field {
            name: text(&parameter["name"]),
            kind: format!(
                "{}, in the {}",
                self.kind(&parameter["schema"]),
                text(&parameter["in"])
            ),
            is_required: parameter["required"] == true,
            description: text(&parameter["description"]),
        };
        let json_fields = |message: &'a Value| {
            self.fields(&message["content"]["application/json"]["schema"], "", 0)
        };
        let success = members(&operation["responses"]).find(|(status, _)| status.starts_with('2'));
        let mut response = success
            .map(|(_, response)| json_fields(response))
            .unwrap_or_default();
        response
            .iter_mut()
            .for_each(|field| field.is_required = false);
        let parameters = items(&operation["parameters"]).map(parameter).collect();
        let tables = [
            ("Parameters", parameters),
            ("Body", json_fields(&operation["requestBody"])),
            ("Response", response),
        ];
        // Errors that every route shares are listed once, at the top of the page.
        let is_shared = |status: &str| ["405", "413", "415", "431", "500", "503"].contains(&status);
        let statuses = members(&operation["responses"]).filter(|(status, _)| !is_shared(status));
        Operation {
            id: text(&operation["operationId"]),
            method: method.to_uppercase(),
            path: path.into(),
            summary: text(&operation["summary"]),
            description: text(&operation["description"]),
            key_variable: callers
                .iter()
                .map(|(.., variable)| *variable)
                .find(|variable| !variable.is_empty()),
            callers: callers.into_iter().map(|(_, holder, _)| holder).collect(),
            media_type: members(&operation["requestBody"]["content"])
                .next()
                .map(|(name, _)| name.clone()),
            tables: tables
                .into_iter()
                .filter(|(_, fields)| !fields.is_empty())
                .collect(),
            statuses: statuses
                .map(|(status, response)| (status.clone(), text(&response["description"])))
                .collect(),
        }
    }

    /// Follows a reference, and sees through "this or null".
    fn resolve(self, schema: &'a Value) -> &'a Value {
        let referred = schema["$ref"]
            .as_str()
            .and_then(|path| self.0.pointer(path.trim_start_matches('#')));
        let next =
            referred.or_else(|| items(&schema["oneOf"]).find(|option| option["type"] != "null"));
        next.map_or(schema, |next| self.resolve(next))
    }

    fn kind(self, schema: &'a Value) -> String {
        let is_optional = items(&schema["oneOf"]).any(|option| option["type"] == "null");
        let schema = self.resolve(schema);
        let mut words: Vec<_> = match &schema["type"] {
            _ if schema["enum"].is_array() => {
                items(&schema["enum"]).map(Value::to_string).collect()
            }
            Value::String(name) => vec![name.clone()],
            Value::Array(names) => names.iter().map(text).collect(),
            _ => vec!["object".into()],
        };
        match &*words[0] {
            "array" => words[0] = format!("array of {}", self.kind(&schema["items"])),
            "string" if schema["format"] == "date-time" => words[0] = "time".into(),
            _ => {}
        }
        words.extend(is_optional.then(|| "null".into()));
        words.join(" | ")
    }

    /// Nested fields follow their parent, under dotted names.
    fn fields(self, schema: &'a Value, prefix: &str, depth: usize) -> Vec<Field> {
        let schema = self.resolve(schema);
        let mut fields: Vec<_> = items(&schema["allOf"])
            .flat_map(|part| self.fields(part, prefix, depth))
            .collect();
        for (name, property) in members(&schema["properties"]).filter(|_| depth < MAX_DEPTH) {
            let resolved = self.resolve(property);
            let name_here = format!("{prefix}{name}");
            let nested = match resolved.get("items") {
                Some(item) => self.fields(item, &format!("{name_here}[]."), depth + 1),
                None => self.fields(resolved, &format!("{name_here}."), depth + 1),
            };
            let mut described = [property].into_iter().chain(items(&property["oneOf"]));
            fields.push(Field {
                name: name_here,
                kind: self.kind(property),
                is_required: items(&schema["required"]).any(|required| required == name),
                description: described
                    .find_map(|schema| schema.get("description"))
                    .map(text)
                    .unwrap_or_default(),
            });
            fields.extend(nested);
        }
        fields
    }
}
