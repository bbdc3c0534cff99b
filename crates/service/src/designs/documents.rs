//! Turns what a render or a preview was given into HTML and options.

use std::borrow::Cow;

use renderhook_model::{JobTemplate, Share};
use renderhook_render::{Options, default_brand_kit};
use renderhook_template::Request;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{
    Library, RequestedOptions, SavedOptions,
    asset_references::{check_assets, embed_assets},
    branding::brand_variable,
    options::{XML_FIELD, check_invoice, has_template_tags, validate},
};
use crate::{Detail, Error, ErrorKind, Result, Service};

const MAX_HTML_BYTES: usize = 5 << 20;

/// The fields of a render request that say what to render.
pub(crate) struct DocumentInput<'a> {
    pub html: Option<&'a str>,
    pub data: Option<&'a RawValue>,
    pub template_id: Option<&'a str>,
    pub version: Option<u32>,
    pub brand_kit_id: Option<&'a str>,
    pub options: &'a RequestedOptions,
}

pub(crate) struct Document<'a> {
    /// Stored images and fonts are still references: see [`embed_assets`]. Empty for a page that is to be fetched.
    pub html: Cow<'a, str>,
    pub template: Option<JobTemplate>,
    /// Checked and complete, with the template's defaults, the invoice's XML and the PDFs to append.
    pub options: Options,
    pub has_saved_options: bool,
    _permit: Option<Share>,
}

/// What the templates of one request are evaluated with.
pub(super) struct Filling<'a> {
    pub library: Library,
    /// Where layouts come from.
    pub layout_library: Library,
    /// Of a template that is being saved.
    pub own_slug: Option<&'a str>,
    pub data: Option<&'a str>,
    pub brand: Option<String>,
    pub permit: Share,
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

impl DocumentInput<'_> {
    fn data(&self) -> Option<&str> {
        (self.data.map(RawValue::get)).or(self.brand_kit_id.map(|_| "{}"))
    }

    fn check(&self) -> Result<()> {
        let missing = |field, message| Err(Error::invalid(field, "missing field", message));
        let invalid = |field, message| Err(Error::invalid_value(field, message));
        let has_data = self.data().is_some();
        match (
            self.html,
            self.template_id,
            &self.options.options.source.url,
        ) {
            (Some(_), Some(_), _) => {
                invalid("template_id", "Send either html or template_id, not both.")
            }
            (None, None, None) => missing("html", "Send html, url, or template_id with data."),
            (_, None, _) if self.version.is_some() => {
                invalid("version", "Send version only with template_id.")
            }
            (None, None, Some(_)) if !has_data => Ok(()),
            (_, _, Some(_)) => invalid(
                "url",
                "Send url without html, template_id, data and brand_kit_id.",
            ),
            (None, Some(_), _) if !has_data => {
                missing("data", "Send data with template_id. It may be {}.")
            }
            (Some(html), _, _) if !has_data && html.len() > MAX_HTML_BYTES => {
                Err(Error::too_large("html", MAX_HTML_BYTES).with_detail("html", "invalid value"))
            }
            _ => Ok(()),
        }
    }
}

impl Service {
    /// Every fault of a template, its data or the options is found here, before there is a job.
    pub(crate) async fn compose<'a>(
        &self,
        library: Library,
        input: DocumentInput<'a>,
    ) -> Result<Document<'a>> {
        input.check()?;
        let mut filling = match input.data() {
            Some(data) => Some(
                self.filling(library, Some(data), input.brand_kit_id)
                    .await?,
            ),
            None => None,
        };
        let mut template = None;
        let mut saved = SavedOptions::default();
        let mut has_saved_options = false;
        let given = input.html.unwrap_or_default();
        let html = match (&mut filling, input.template_id) {
            (None, _) => {
                check_assets(&self.store, library, given).await?;
                given.into()
            }
            (Some(filling), None) => {
                self.use_default_brand(filling, given).await?;
                self.fill_html(filling, "html", given, None).await?.into()
            }
            (Some(filling), Some(name)) => {
                let found = self
                    .renderable_template(library, name, input.version)
                    .await?;
                let content = found.content;
                filling.layout_library = found.layout_library;
                saved = SavedOptions::parse(content.options.as_deref())?;
                has_saved_options = content.options.is_some();
                template = Some(found.label);
                self.use_default_brand(filling, &content.source).await?;
                self.fill_html(filling, "source", &content.source, content.schema_text())
                    .await?
                    .into()
            }
        };

        let mut options = self.settle_options(library, input.options, saved).await?;
        for (field, html) in options.margin_html_mut() {
            match filling.as_ref().filter(|_| has_template_tags(html)) {
                Some(filling) => *html = self.fill_html(filling, field, html, None).await?,
                None => check_assets(&self.store, library, html).await?,
            }
        }
        if !options.margin_html().is_empty() {
            validate(&options)?;
        }
        let mut permit = None;
        if let Some(xml) = options.invoice_xml_mut() {
            let filled = match &filling {
                Some(filling) => self.fill(filling, XML_FIELD, xml, None).await?,
                None => {
                    permit = Some(self.template_permit(library).await);
                    std::mem::take(xml)
                }
            };
            *xml = check_invoice(filled).await?;
        }
        Ok(Document {
            html,
            template,
            options,
            has_saved_options,
            _permit: filling.map(|filling| filling.permit).or(permit),
        })
    }

    /// Makes no job and costs no credit.
    pub async fn preview(
        &self,
        library: impl Into<Library>,
        preview: PreviewRequest,
    ) -> Result<Preview> {
        let library = library.into();
        let (html, _permit) = self.fill_preview(library, &preview).await?;
        Ok(Preview {
            html: embed_assets(&self.store, library, html).await?,
        })
    }

    /// For a reader of the HTML, who has no use for megabytes of base64.
    pub async fn preview_without_files(
        &self,
        library: impl Into<Library>,
        preview: PreviewRequest,
    ) -> Result<Preview> {
        let (html, _) = self.fill_preview(library.into(), &preview).await?;
        Ok(Preview { html })
    }

    async fn fill_preview(
        &self,
        library: Library,
        preview: &PreviewRequest,
    ) -> Result<(String, Share)> {
        let data = Some(preview.data.get());
        let mut filling = self
            .filling(library, data, preview.brand_kit_id.as_deref())
            .await?;
        self.use_default_brand(&mut filling, &preview.source)
            .await?;
        let schema = preview.schema.as_deref().map(RawValue::get);
        let html = self
            .fill_html(&filling, "source", &preview.source, schema)
            .await?;
        Ok((html, filling.permit))
    }

    /// A few bytes of request can make megabytes of HTML, so requests wait here, while they are still small.
    pub(crate) async fn template_permit(&self, library: impl Into<Library>) -> Share {
        self.template_permits.take(library.into().account, 1).await
    }

    /// The template's `brand`, if a kit is named.
    pub(crate) async fn brand_json(
        &self,
        library: Library,
        brand_kit_id: Option<&str>,
    ) -> Result<Option<String>> {
        let Some(id) = brand_kit_id else {
            return Ok(None);
        };
        match self.usable_brand_kit(library, id).await {
            Err(error) if error.kind == ErrorKind::NotFound => {
                Err(error.with_detail("brand_kit_id", "invalid value"))
            }
            kit => Ok(Some(brand_variable(&kit?))),
        }
    }

    /// The `brand` of the kit that `source` names, if it names one. `library` is that of the source's owner.
    pub(crate) async fn default_brand_json(
        &self,
        library: Library,
        source: &str,
    ) -> Result<Option<String>> {
        let id = default_brand_kit(source);
        match self.brand_json(library, id.as_deref()).await {
            Err(error) if error.kind == ErrorKind::NotFound => {
                let message = "The template's thirds-brand-kit meta tag names no active brand kit of this account. \
                               Correct or remove the tag, or send brand_kit_id.";
                Err(Error::invalid("brand_kit_id", "missing field", message))
            }
            brand => brand,
        }
    }

    async fn use_default_brand(&self, filling: &mut Filling<'_>, source: &str) -> Result<()> {
        if filling.brand.is_none() {
            filling.brand = self
                .default_brand_json(filling.layout_library, source)
                .await?;
        }
        Ok(())
    }

    /// Without `data`, templates are only checked.
    pub(super) async fn filling<'a>(
        &self,
        library: Library,
        data: Option<&'a str>,
        brand_kit_id: Option<&str>,
    ) -> Result<Filling<'a>> {
        let permit = self.template_permit(library).await;
        let brand = self.brand_json(library, brand_kit_id).await?;
        Ok(Filling {
            library,
            layout_library: library,
            own_slug: None,
            data,
            brand,
            permit,
        })
    }

    pub(super) async fn fill_html(
        &self,
        filling: &Filling<'_>,
        source_field: &str,
        source: &str,
        schema: Option<&str>,
    ) -> Result<String> {
        let html = self.fill(filling, source_field, source, schema).await?;
        check_assets(&self.store, filling.library, &html).await?;
        Ok(html)
    }

    /// Evaluates a template. A fault in its source is reported on `source_field`.
    pub(super) async fn fill(
        &self,
        filling: &Filling<'_>,
        source_field: &str,
        source: &str,
        schema: Option<&str>,
    ) -> Result<String> {
        let layouts = self
            .layouts(filling.layout_library, source, filling.own_slug)
            .await?;
        let request = Request {
            source,
            schema,
            data: filling.data,
            brand: filling.brand.as_deref(),
            layouts: layouts.as_deref(),
        };
        self.evaluate(&filling.permit, source_field, request).await
    }

    /// For a caller that has looked up all that the template needs.
    pub(crate) async fn evaluate(
        &self,
        _permit: &Share,
        source_field: &str,
        request: Request<'_>,
    ) -> Result<String> {
        let evaluated = self.templates.evaluate(request).await;
        evaluated.map_err(|error| explain(error, source_field))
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
