//! Turns a request into HTML, in this process. Only a worker may do so with a stranger's input.

use std::collections::HashMap;
use std::io;

use minijinja::value::{ValueKind, merge_maps};
use minijinja::{AutoEscape, Environment, Output, State, UndefinedBehavior, Value, context};
use serde::de::DeserializeOwned;

use crate::schema::Schema;
use crate::{Code, Detail, Fault, MAX_OUTPUT_BYTES, Request, filters};

/// One unit is an instruction or 64 bytes made, so this is also about 128 MB. An invoice line takes about 100.
const FUEL: u64 = 2_000_000;
const NAME: &str = "template";

#[derive(Default)]
pub(crate) struct Evaluator {
    /// Each template has an environment to itself, so `include` can't reach another account's.
    templates: Compiled<Environment<'static>>,
    schemas: Compiled<Schema>,
}

impl Evaluator {
    pub(crate) fn evaluate(&mut self, request: Request) -> Result<String, Fault> {
        let environment = self.templates.get(request.source, compile)?;
        let schema = request
            .schema
            .map(|text| self.schemas.get(text, Schema::compile))
            .transpose()?;
        let Some(data) = request.data else {
            return Ok(String::new());
        };
        let variables = variables(data, request.brand)?;
        if let Some(schema) = schema {
            schema.check(&parse(data)?)?;
        }
        let mut html = BoundedOutput(Vec::with_capacity(request.source.len() * 2));
        environment
            .get_template(NAME)
            .and_then(|template| template.render_captured_to(variables, &mut html))
            .map_err(|error| Fault::from_jinja(&error, request.source))?;
        Ok(String::from_utf8(html.0).expect("templates write whole strings"))
    }
}

fn compile(source: &str) -> Result<Environment<'static>, Fault> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_formatter(print);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    // Makes an error name the value that is missing.
    environment.set_debug(true);
    environment.remove_global("debug");
    filters::register(&mut environment);
    environment
        .add_template_owned(NAME, source.to_owned())
        .map_err(|error| Fault::from_jinja(&error, source))?;
    Ok(environment)
}

/// Prints null as nothing, since no document wants the word "None". Leaves `/` alone as Jinja2 does, since an escaped
/// one breaks a URL inside `<style>`.
fn print(out: &mut Output, state: &mut State, value: &Value) -> Result<(), minijinja::Error> {
    match value.as_str() {
        Some(text) if !value.is_safe() && *state.auto_escape() == AutoEscape::Html => {
            for (index, part) in text.split('/').enumerate() {
                write!(
                    out,
                    "{}{}",
                    if index > 0 { "/" } else { "" },
                    minijinja::HtmlEscape(part)
                )?;
            }
            Ok(())
        }
        _ if value.is_none() => Ok(()),
        _ => minijinja::escape_formatter(out, state, value),
    }
}

fn variables(data: &str, brand: Option<&str>) -> Result<Value, Fault> {
    let data: Value = parse(data)?;
    if data.kind() != ValueKind::Map {
        return Err(Fault::new(Code::DataInvalid, "The data must be an object.")
            .with(Detail::new("data", "wrong type")));
    }
    let Some(brand) = brand else { return Ok(data) };
    if data
        .get_attr("brand")
        .is_ok_and(|brand| !brand.is_undefined())
    {
        let fault = Fault::new(
            Code::BrandDataConflict,
            "Send either brand_kit_id or data.brand, not both.",
        );
        return Err(fault.with(Detail::new(
            "data/brand",
            "the brand kit already supplies it",
        )));
    }
    Ok(merge_maps([
        data,
        context! { brand => parse::<Value>(brand)? },
    ]))
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Fault> {
    serde_json::from_str(json).map_err(|error| match error.to_string() {
        reason if reason.starts_with("recursion limit") => Fault::new(
            Code::DataLimit,
            "The data is nested over 127 levels deep. Flatten it.",
        ),
        reason => Fault::new(Code::DataInvalid, "The data can't be read as JSON.")
            .with(Detail::new("data", &reason)),
    })
}

struct BoundedOutput(Vec<u8>);

impl io::Write for BoundedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_OUTPUT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What recent texts compiled to. It is emptied when full, which costs each text in use one more compilation.
struct Compiled<T> {
    by_text: HashMap<String, T>,
    text_bytes: usize,
}

impl<T> Default for Compiled<T> {
    fn default() -> Self {
        Self {
            by_text: HashMap::new(),
            text_bytes: 0,
        }
    }
}

impl<T> Compiled<T> {
    const MAX_ENTRIES: usize = 128;
    const MAX_TEXT_BYTES: usize = 2 << 20;

    fn get(&mut self, text: &str, compile: fn(&str) -> Result<T, Fault>) -> Result<&T, Fault> {
        if !self.by_text.contains_key(text) {
            let compiled = compile(text)?;
            if self.by_text.len() == Self::MAX_ENTRIES
                || self.text_bytes + text.len() > Self::MAX_TEXT_BYTES
            {
                *self = Self::default();
            }
            self.text_bytes += text.len();
            self.by_text.insert(text.to_owned(), compiled);
        }
        Ok(&self.by_text[text])
    }
}

#[cfg(test)]
pub(crate) mod tests;
