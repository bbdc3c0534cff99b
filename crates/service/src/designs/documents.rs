//! Turns what a render or a preview was given into HTML.

use std::borrow::Cow;

use renderhook_model::{Account, JobTemplate, Share, Template, TemplateContent};
use renderhook_template::Request;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{
    Detail, Error, ErrorKind, Result, Service,
    designs::asset_references::{check_assets, embed_assets},
    designs::branding::brand_variable,
    designs::templates::{template_id, template_not_found},
};

const MAX_HTML_BYTES: usize = 5 << 20;

/// The fields of a render request that say what to render.
pub(crate) struct DocumentInput<'a> {
    pub html: Option<&'a str>,
    pub data: Option<&'a RawValue>,
    pub template_id: Option<&'a str>,
    pub version: Option<u32>,
    pub brand_kit_id: Option<&'a str>,
}

pub(crate) struct Document<'a> {
    /// Stored images and fonts are still references: see [`embed_assets`].
    pub html: Cow<'a, str>,
    pub template: Option<JobTemplate>,
    _permit: Option<Share>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PreviewRequest {
    /// Jinja that makes HTML.
    pub source: String,
    #[schema(value_type = Object)]
    pub data: Box<RawValue>,
    /// A JSON Schema that `data` must satisfy.
    #[schema(value_type = Option<Value>)]
    pub schema: Option<Box<RawValue>>,
    pub brand_kit_id: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Preview {
    /// What a render would give the browser. Show it only in a sandboxed frame.
    pub html: String,
}

impl Service {
    /// Every fault of a template or its data is found here, before there is a job.
    pub(crate) async fn compose<'a>(
        &self,
        account: &Account,
        input: DocumentInput<'a>,
    ) -> Result<Document<'a>> {
        let DocumentInput {
            html,
            data,
            template_id: id,
            version,
            brand_kit_id,
        } = input;
        let missing = |field, message| Err(Error::invalid(field, "missing field", message));
        let data = data.map(RawValue::get).or(brand_kit_id.map(|_| "{}"));
        match (html, id) {
            (Some(_), Some(_)) => Err(Error::invalid_value(
                "template_id",
                "Send either html or template_id, not both.",
            )),
            (None, None) => missing("html", "Send html, or template_id with data."),
            (Some(_), None) if version.is_some() => Err(Error::invalid_value(
                "version",
                "Send version only with template_id.",
            )),
            (None, Some(_)) if data.is_none() => {
                missing("data", "Send data with template_id. It may be {}.")
            }
            (Some(html), None) if data.is_none() => {
                if html.len() > MAX_HTML_BYTES {
                    let error = Error::too_large("html", MAX_HTML_BYTES);
                    return Err(error.with_detail("html", "invalid value"));
                }
                check_assets(&self.store, account.seq, html).await?;
                Ok(Document {
                    html: html.into(),
                    template: None,
                    _permit: None,
                })
            }
            (Some(source), None) => {
                let request = Request {
                    source,
                    data,
                    ..Request::default()
                };
                let permit = self.template_permit(account).await;
                let html = self
                    .fill(account, &permit, "html", request, brand_kit_id)
                    .await?;
                Ok(Document {
                    html: html.into(),
                    template: None,
                    _permit: Some(permit),
                })
            }
            (None, Some(id)) => {
                let permit = self.template_permit(account).await;
                let (template, content) = self.renderable_template(account, id, version).await?;
                let request = Request {
                    source: &content.source,
                    schema: content.schema_text(),
                    data,
                    brand: None,
                };
                let html = self
                    .fill(account, &permit, "source", request, brand_kit_id)
                    .await?;
                Ok(Document {
                    html: html.into(),
                    template: Some(template),
                    _permit: Some(permit),
                })
            }
        }
    }

    /// `version` or the latest, unless the template is archived.
    pub(crate) async fn renderable_template(
        &self,
        account: &Account,
        id: &str,
        version: Option<u32>,
    ) -> Result<(JobTemplate, TemplateContent)> {
        let version = version.map(i64::from);
        let found = self
            .store
            .template(account.seq, template_id(id)?, version)
            .await?;
        let found = found.filter(|template| template.summary.archived_at.is_none());
        let Template {
            summary, content, ..
        } = found.ok_or_else(template_not_found)?;
        let template = JobTemplate {
            id: summary.id,
            version: version.unwrap_or(summary.latest_version),
            name: summary.name,
        };
        Ok((template, content))
    }

    /// Makes no job and costs no credit.
    pub async fn preview(&self, account: &Account, preview: PreviewRequest) -> Result<Preview> {
        let permit = self.template_permit(account).await;
        let html = self.fill_preview(account, &permit, preview).await?;
        Ok(Preview {
            html: embed_assets(&self.store, account.seq, html).await?,
        })
    }

    /// For a reader of the HTML, who has no use for megabytes of base64.
    pub async fn preview_without_files(
        &self,
        account: &Account,
        preview: PreviewRequest,
    ) -> Result<Preview> {
        Ok(Preview {
            html: self
                .fill_preview(account, &self.template_permit(account).await, preview)
                .await?,
        })
    }

    async fn fill_preview(
        &self,
        account: &Account,
        permit: &Share,
        preview: PreviewRequest,
    ) -> Result<String> {
        let schema = preview.schema.as_deref().map(RawValue::get);
        let request = Request {
            source: &preview.source,
            schema,
            data: Some(preview.data.get()),
            brand: None,
        };
        self.fill(
            account,
            permit,
            "source",
            request,
            preview.brand_kit_id.as_deref(),
        )
        .await
    }

    /// A few bytes of request can make megabytes of HTML, so requests wait here, while they are still small.
    pub(crate) async fn template_permit(&self, account: &Account) -> Share {
        self.template_permits.take(account.seq, 1).await
    }

    /// Evaluates a template. A fault in its source is reported on `source_field`.
    pub(crate) async fn fill(
        &self,
        account: &Account,
        permit: &Share,
        source_field: &str,
        request: Request<'_>,
        brand_kit_id: Option<&str>,
    ) -> Result<String> {
        let brand = self.brand_json(account, brand_kit_id).await?;
        let request = Request {
            brand: brand.as_deref(),
            ..request
        };
        let html = self.evaluate(permit, source_field, request).await?;
        check_assets(&self.store, account.seq, &html).await?;
        Ok(html)
    }

    /// As [`Service::fill`], for a caller that has looked the kit up and checks the stored files itself.
    pub(crate) async fn evaluate(
        &self,
        _permit: &Share,
        source_field: &str,
        request: Request<'_>,
    ) -> Result<String> {
        let evaluated = self.templates.evaluate(request).await;
        evaluated.map_err(|error| explain(error, source_field))
    }

    /// The template's `brand`, if a kit is named.
    pub(crate) async fn brand_json(
        &self,
        account: &Account,
        brand_kit_id: Option<&str>,
    ) -> Result<Option<String>> {
        let Some(id) = brand_kit_id else {
            return Ok(None);
        };
        match self.active_brand_kit(account, id).await {
            Err(error) if error.kind == ErrorKind::NotFound => {
                Err(error.with_detail("brand_kit_id", "invalid value"))
            }
            kit => Ok(Some(brand_variable(&kit?))),
        }
    }
}

fn explain(error: renderhook_template::Error, source_field: &str) -> Error {
    let renderhook_template::Error::Fault(fault) = error else {
        return Error::internal(error);
    };
    let details = fault.details.into_iter().map(|detail| Detail {
        field: detail.field.unwrap_or_else(|| source_field.to_owned()),
        reason: detail.reason,
        line: detail.line.map(|line| line as usize),
        column: detail.column.map(|column| column as usize),
    });
    Error {
        details: details.collect(),
        ..Error::new(ErrorKind::Template(fault.code), fault.message)
    }
}
