//! A request's render options, laid over those that are saved with its template.

use renderhook_render::{
    FileContent, ImageOptions, JavaScriptOptions, Options, Output, PdfOptions, Viewport,
    factur_x_faults,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{Given, Library, asset_references::find_file};
use crate::{Error, ErrorKind, Result, Service, input::parse_json};

pub(crate) const XML_FIELD: &str = "pdf.factur_x.xml";
const MAX_SAVED_BYTES: usize = 2 << 20;

/// Defaults for renders of a template. Each field that a request gives replaces the same field here.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SavedOptions {
    #[serde(default)]
    #[schema(value_type = PdfOptions)]
    pub pdf: Given<PdfOptions>,
    #[serde(default)]
    #[schema(value_type = ImageOptions)]
    pub image: Given<ImageOptions>,
    #[serde(default)]
    #[schema(value_type = JavaScriptOptions)]
    pub javascript: Given<JavaScriptOptions>,
}

/// Options as a request gave them. Its JSON is that of [`Options`].
#[derive(Serialize)]
#[serde(transparent)]
pub(crate) struct RequestedOptions {
    pub options: Options,
    /// The fields of `pdf` or `image` that were sent. `None` if that object was not.
    #[serde(skip)]
    pub output_fields: Option<Vec<String>>,
    #[serde(skip)]
    pub javascript_fields: Option<Vec<String>>,
}

impl SavedOptions {
    pub(crate) fn parse(json: Option<&RawValue>) -> Result<Self> {
        let parsed = json
            .map(|json| parse_json(json.get().as_bytes()))
            .transpose();
        Ok(parsed
            .map_err(|error| error.inside("options"))?
            .unwrap_or_default())
    }

    /// For a new version.
    pub(super) fn checked(json: Option<&RawValue>) -> Result<Self> {
        if json.is_some_and(|json| json.get().len() > MAX_SAVED_BYTES) {
            return Err(Error::too_large("options", MAX_SAVED_BYTES));
        }
        if json.is_some_and(|json| !json.get().starts_with('{')) {
            return Err(Error::invalid(
                "options",
                "wrong type",
                "Send an object as options, or leave it out.",
            ));
        }
        let saved = Self::parse(json)?;
        if saved.pdf.value.password.is_some() {
            let message = "A template's options can be read back, so send pdf.password with each render instead.";
            return Err(Error::invalid_value("options.pdf.password", message));
        }
        let pdf = Output::Pdf {
            pdf: Box::new(saved.pdf.value.clone()),
            viewport: Viewport::default(),
        };
        for output in [pdf, Output::Image(saved.image.value)] {
            validate(&output.into()).map_err(|error| error.inside("options"))?;
        }
        Ok(saved)
    }
}

impl RequestedOptions {
    fn over(&self, saved: SavedOptions) -> Result<Options> {
        let has = |fields: &Option<Vec<String>>, name: &str| {
            fields.iter().flatten().any(|field| field == name)
        };
        let is_sent = |name| has(&self.output_fields, name);
        let mut options = self.options.clone();
        overlay(
            &mut options.javascript,
            &self.javascript_fields,
            saved.javascript,
        )?;
        match &mut options.output {
            Output::Pdf { pdf, .. } => {
                let mut saved = saved.pdf;
                // The paper is one choice, however it is written.
                if is_sent("format") {
                    saved.value.width = None;
                    saved.value.height = None;
                } else if is_sent("width") || is_sent("height") {
                    saved.value.format = None;
                }
                overlay(&mut **pdf, &self.output_fields, saved)?;
            }
            Output::Image(_) if !is_sent("format") && !has(&saved.image.fields, "format") => {
                let field = self
                    .output_fields
                    .as_ref()
                    .map_or("image", |_| "image.format");
                return Err(Error::invalid(
                    field,
                    "missing field",
                    format!("Add the field {field}."),
                ));
            }
            Output::Image(image) => {
                let mut saved = saved.image;
                // A quality belongs to the format that it was saved with.
                if is_sent("format") && image.format != saved.value.format {
                    saved.value.quality = None;
                }
                overlay(image, &self.output_fields, saved)?;
            }
        }
        Ok(options)
    }
}

/// Keeps the fields of `requested` that were `sent`, and takes the others from `saved`.
fn overlay<T: Serialize + DeserializeOwned>(
    requested: &mut T,
    sent: &Option<Vec<String>>,
    saved: Given<T>,
) -> Result<()> {
    if saved.fields.is_none() {
        return Ok(());
    }
    let mut merged = serde_json::to_value(saved.value).map_err(Error::internal)?;
    let mut own = serde_json::to_value(&*requested).map_err(Error::internal)?;
    for field in sent.iter().flatten() {
        merged[field] = own[field].take();
    }
    *requested = serde_json::from_value(merged).map_err(Error::internal)?;
    Ok(())
}

/// Whether a header or footer is evaluated with the data. `{#` alone does not count, as it is usual in their CSS.
pub(crate) fn has_template_tags(html: &str) -> bool {
    html.contains("{{") || html.contains("{%")
}

pub(crate) fn validate(options: &Options) -> Result<()> {
    (options.validate()).map_err(|error| Error::invalid_value(error.field, error.to_string()))
}

/// Refuses XML that is not a valid invoice, and names each rule that it breaks.
pub(crate) async fn check_invoice(xml: String) -> Result<String> {
    let checking = tokio::task::spawn_blocking(move || (factur_x_faults(&xml), xml));
    let (faults, xml) = checking.await.map_err(Error::internal)?;
    let Some(first) = faults.first() else {
        return Ok(xml);
    };
    let error = Error::new(
        ErrorKind::InvalidRequest,
        format!("The Factur-X XML is not a valid invoice: {first}"),
    );
    Err(faults
        .iter()
        .fold(error, |error, fault| error.with_detail(XML_FIELD, fault)))
}

impl Service {
    /// The options that a job gets, but for its invoice's XML, which may still be a template.
    pub(crate) async fn settle_options(
        &self,
        library: Library,
        requested: &RequestedOptions,
        saved: SavedOptions,
    ) -> Result<Options> {
        let mut options = requested.over(saved)?;
        validate(&options)?;
        if let Output::Pdf { pdf, .. } = &mut options.output
            && !pdf.append.is_empty()
        {
            self.load_appended(library, pdf).await?;
            validate(&options)?;
        }
        Ok(options)
    }

    /// Replaces each `asset_id` in `pdf.append` with that file, so that the job keeps it.
    async fn load_appended(&self, library: Library, pdf: &mut PdfOptions) -> Result<()> {
        let mut size = 0;
        for appended in &mut pdf.append {
            let Some(id) = appended.asset_id.take() else {
                continue;
            };
            let file = find_file(&self.store, library, &id).await?;
            size += file.content.len();
            if size > renderhook_render::MAX_CONTENT_BYTES {
                return Err(Error::invalid_value(
                    "pdf.append",
                    "pdf.append may come to 10 MiB at most.",
                ));
            }
            appended.content = Some(FileContent(file.content.into()));
        }
        Ok(())
    }
}
