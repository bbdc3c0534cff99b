//! Saved templates and their versions.

use renderhook_model::{
    Account, Template, TemplateContent, TemplateId, TemplateSummary, TemplateVersion, string_enum,
};
use renderhook_store::{TemplateChanges, TemplateFilter};
use renderhook_template::Request;
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use crate::{
    Error, ErrorKind, ItemPage, PageQuery, Result, Service,
    accounts::MAX_NAME_LENGTH,
    input::{check_line, present},
};

/// Large enough for a source, a schema and data at their limits, escaped as JSON.
pub const MAX_TEMPLATE_REQUEST_BYTES: usize = 8 << 20;
const MAX_TAGS: usize = 20;
const MAX_TAG_LENGTH: usize = 50;
/// Each version comes with its source.
const MAX_VERSIONS_PER_PAGE: i64 = 20;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTemplate {
    /// Jinja that makes HTML, up to 1 MiB.
    #[schema(min_length = 1)]
    pub source: String,
    #[schema(min_length = 1, max_length = 200)]
    pub name: Option<String>,
    /// A JSON Schema that each render's data must satisfy.
    #[schema(value_type = Option<Object>)]
    pub schema: Option<Box<RawValue>>,
    #[serde(default)]
    #[schema(max_items = 20)]
    pub tags: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTemplateVersion {
    /// Jinja that makes HTML, up to 1 MiB.
    #[schema(min_length = 1)]
    pub source: String,
    /// Nothing is inherited: without it, this version checks no data.
    #[schema(value_type = Option<Object>)]
    pub schema: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TemplatePatch {
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>, min_length = 1, max_length = 200)]
    pub name: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, max_items = 20)]
    pub tags: Option<Vec<String>>,
    /// False brings an archived template back.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    pub archived: Option<bool>,
}

string_enum! {
    pub enum TemplateStatus {
        Active = "active",
        Archived = "archived",
        All = "all",
    }
}

#[derive(Debug, Default, Deserialize, IntoParams, ToSchema)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct TemplateQuery {
    /// Active ones if left out.
    #[param(inline)]
    pub status: Option<TemplateStatus>,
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

pub(crate) fn template_id(text: &str) -> Result<TemplateId> {
    text.parse().map_err(|_| template_not_found())
}

pub(crate) fn check_labels(name: Option<&str>, tags: &[String]) -> Result<()> {
    if let Some(name) = &name {
        check_line("name", name, MAX_NAME_LENGTH)?;
    }
    if tags.len() > MAX_TAGS {
        return Err(Error::invalid_value(
            "tags",
            "Give a template 20 tags at most.",
        ));
    }
    tags.iter()
        .enumerate()
        .try_for_each(|(index, tag)| check_line(&format!("tags.{index}"), tag, MAX_TAG_LENGTH))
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
            schema,
            tags,
        } = request;
        check_labels(name.as_deref(), &tags)?;
        let content = self
            .checked_content(account, NewTemplateVersion { source, schema })
            .await?;
        Ok(self
            .store
            .create_template(account.seq, name.as_deref(), &tags, content)
            .await?)
    }

    /// Newest first.
    pub async fn templates(
        &self,
        account: &Account,
        query: TemplateQuery,
    ) -> Result<ItemPage<TemplateSummary>> {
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
        let archived = (status != Some(TemplateStatus::All))
            .then_some(status == Some(TemplateStatus::Archived));
        let filter = TemplateFilter {
            archived,
            name_contains,
            tag: tag.as_deref(),
        };
        let fetch = |before, limit| self.store.templates(account.seq, filter, before, limit);
        Ok(PageQuery { cursor, limit }
            .newest_first(|template: &TemplateSummary| template.seq, fetch)
            .await?
            .into())
    }

    pub async fn template(&self, account: &Account, id: &str) -> Result<Template> {
        self.store
            .template(account.seq, template_id(id)?, None)
            .await?
            .ok_or_else(template_not_found)
    }

    pub(crate) async fn template_summary(
        &self,
        account: &Account,
        id: &str,
    ) -> Result<TemplateSummary> {
        self.store
            .template_summary(account.seq, template_id(id)?)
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
            tags,
            archived,
        } = patch;
        check_labels(
            name.as_ref().and_then(Option::as_deref),
            tags.as_deref().unwrap_or_default(),
        )?;
        self.store
            .update_template(
                account.seq,
                template.seq,
                TemplateChanges {
                    name,
                    tags,
                    archived,
                },
            )
            .await?;
        self.template(account, id).await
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
        request: NewTemplateVersion,
    ) -> Result<TemplateVersion> {
        let id = template_id(id)?;
        let content = self.checked_content(account, request).await?;
        self.store
            .add_template_version(account.seq, id, None, content)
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

    /// Refuses a source that doesn't parse and a schema that can't be used.
    pub(crate) async fn checked_content(
        &self,
        account: &Account,
        request: NewTemplateVersion,
    ) -> Result<TemplateContent> {
        let content = TemplateContent {
            source: request.source,
            schema: request.schema,
        };
        // `true` and `false` are JSON Schemas too, but say nothing about data and give the editor no form.
        if content
            .schema_text()
            .is_some_and(|schema| !schema.starts_with('{'))
        {
            return Err(Error::invalid(
                "schema",
                "wrong type",
                "Send a JSON object as the schema, or leave it out.",
            ));
        }
        if content.source.is_empty() {
            return Err(Error::invalid_value(
                "source",
                "Give the template a source.",
            ));
        }
        let request = Request {
            source: &content.source,
            schema: content.schema_text(),
            ..Request::default()
        };
        self.fill(
            account,
            &self.template_permit(account).await,
            "source",
            request,
            None,
        )
        .await?;
        Ok(content)
    }
}
