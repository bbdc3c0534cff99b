//! A job's input while it waits. It is encrypted: it holds a customer's document, and maybe a password.

use std::time::Duration;

use renderhook_render::Options;
use serde::{Deserialize, Serialize};

use super::RenderRequest;
use crate::MasterKey;

pub(crate) struct JobInput {
    pub options: Options,
    pub html: String,
    /// The longest that the request wants its file kept.
    pub retention: Duration,
}

/// Stored among the options.
#[derive(Serialize, Deserialize)]
struct Retention {
    retention_days: Option<u32>,
}

fn row(salt: i64) -> String {
    format!("job {salt}")
}

/// The options as one line of JSON, then the HTML.
pub(super) fn seal(key: &MasterKey, salt: i64, request: &RenderRequest, html: &str) -> Vec<u8> {
    #[derive(Serialize)]
    struct FirstLine<'a> {
        #[serde(flatten)]
        options: &'a Options,
        #[serde(flatten)]
        retention: Retention,
    }
    let first_line = FirstLine {
        options: &request.options,
        retention: Retention {
            retention_days: request.retention_days,
        },
    };
    let first_line = serde_json::to_string(&first_line).expect("options serialise");
    key.seal(&row(salt), format!("{first_line}\n{html}").as_bytes())
}

pub(super) fn open(key: &MasterKey, salt: i64, sealed: &[u8]) -> Option<JobInput> {
    let mut first_line = String::from_utf8(key.open(&row(salt), sealed)?).ok()?;
    let html = first_line.split_off(first_line.find('\n')? + 1);
    let Retention { retention_days } = serde_json::from_str(&first_line).ok()?;
    Some(JobInput {
        options: serde_json::from_str(&first_line).ok()?,
        html,
        retention: retention_days.map_or(Duration::MAX, |days| Duration::from_hours(24) * days),
    })
}
