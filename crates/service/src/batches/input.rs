//! What a row's job is rendered from: the batch's design, fixed when it was accepted, and the row's data.
//!
//! Both are encrypted in the store. The HTML is made again when the row's turn comes, since that of 10,000 rows could
//! take gigabytes, and a template gives the same HTML every time.

use std::time::Duration;

use renderhook_model::{BatchId, ErrorCategory};
use renderhook_render::{Failure, Options};
use renderhook_store::SealedRowInput;
use renderhook_template::{Engine, Request};
use serde::{Deserialize, Serialize};

use crate::{MasterKey, renders::JobInput};

#[derive(Serialize, Deserialize)]
pub(super) struct Design {
    pub options: Options,
    pub source: String,
    /// The template's `brand`, as JSON.
    pub brand: Option<String>,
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
            ..Request::default()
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
) -> Result<Option<JobInput>, Failure> {
    let Some((design, data)) = open(key, sealed) else {
        return Ok(None);
    };
    match templates.evaluate(design.request(&data)).await {
        Ok(html) => Ok(Some(JobInput {
            options: design.options,
            html,
            retention: Duration::MAX,
        })),
        Err(renderhook_template::Error::Fault(fault)) => Err(Failure::new(
            ErrorCategory::InvalidInput,
            fault.code.as_str(),
            fault.message,
        )),
        Err(error) => Err(Failure::new(
            ErrorCategory::InternalFailure,
            "internal_error",
            error.to_string(),
        )),
    }
}
