//! What a caller sends to start a render.

use std::collections::BTreeMap;

use renderhook_model::{BatchFormat, JobOutput, json::object};
use renderhook_render::{
    AssetOptions, FileContent, ImageOptions, JavaScriptOptions, Options, Output, PdfOptions,
    Source, Viewport,
};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};
use utoipa::ToSchema;

use super::RenderEvent;
use crate::{
    DocumentInput, Error, ErrorKind, Given, RequestedOptions, Result, input::check_line,
    validate_options,
};

const MAX_FILENAME_CHARACTERS: usize = 120;

/// A request for either output. Its JSON is what an idempotency key is checked against.
#[derive(Serialize)]
pub struct RenderRequest {
    html: Option<String>,
    data: Option<Box<RawValue>>,
    template_id: Option<String>,
    version: Option<u32>,
    brand_kit_id: Option<String>,
    pub(super) reference: Option<String>,
    filename: Option<String>,
    #[serde(skip)]
    pub wait: bool,
    pub(super) options: RequestedOptions,
    pub(super) event: Option<RenderEvent>,
    /// Whether a service key or the operator key sends it for the account.
    #[serde(skip)]
    pub is_acting: bool,
    /// The media types in which the caller wants the file itself as the response. Empty if it wants the job.
    #[serde(skip)]
    pub accepted_files: Vec<&'static str>,
    pub(super) retention_days: Option<u32>,
    /// The field that asks for a feature of thirds.ai that is not built, and that feature.
    #[serde(skip)]
    not_built: Option<(&'static str, &'static str)>,
}

/// Declares a request body: the fields that both outputs share, then its own. It is a macro because serde's `flatten`
/// can neither refuse unknown fields nor say where in the body an error is.
macro_rules! request_body {
    ($(#[$meta:meta])* pub struct $name:ident { $($own:tt)* }) => {
        /// Give exactly one of: `html`; `html` and `data`; `template_id` and `data`; `url`.
        #[derive(Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        $(#[$meta])*
        pub struct $name {
            /// Up to 5 MiB, rendered as it is. With `data` it is a Jinja template of up to 1 MiB.
            pub html: Option<String>,
            /// The template's values, up to 1 MiB.
            #[schema(value_type = Option<Object>)]
            pub data: Option<Box<RawValue>>,
            /// A template's id or slug.
            pub template_id: Option<String>,
            /// The template's latest unless given.
            #[schema(minimum = 1)]
            pub version: Option<u32>,
            pub brand_kit_id: Option<String>,
            /// Your own name for the job. It is in the job's event, and history can be searched for it.
            #[schema(min_length = 1, max_length = 200)]
            pub reference: Option<String>,
            /// The name of the download. The extension is set for you.
            #[schema(pattern = "^[A-Za-z0-9 ._-]{1,120}$")]
            pub filename: Option<String>,
            /// Whether to wait up to 25 seconds for the job to end before responding. True unless given.
            pub wait: Option<bool>,
            /// Keeps the file for this many days, if that is less than the server keeps files for.
            #[schema(minimum = 1)]
            pub retention_days: Option<u32>,
            /// Only null is accepted: saved sizes are not built.
            #[schema(value_type = Option<String>)]
            pub size_id: Option<IgnoredAny>,
            /// Only null is accepted: choosing a carousel's pages is not built.
            #[schema(value_type = Option<Vec<String>>)]
            pub pages: Option<IgnoredAny>,
            /// A page to load in place of `html`. It and each redirect are under the asset policy.
            #[schema(example = "https://app.example.com/invoices/42")]
            pub url: Option<String>,
            /// Up to 16 request headers for the origin of `url`, which no other origin gets.
            #[serde(default)]
            #[schema(example = json!({"Authorization": "Bearer …"}))]
            pub url_headers: BTreeMap<String, String>,
            /// What the HTML's relative URLs resolve to, by path. Up to 200 files and 10 MiB.
            #[serde(default)]
            #[schema(example = json!({"css/site.css": "cCB7IGNvbG9yOiByZWQgfQ=="}))]
            pub files: BTreeMap<String, FileContent>,
            /// For a service key or the operator key that acts for the account.
            pub event: Option<RenderEvent>,
            #[serde(default)]
            #[schema(value_type = JavaScriptOptions)]
            pub javascript: Given<JavaScriptOptions>,
            #[serde(default, deserialize_with = "object")]
            pub assets: AssetOptions,
            $($own)*
        }

        impl From<$name> for RenderRequest {
            fn from(body: $name) -> Self {
                let (output, output_fields) = body.output();
                let source = Source { files: body.files, url: body.url, url_headers: body.url_headers };
                let options = Options { output, javascript: body.javascript.value, assets: body.assets, source };
                Self {
                    html: body.html,
                    data: body.data,
                    template_id: body.template_id,
                    version: body.version,
                    brand_kit_id: body.brand_kit_id,
                    reference: body.reference,
                    filename: body.filename,
                    retention_days: body.retention_days,
                    not_built: body.size_id.and(Some(("size_id", "saved sizes"))).or(body.pages.and(Some(("pages", "carousels")))),
                    wait: body.wait.unwrap_or(true),
                    options: RequestedOptions { options, output_fields, javascript_fields: body.javascript.fields },
                    event: body.event,
                    is_acting: false,
                    accepted_files: Vec::new(),
                }
            }
        }
    };
}

request_body! {
    #[derive(Default)]
    pub struct PdfRequest {
        #[serde(default)]
        #[schema(value_type = PdfOptions)]
        pub pdf: Given<PdfOptions>,
        #[serde(default, deserialize_with = "object")]
        pub viewport: Viewport,
    }
}

impl PdfRequest {
    /// With the fields of it that were sent.
    fn output(&self) -> (Output, Option<Vec<String>>) {
        let output = Output::Pdf {
            pdf: Box::new(self.pdf.value.clone().settled()),
            viewport: self.viewport,
        };
        (output, self.pdf.fields.clone())
    }
}

request_body! {
    pub struct ImageRequest {
        /// Required, unless the template has `image.format` in its options.
        #[serde(default)]
        #[schema(value_type = ImageOptions)]
        pub image: Given<ImageOptions>,
    }
}

impl ImageRequest {
    fn output(&self) -> (Output, Option<Vec<String>>) {
        (Output::Image(self.image.value), self.image.fields.clone())
    }
}

impl RenderRequest {
    pub(super) fn check(&self) -> Result<()> {
        if let Some((field, feature)) = self.not_built {
            return Err(Error::not_built(field, feature));
        }
        if self.retention_days == Some(0) {
            return Err(Error::invalid_value(
                "retention_days",
                "Give retention_days 1 or more.",
            ));
        }
        if let Some(text) = &self.reference {
            check_line("reference", text, renderhook_model::MAX_REFERENCE_LENGTH)?;
        }
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b" ._-".contains(&byte);
        let is_name = |name: &str| {
            (1..=MAX_FILENAME_CHARACTERS).contains(&name.len()) && name.bytes().all(is_plain)
        };
        if !self.filename.as_deref().is_none_or(is_name) {
            let message = "Give filename 1 to 120 characters: ASCII letters, digits, spaces, dots, underscores and hyphens.";
            return Err(Error::invalid_value("filename", message));
        }
        if self.event.is_some() && !self.is_acting {
            let message = "Only a service key or the operator key may send event, with the Renderhook-Account header.";
            return Err(Error::forbidden(message));
        }
        match self.template_id {
            // Its saved options may complete these.
            Some(_) => Ok(()),
            None => validate_options(&self.options.options),
        }
    }

    pub(super) fn output(&self) -> JobOutput {
        match self.options.options.output {
            Output::Pdf { .. } => JobOutput::Pdf,
            Output::Image(_) => JobOutput::Image,
        }
    }

    pub(super) fn document(&self) -> DocumentInput<'_> {
        DocumentInput {
            html: self.html.as_deref(),
            data: self.data.as_deref(),
            template_id: self.template_id.as_deref(),
            version: self.version,
            brand_kit_id: self.brand_kit_id.as_deref(),
            options: &self.options,
        }
    }

    /// With the true extension in place of any of ours that it came with. `None` if that leaves no name.
    pub(super) fn filename(&self, media_type: &str) -> Option<String> {
        let name = self.filename.as_deref()?;
        let is_ours = |extension: &str| {
            ["pdf", "png", "jpg", "jpeg", "webp"].contains(&&*extension.to_ascii_lowercase())
        };
        let stem = name
            .rsplit_once('.')
            .filter(|(_, extension)| is_ours(extension))
            .map_or(name, |(stem, _)| stem);
        let stem = stem.trim_matches([' ', '.']);
        (!stem.is_empty()).then(|| format!("{stem}.{}", extension(media_type)))
    }
}

/// What a batch asks of its rows: a format, and the other options that it was sent.
pub(crate) fn batch_options(
    format: BatchFormat,
    javascript: &Given<JavaScriptOptions>,
    assets: AssetOptions,
) -> RequestedOptions {
    let (output, output_fields) = match format {
        BatchFormat::Pdf => PdfRequest::default().output(),
        _ => {
            let image =
                serde_json::from_value(json!({"format": format})).expect("it is an image format");
            (Output::Image(image), Some(vec!["format".into()]))
        }
    };
    RequestedOptions {
        options: Options {
            javascript: javascript.value,
            assets,
            ..output.into()
        },
        output_fields,
        javascript_fields: javascript.fields.clone(),
    }
}

/// Refuses options that do not suit the document that they came with.
pub(crate) fn check_document(options: &Options, html: &str) -> Result<()> {
    if options.needs_javascript_mode(html) {
        let message = "The HTML has a script. Set javascript.mode to \"enabled\" to run it, or to \"disabled\" to \
                       render without it.";
        return Err(Error::new(ErrorKind::JavaScriptModeRequired, message)
            .with_detail("javascript.mode", "required"));
    }
    if let Output::Image(_) = options.output
        && let Err(error) = options.clone().fit_to_canvas(html)
    {
        let message = format!("The document's canvas gives the image its size, and {error}");
        return Err(Error::invalid_value(error.field, message));
    }
    Ok(())
}

pub(super) fn extension(media_type: &str) -> &str {
    match media_type.rsplit('/').next() {
        Some("jpeg") => "jpg",
        subtype => subtype.unwrap_or_default(),
    }
}
