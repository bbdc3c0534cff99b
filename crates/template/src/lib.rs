//! Bounded Jinja evaluation, data schemas and the design gallery.
//!
//! A template or a schema is untrusted code. Fuel bounds a template's steps and most of its memory, but not the
//! stack that a deeply nested value needs, nor the time that a schema takes. So the [`Engine`] hands each request to a
//! warm child process (see [`worker`]) with limits on memory and CPU time, and a request that breaks one costs that
//! process and nothing else.

mod data;
mod engine;
mod evaluate;
mod fault;
mod filters;
pub mod gallery;
mod language;
mod number;
mod schema;
mod wire;
pub mod worker;

pub use engine::{Engine, Error};
pub use fault::{Code, Detail, Fault};
pub use language::layout_names;
pub use schema::Schema;

/// The largest template source.
pub const MAX_SOURCE_BYTES: usize = 1 << 20;
/// The largest data, as JSON text.
pub const MAX_DATA_BYTES: usize = 1 << 20;
/// The largest schema, as JSON text.
pub const MAX_SCHEMA_BYTES: usize = 256 << 10;
/// The largest HTML that a template may produce.
pub const MAX_OUTPUT_BYTES: usize = 5 << 20;

/// One evaluation. Everything but `source` is JSON text, which keeps the order of its keys.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    pub source: &'a str,
    /// A JSON Schema that `data` must satisfy.
    pub schema: Option<&'a str>,
    /// The template's variables. Without it the source and the schema are only checked, and the result is empty.
    pub data: Option<&'a str>,
    /// Becomes the variable `brand`. The schema doesn't see it.
    pub brand: Option<&'a str>,
    /// The sources of the templates that `source` extends, includes or imports, by slug: see [`layout_names`].
    pub layouts: Option<&'a str>,
}

impl Request<'_> {
    fn check_sizes(&self) -> Result<(), Fault> {
        let over = |text: Option<&str>, limit| text.is_some_and(|text| text.len() > limit);
        if over(Some(self.source), MAX_SOURCE_BYTES) {
            Err(Fault::new(
                Code::SourceLimit,
                "The template is over 1 MiB. Move its images and fonts to a brand kit.",
            ))
        } else if over(self.data, MAX_DATA_BYTES) {
            Err(Fault::new(
                Code::DataLimit,
                "The data is over 1 MiB. Send less, or split the document.",
            ))
        } else if over(self.schema, MAX_SCHEMA_BYTES) {
            Err(schema::unusable("", "is over 256 KiB"))
        } else {
            Ok(())
        }
    }
}
