//! What a row's job is rendered from: the batch's design, fixed when it was accepted, and the row's data.
//!
//! Both are encrypted in the store. The HTML is made again when the row's turn comes, since that of 10,000 rows could
//! take gigabytes, and a template gives the same HTML every time.

use renderhook_model::{BatchId, ErrorCategory};
use renderhook_render::{Failure, Options};
use renderhook_store::SealedRowInput;
use renderhook_template::{Engine, Request};
use serde::{Deserialize, Serialize};

use crate::{MasterKey, designs::has_template_tags, renders::JobInput};

#[derive(Serialize, Deserialize)]
pub(super) struct Design {
    pub options: Options,
    pub source: String,
    /// The template's `brand`, as JSON.
    pub brand: Option<String>,
    /// Those that `source` uses, as JSON.
    pub layouts: Option<String>,
    /// Those that the header, the footer and the invoice's XML use.
    pub option_layouts: Option<String>,
    /// Whether it may name the `system` account's files.
    pub includes_system: bool,
}

impl Design {
    pub fn seal(&self, key: &MasterKey, batch: BatchId) -> Vec<u8> {
        let json = serde_json::to_vec(self).expect("a design serialises");
        key.seal(&batch.to_string(), &json)
    }

    pub fn request<'a>(&'a self, data: &'a str) -> Request<'a> {
        Request {
            source: &self.source,
            data: Some(data),
            brand: self.brand.as_deref(),
            layouts: self.layouts.as_deref(),
            schema: None,
        }
    }

    /// For a template in the options.
    pub fn option_request<'a>(&'a self, source: &'a str, data: &'a str) -> Request<'a> {
        Request {
            source,
            layouts: self.option_layouts.as_deref(),
            ..self.request(data)
        }
    }
}

fn row_name(batch: BatchId, position: i64) -> String {
    format!("{batch}/{position}")
}

pub(super) fn seal_row(key: &MasterKey, batch: BatchId, position: i64, data: &str) -> Vec<u8> {
    key.seal(&row_name(batch, position), data.as_bytes())
}

fn open(key: &MasterKey, sealed: &SealedRowInput) -> Option<(Design, String)> {
    let design = key.open(&sealed.batch_id.to_string(), &sealed.design)?;
    let data = key.open(&row_name(sealed.batch_id, sealed.position), &sealed.data)?;
    Some((
        serde_json::from_slice(&design).ok()?,
        String::from_utf8(data).ok()?,
    ))
}

/// `None` if the input cannot be read.
pub(crate) async fn compose_row(
    key: &MasterKey,
    templates: &Engine,
    sealed: &SealedRowInput,
) -> Result<Option<(JobInput, String)>, Failure> {
    let Some((design, data)) = open(key, sealed) else {
        return Ok(None);
    };
    let html = evaluate(templates, design.request(&data)).await?;
    let mut options = design.options.clone();
    for (_, margin) in options.margin_html_mut() {
        if has_template_tags(margin) {
            *margin = evaluate(templates, design.option_request(margin, &data)).await?;
        }
    }
    if let Some(xml) = options.invoice_xml_mut() {
        *xml = evaluate(templates, design.option_request(xml, &data)).await?;
    }
    let input = JobInput {
        options,
        includes_system: design.includes_system,
        retention_days: None,
        event: None,
    };
    Ok(Some((input, html)))
}

async fn evaluate(templates: &Engine, request: Request<'_>) -> Result<String, Failure> {
    templates
        .evaluate(request)
        .await
        .map_err(|error| match error {
            renderhook_template::Error::Fault(fault) => Failure::new(
                ErrorCategory::InvalidInput,
                fault.code.as_str(),
                fault.message,
            ),
            error => Failure::new(
                ErrorCategory::InternalFailure,
                "internal_error",
                error.to_string(),
            ),
        })
}
