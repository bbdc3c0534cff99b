//! Saved templates and their versions.

use renderhook_model::{
    Account, NoSizes, Template, TemplateContent, TemplateName, TemplateSummary, TemplateVersion,
    string_enum,
};
use renderhook_store::{TemplateChanges, TemplateFilter};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::{
    ArchiveStatus, SavedOptions, archiving::restores, documents::Filling, has_template_tags,
};
use crate::{
    Error, ErrorKind, ItemPage, PageQuery, Result, Service,
    accounts::MAX_NAME_LENGTH,
    input::{check_line, present},
};

/// Large enough for a source, a schema and data at their limits, escaped as JSON.
pub const MAX_TEMPLATE_REQUEST_BYTES: usize = 8 << 20;
const MAX_TAGS: usize = 20;
const MAX_TAG_LENGTH: usize = 50;
const MAX_TAG_OPTIONS: usize = 100;
/// Each version comes with its source.
const MAX_VERSIONS_PER_PAGE: i64 = 20;

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTemplate {
    /// Jinja that makes HTML, up to 1 MiB.
    #[schema(min_length = 1)]
    pub source: String,
    /// Trimmed. A blank one is no name.
    #[schema(max_length = 200)]
    pub name: Option<String>,
    /// Unique in the account: up to 64 lower-case letters, digits, hyphens, underscores and dots.
    #[schema(max_length = 64, example = "invoice")]
    pub slug: Option<String>,
    /// Defaults for its renders, up to 2 MiB. A request's own fields win.
    #[schema(value_type = Option<SavedOptions>, example = json!({"pdf": {"standards": ["pdf/a-3b"]}}))]
    pub options: Option<Box<RawValue>>,
    /// A JSON Schema that each render's data must satisfy.
    #[schema(value_type = Option<Value>)]
    pub schema: Option<Box<RawValue>>,
    #[serde(default)]
    #[schema(max_items = 20)]
    pub tags: Vec<String>,
    /// Must be empty: saved sizes are not built.
    #[serde(default)]
    #[schema(value_type = Vec<Object>, max_items = 0)]
    pub sizes: Vec<IgnoredAny>,
    /// Accepted from thirds.ai's clients. It has no effect.
    pub input_mode: Option<InputMode>,
}

string_enum! {
    pub enum InputMode {
        Blank = "blank",
        Html = "html",
    }
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTemplateVersion {
    /// Jinja that makes HTML, up to 1 MiB.
    #[schema(min_length = 1)]
    pub source: String,
    /// Defaults for its renders, up to 2 MiB. Without it, those of the version before. Null means none.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<SavedOptions>, example = json!({"pdf": {"standards": ["pdf/a-3b"]}}))]
    pub options: Option<Box<RawValue>>,
    /// It is not inherited: without it, this version checks no data.
    #[schema(value_type = Option<Value>)]
    pub schema: Option<Box<RawValue>>,
    /// Must be empty: saved sizes are not built.
    #[serde(default)]
    #[schema(value_type = Vec<Object>, max_items = 0)]
    pub sizes: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TemplatePatch {
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>, max_length = 200)]
    pub name: Option<Option<String>>,
    /// Templates that name the old slug stop working.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>, max_length = 64)]
    pub slug: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, max_items = 20)]
    pub tags: Option<Vec<String>>,
    /// False brings an archived template back.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    pub archived: Option<bool>,
    /// Null does the same as `"archived": false`. No other value is accepted.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>)]
    pub archived_at: Option<Option<IgnoredAny>>,
}

#[derive(Serialize, ToSchema)]
pub struct TemplatePage {
    pub items: Vec<TemplateSummary>,
    /// Null on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
    /// The first 100 of the account's tags, sorted.
    pub tag_options: Vec<String>,
}

#[derive(Debug, Default, Deserialize, IntoParams, ToSchema)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct TemplateQuery {
    /// Active ones if left out.
    #[param(inline)]
    pub status: Option<ArchiveStatus>,
    /// Part of the name, in any case.
    pub q: Option<String>,
    pub tag: Option<String>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
    /// Clamped to 1–100; 20 if left out.
    pub limit: Option<i64>,
}

pub(crate) fn template_not_found() -> Error {
    Error::new(
        ErrorKind::TemplateNotFound,
        "There is no such template or version. Check the id, and that it is not archived.",
    )
}

pub(crate) fn template_name(text: &str) -> Result<TemplateName<'_>> {
    TemplateName::parse(text).ok_or_else(template_not_found)
}

pub(super) fn check_slug(slug: Option<&str>) -> Result<()> {
    if slug.is_none_or(|slug| matches!(TemplateName::parse(slug), Some(TemplateName::Slug(_)))) {
        return Ok(());
    }
    let message = "Give slug up to 64 lower-case letters, digits, hyphens, underscores and dots, starting with a letter or \
                   a digit. It may not be preview or schemas, or start with tpl_.";
    Err(Error::invalid_value("slug", message))
}

pub(super) fn slug_in_use() -> Error {
    let message = "Another template, which may be archived, has this slug. Add a version to it, or change its slug.";
    Error::new(ErrorKind::InUse, message).with_detail("slug", "invalid value")
}

/// Trimmed, and `None` if blank.
pub(super) fn checked_name(name: Option<String>) -> Result<Option<String>> {
    let name = name
        .as_deref()
        .map(str::trim)
        .filter(|name| !name.is_empty());
    if let Some(name) = name {
        check_line("name", name, MAX_NAME_LENGTH)?;
    }
    Ok(name.map(Into::into))
}

/// Trimmed, and without repeats.
fn checked_tags(given: Vec<String>) -> Result<Vec<String>> {
    if given.len() > MAX_TAGS {
        return Err(Error::invalid_value(
            "tags",
            "Give a template 20 tags at most.",
        ));
    }
    let mut tags = Vec::new();
    for (index, tag) in given.iter().enumerate() {
        let tag = tag.trim().to_owned();
        check_line(&format!("tags.{index}"), &tag, MAX_TAG_LENGTH)?;
        if !tags.contains(&tag) {
            tags.push(tag);
        }
    }
    Ok(tags)
}

impl Service {
    pub async fn create_template(
        &self,
        account: &Account,
        request: NewTemplate,
    ) -> Result<Template> {
        let NewTemplate {
            source,
            name,
            slug,
            options,
            schema,
            tags,
            sizes,
            input_mode: _,
        } = request;
        let name = checked_name(name)?;
        let tags = checked_tags(tags)?;
        check_slug(slug.as_deref())?;
        let content = self
            .checked_content(
                account,
                slug.as_deref(),
                NewTemplateVersion {
                    source,
                    options,
                    schema,
                    sizes,
                },
            )
            .await?;
        self.store
            .create_template(
                account.seq,
                name.as_deref(),
                slug.as_deref(),
                &tags,
                content,
            )
            .await?
            .ok_or_else(slug_in_use)
    }

    /// Newest first.
    pub async fn templates(&self, account: &Account, query: TemplateQuery) -> Result<TemplatePage> {
        let TemplateQuery {
            status,
            q,
            tag,
            cursor,
            limit,
        } = query;
        let name_contains = q.as_deref().map(str::trim).filter(|q| !q.is_empty());
        if let Some(q) = &name_contains {
            check_line("q", q, MAX_NAME_LENGTH)?;
        }
        if let Some(tag) = &tag {
            check_line("tag", tag, MAX_TAG_LENGTH)?;
        }
        let filter = TemplateFilter {
            archived: status.unwrap_or_default().is_archived(),
            name_contains,
            tag: tag.as_deref(),
        };
        let fetch = |before, limit| self.store.templates(account.seq, filter, before, limit);
        let page = PageQuery { cursor, limit }
            .newest_first(|template: &TemplateSummary| template.seq, fetch)
            .await?;
        let tags = self.store.template_tags(account.seq).await?;
        Ok(TemplatePage {
            items: page.data,
            next_cursor: page.next_cursor,
            tag_options: tags.into_iter().take(MAX_TAG_OPTIONS).collect(),
        })
    }

    pub async fn template(&self, account: &Account, id: &str) -> Result<Template> {
        self.store
            .template(account.seq, template_name(id)?, None)
            .await?
            .ok_or_else(template_not_found)
    }

    pub(crate) async fn template_summary(
        &self,
        account: &Account,
        id: &str,
    ) -> Result<TemplateSummary> {
        self.store
            .template_summary(account.seq, template_name(id)?)
            .await?
            .ok_or_else(template_not_found)
    }

    pub async fn update_template(
        &self,
        account: &Account,
        id: &str,
        patch: TemplatePatch,
    ) -> Result<Template> {
        let template = self.template_summary(account, id).await?;
        let TemplatePatch {
            name,
            slug,
            tags,
            archived,
            archived_at,
        } = patch;
        check_slug(slug.as_ref().and_then(Option::as_deref))?;
        let changes = TemplateChanges {
            slug,
            name: name.map(checked_name).transpose()?,
            tags: tags.map(checked_tags).transpose()?,
            archived: restores(archived_at)?.then_some(false).or(archived),
        };
        if !self
            .store
            .update_template(account.seq, template.seq, changes)
            .await?
        {
            return Err(slug_in_use());
        }
        self.template(account, &template.id.to_string()).await
    }

    pub async fn archive_template(&self, account: &Account, id: &str) -> Result<Template> {
        self.update_template(
            account,
            id,
            TemplatePatch {
                archived: Some(true),
                ..TemplatePatch::default()
            },
        )
        .await
    }

    pub async fn add_template_version(
        &self,
        account: &Account,
        id: &str,
        mut request: NewTemplateVersion,
    ) -> Result<TemplateVersion> {
        let template = self.template_summary(account, id).await?;
        // A client that knows nothing of options must not turn an e-invoice into a plain PDF.
        if request.options.is_none() {
            let mut latest = self
                .store
                .template_versions(template.seq, i64::MAX, 1)
                .await?;
            request.options = latest.pop().and_then(|latest| latest.content.options);
        }
        let content = self
            .checked_content(account, template.slug.as_deref(), request)
            .await?;
        self.store
            .add_template_version(account.seq, template.id, content)
            .await?
            .ok_or_else(template_not_found)
    }

    /// Newest first.
    pub async fn template_versions(
        &self,
        account: &Account,
        id: &str,
        page: PageQuery,
    ) -> Result<ItemPage<TemplateVersion>> {
        let template = self.template_summary(account, id).await?.seq;
        let page = PageQuery {
            limit: Some(page.limit().min(MAX_VERSIONS_PER_PAGE)),
            ..page
        };
        let fetch = |before: i64, limit| {
            self.store
                .template_versions(template, before.saturating_sub(1), limit)
        };
        Ok(page
            .newest_first(|version: &TemplateVersion| version.version, fetch)
            .await?
            .into())
    }

    pub async fn template_version(
        &self,
        account: &Account,
        id: &str,
        version: &str,
    ) -> Result<TemplateVersion> {
        let number = version.parse().map_err(|_| template_not_found())?;
        let mut found = self
            .store
            .template_versions(self.template_summary(account, id).await?.seq, number, 1)
            .await?;
        found
            .pop()
            .filter(|found| found.version == number)
            .ok_or_else(template_not_found)
    }

    /// Refuses a source that doesn't parse or names a missing layout, and a schema or options that can't be used.
    pub(crate) async fn checked_content(
        &self,
        account: &Account,
        slug: Option<&str>,
        request: NewTemplateVersion,
    ) -> Result<TemplateContent> {
        if !request.sizes.is_empty() {
            return Err(Error::not_built("sizes", "saved sizes"));
        }
        let content = TemplateContent {
            source: request.source,
            schema: request.schema,
            options: request.options.filter(|options| options.get() != "null"),
            sizes: NoSizes::default(),
        };
        let is_schema = |text: &str| text.starts_with('{') || matches!(text, "true" | "false");
        if !content.schema_text().is_none_or(is_schema) {
            return Err(Error::invalid(
                "schema",
                "wrong type",
                "Send a JSON object or a boolean as the schema, or leave it out.",
            ));
        }
        if content.source.is_empty() {
            return Err(Error::invalid_value(
                "source",
                "Give the template a source.",
            ));
        }
        let options = SavedOptions::checked(content.options.as_deref())?;
        let filling = Filling {
            own_slug: slug,
            ..self.filling(account.into(), None, None).await?
        };
        self.fill_html(&filling, "source", &content.source, content.schema_text())
            .await?;
        for (field, html) in options.pdf.value.margin_html() {
            if has_template_tags(html) {
                self.fill_html(&filling, &format!("options.{field}"), html, None)
                    .await?;
            }
        }
        if let Some(invoice) = &options.pdf.value.factur_x {
            self.fill(&filling, "options.pdf.factur_x.xml", &invoice.xml, None)
                .await?;
        }
        Ok(content)
    }
}
