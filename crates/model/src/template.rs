//! Saved templates and their versions.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{TemplateId, TemplateSeq, Time};

const MAX_SLUG_LENGTH: usize = 64;

/// How a request names a template.
#[derive(Debug, Clone, Copy)]
pub enum TemplateName<'a> {
    Id(TemplateId),
    Slug(&'a str),
}

impl<'a> TemplateName<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        if text.starts_with("tpl_") {
            return text.parse().ok().map(Self::Id);
        }
        let is_alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_slug = text.len() <= MAX_SLUG_LENGTH
            && text.starts_with(is_alphanumeric)
            && text.chars().all(|c| is_alphanumeric(c) || "-_.".contains(c))
            // These are routes beside /v1/templates/{id}.
            && !["preview", "schemas"].contains(&text);
        is_slug.then_some(Self::Slug(text))
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct TemplateSummary {
    #[serde(skip)]
    pub seq: TemplateSeq,
    pub id: TemplateId,
    #[schema(required)]
    pub name: Option<String>,
    /// Accepted in place of `id`, and the name by which other templates extend, include or import this one.
    #[schema(required, example = "invoice")]
    pub slug: Option<String>,
    pub tags: Vec<String>,
    pub created_at: Time,
    /// An archived template can be read, but not rendered or given a version.
    #[schema(required)]
    pub archived_at: Option<Time>,
    pub latest_version: i64,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct TemplateContent {
    /// Jinja that makes HTML.
    pub source: String,
    /// The JSON Schema that data must satisfy, as it was written.
    #[schema(required, value_type = Value)]
    pub schema: Option<Box<RawValue>>,
    /// Defaults for `pdf`, `image` and `javascript`, as they were written.
    #[schema(required, value_type = Option<Object>)]
    pub options: Option<Box<RawValue>>,
    pub sizes: NoSizes,
}

/// Always empty: saved sizes are not built.
#[derive(Debug, Clone, Default, Serialize, ToSchema)]
#[schema(value_type = Vec<Object>)]
pub struct NoSizes([(); 0]);

/// A time for which a template or a brand kit was archived.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ArchivePeriod {
    pub archived_at: Time,
    /// Null while it is still archived.
    #[schema(required)]
    pub restored_at: Option<Time>,
}

impl TemplateContent {
    pub fn schema_text(&self) -> Option<&str> {
        self.schema.as_deref().map(RawValue::get)
    }
}

/// A template with the content of its latest version.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Template {
    #[serde(flatten)]
    pub summary: TemplateSummary,
    #[serde(flatten)]
    pub content: TemplateContent,
    /// Oldest first.
    pub archive_history: Vec<ArchivePeriod>,
}

/// Never changes.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct TemplateVersion {
    /// Counted from 1.
    pub version: i64,
    pub created_at: Time,
    #[serde(flatten)]
    pub content: TemplateContent,
}
