//! Adjusts the OpenAPI document where client generators, with their default flags, would misread it.

use serde_json::Value;
use utoipa::openapi::{
    Content, KnownFormat, ObjectBuilder, RefOr, Schema, SchemaFormat, Type,
    path::Operation,
    schema::{AdditionalProperties, AllOf, AnyOf, ArrayItems, OneOf},
};

/// The one type of file that every generator can send and receive.
const ANY_FILE: &str = "application/octet-stream";

/// `openapi-typescript` makes a field with a `default` required, and an object without `properties` empty.
pub(crate) fn adjust_schema(schema: &mut RefOr<Schema>) {
    match schema {
        RefOr::Ref(reference) => {
            describe_default(reference.default.take(), &mut reference.description)
        }
        RefOr::T(Schema::Object(object)) => {
            move_default(&mut object.default, &mut object.description);
            let is_object = serde_json::to_string(&object.schema_type)
                .is_ok_and(|types| types.contains("object"));
            if is_object && object.properties.is_empty() {
                object
                    .additional_properties
                    .get_or_insert(Box::new(AdditionalProperties::FreeForm(true)));
            }
            object.properties.values_mut().for_each(adjust_schema);
        }
        RefOr::T(Schema::Array(array)) => {
            move_default(&mut array.default, &mut array.description);
            if let ArrayItems::RefOrSchema(items) = &mut array.items {
                adjust_schema(items);
            }
        }
        RefOr::T(
            Schema::OneOf(OneOf {
                items,
                default,
                description,
                ..
            })
            | Schema::AllOf(AllOf {
                items,
                default,
                description,
                ..
            })
            | Schema::AnyOf(AnyOf {
                items,
                default,
                description,
                ..
            }),
        ) => {
            move_default(default, description);
            items.iter_mut().for_each(adjust_schema);
        }
        RefOr::T(_) => {}
    }
}

fn move_default(default: &mut Option<Value>, description: &mut Option<String>) {
    let mut text = description.take().unwrap_or_default();
    describe_default(default.take(), &mut text);
    *description = Some(text).filter(|text| !text.is_empty());
}

fn describe_default(default: Option<Value>, description: &mut String) {
    if let Some(value) =
        default.filter(|value| value.is_boolean() || value.is_number() || value.is_string())
    {
        *description = format!("{description} Default: `{value}`.")
            .trim_start()
            .into();
    }
}

/// `openapi-python-client` leaves out an operation whose file has no schema, and drops a file that has only specific types.
pub(crate) fn adjust_files(operation: &mut Operation) {
    let binary = || {
        let format = SchemaFormat::KnownFormat(KnownFormat::Binary);
        Content::new(Some(
            ObjectBuilder::new()
                .schema_type(Type::String)
                .format(Some(format)),
        ))
    };
    let give_schemas = |contents: Vec<&mut RefOr<Content>>| {
        let is_file = |content: &&mut RefOr<Content>| {
            matches!(content, RefOr::T(Content { schema: None, .. }))
        };
        let files: Vec<_> = contents.into_iter().filter(is_file).collect();
        let has_files = !files.is_empty();
        files.into_iter().for_each(|file| *file = binary().into());
        has_files
    };
    if let Some(RefOr::T(body)) = &mut operation.request_body
        && give_schemas(body.content.values_mut().collect())
    {
        body.content.insert(ANY_FILE.into(), binary().into());
    }
    for response in operation.responses.responses.values_mut() {
        if let RefOr::T(response) = response
            && give_schemas(response.content.values_mut().collect())
        {
            response.content.insert(ANY_FILE.into(), binary().into());
        }
    }
}
