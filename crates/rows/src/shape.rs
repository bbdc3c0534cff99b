//! What a template's schema says about the type of each field. Checking the data against the schema is left to the server.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

/// A schema can refer to itself, so it is followed only this far.
const MAX_DEPTH: usize = 8;
const MAX_SCHEMAS: usize = 20_000;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Kind {
    /// The schema does not say.
    #[default]
    Untyped,
    Text,
    Date,
    Number,
    Boolean,
    List,
    Object,
}

#[derive(Default)]
pub(crate) struct Shape {
    pub kind: Kind,
    pub is_required: bool,
    pub is_nullable: bool,
    /// Whether it refuses fields that it does not name.
    pub is_closed: bool,
    /// Its `default`, if that is text.
    pub default: Option<String>,
    pub fields: BTreeMap<String, Shape>,
    pub item: Option<Box<Shape>>,
    /// From the [`folded`] name or title of a field to its name.
    aliases: HashMap<String, Vec<String>>,
}

/// Without the case, spaces and punctuation in which headers differ from field names.
pub(crate) fn folded(name: &str) -> String {
    let letters = name.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

impl Shape {
    pub fn of(schema: &Value) -> Self {
        let mut builder = Builder {
            root: schema,
            schemas_left: MAX_SCHEMAS,
        };
        builder.shape(vec![schema], MAX_DEPTH)
    }

    /// The fields that have this folded name or, failing that, this title.
    pub fn fields_called(&self, alias: &str) -> impl Iterator<Item = (&str, &Shape)> {
        let names = self.aliases.get(alias).into_iter().flatten();
        names.map(|name| (name.as_str(), &self.fields[name]))
    }

    /// The header of each of its values, the required ones first.
    pub fn headers(&self) -> Vec<String> {
        let mut fields = Vec::from_iter(&self.item.as_deref().unwrap_or(self).fields);
        fields.sort_by_key(|(_, field)| !field.is_required);
        let of_field = |(name, field): (&String, &Shape)| match &field.headers()[..] {
            [] => vec![name.clone()],
            inner => inner.iter().map(|rest| format!("{name}.{rest}")).collect(),
        };
        fields.into_iter().flat_map(of_field).collect()
    }
}

struct Builder<'a> {
    root: &'a Value,
    schemas_left: usize,
}

impl<'a> Builder<'a> {
    /// `schemas` all describe the same value.
    fn shape(&mut self, schemas: Vec<&'a Value>, depth: usize) -> Shape {
        let schemas = self.with_subschemas(schemas);
        let mut shape = Shape {
            kind: kind_of(&schemas),
            is_nullable: words(&schemas, "type").any(|name| name == "null"),
            is_closed: schemas.iter().any(|schema| {
                schema["additionalProperties"] == false || schema["unevaluatedProperties"] == false
            }),
            default: words(&schemas, "default").next().map(Into::into),
            ..Shape::default()
        };
        if depth == 0 {
            return shape;
        }
        if shape.kind == Kind::List {
            let items = schemas.iter().filter_map(|schema| schema.get("items"));
            shape.item = Some(Box::new(self.shape(items.collect(), depth - 1)));
        }
        let mut properties = BTreeMap::<&String, Vec<&Value>>::new();
        for (name, schema) in schemas
            .iter()
            .filter_map(|it| it["properties"].as_object())
            .flatten()
        {
            properties.entry(name).or_default().push(schema);
        }
        let mut titles = HashMap::<String, Vec<String>>::new();
        for (name, schemas) in properties {
            shape
                .aliases
                .entry(folded(name))
                .or_default()
                .push(name.clone());
            if let Some(title) = words(&schemas, "title").next() {
                titles.entry(folded(title)).or_default().push(name.clone());
            }
            shape
                .fields
                .insert(name.clone(), self.shape(schemas, depth - 1));
        }
        for (title, names) in titles {
            shape.aliases.entry(title).or_insert(names);
        }
        for name in words(&schemas, "required") {
            if let Some(field) = shape.fields.get_mut(name) {
                field.is_required = true;
            }
        }
        shape
    }

    /// Adds what each `$ref`, `allOf`, `anyOf` and `oneOf` leads to.
    fn with_subschemas(&mut self, mut pending: Vec<&'a Value>) -> Vec<&'a Value> {
        let mut all = Vec::<&Value>::new();
        while self.schemas_left > 0
            && let Some(schema) = pending.pop()
        {
            self.schemas_left -= 1;
            if all.iter().any(|seen| std::ptr::eq(*seen, schema)) {
                continue;
            }
            all.push(schema);
            let pointer = schema["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
            pending.extend(pointer.and_then(|pointer| self.root.pointer(pointer)));
            for keyword in ["allOf", "anyOf", "oneOf"] {
                pending.extend(schema[keyword].as_array().into_iter().flatten());
            }
        }
        all
    }
}

/// The values of a keyword that holds one value or a list of them.
fn values<'a>(schemas: &[&'a Value], keyword: &str) -> impl Iterator<Item = &'a Value> {
    let given = schemas.iter().filter_map(move |schema| schema.get(keyword));
    given.flat_map(|value| {
        value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
    })
}

fn words<'a>(schemas: &[&'a Value], keyword: &str) -> impl Iterator<Item = &'a str> {
    values(schemas, keyword).filter_map(Value::as_str)
}

/// Where several types are allowed, text wins, since it changes nothing.
fn kind_of(schemas: &[&Value]) -> Kind {
    let allows = |name: &str, is_of_type: fn(&Value) -> bool| {
        let mut constants = values(schemas, "enum").chain(values(schemas, "const"));
        words(schemas, "type").any(|given| given == name) || constants.any(is_of_type)
    };
    let has = |keyword| values(schemas, keyword).next().is_some();
    if words(schemas, "format").any(|format| format == "date") {
        Kind::Date
    } else if allows("string", Value::is_string) {
        Kind::Text
    } else if allows("number", Value::is_number) || allows("integer", Value::is_number) {
        Kind::Number
    } else if allows("boolean", Value::is_boolean) {
        Kind::Boolean
    } else if allows("array", Value::is_array) || has("items") {
        Kind::List
    } else if allows("object", Value::is_object) || has("properties") {
        Kind::Object
    } else {
        Kind::Untyped
    }
}
