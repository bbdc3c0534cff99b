//! Turns a request into HTML, in this process. Only a worker may do so with untrusted input.

use std::collections::HashMap;

use minijinja::value::{ValueKind, merge_maps};
use minijinja::{Value, context};

use crate::language::Template;
use crate::schema::Schema;
use crate::{Code, Detail, Fault, Request, data};

#[derive(Default)]
pub(crate) struct Evaluator {
    templates: CompileCache<Template>,
    schemas: CompileCache<Schema>,
}

impl Evaluator {
    pub(crate) fn evaluate(&mut self, request: Request) -> Result<String, Fault> {
        // JSON has no null byte, so no two requests share a key.
        let key = [request.layouts.unwrap_or_default(), request.source].join("\0");
        let compile = |_: &str| Template::compile(request.source, request.layouts);
        let template = self.templates.get(&key, compile)?;
        let schema = request
            .schema
            .map(|text| self.schemas.get(text, Schema::compile))
            .transpose()?;
        let Some(json) = request.data else {
            template.check_names()?;
            return Ok(String::new());
        };
        let data = data::parse(json)?;
        let variables = variables(&data, request.brand)?;
        if let Some(schema) = schema {
            schema.check(json, &data)?;
        }
        template.render(variables)
    }
}

fn variables(data: &Value, brand: Option<&str>) -> Result<Value, Fault> {
    if data.kind() != ValueKind::Map {
        return Err(Fault::new(Code::DataInvalid, "The data must be an object.")
            .with(Detail::new("data", "wrong type")));
    }
    let Some(brand) = brand else {
        return Ok(data.clone());
    };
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
    let brand = data::parse(brand)?;
    Ok(merge_maps([data.clone(), context! { brand }]))
}

/// What recent texts compiled to. It is emptied when full, which costs each text in use one more compilation.
struct CompileCache<T> {
    by_text: HashMap<String, T>,
    text_bytes: usize,
}

impl<T> Default for CompileCache<T> {
    fn default() -> Self {
        Self {
            by_text: HashMap::new(),
            text_bytes: 0,
        }
    }
}

impl<T> CompileCache<T> {
    const MAX_ENTRIES: usize = 128;
    const MAX_TEXT_BYTES: usize = 2 << 20;

    fn get(
        &mut self,
        text: &str,
        compile: impl FnOnce(&str) -> Result<T, Fault>,
    ) -> Result<&T, Fault> {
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
