//! A job's input while it waits. It is encrypted: it holds a customer's document, and maybe a password.

use renderhook_render::Options;
use serde::{Deserialize, Serialize};

use super::event::PendingEvent;
use crate::MasterKey;

/// All of it but the HTML.
#[derive(Serialize, Deserialize)]
pub(crate) struct JobInput {
    #[serde(flatten)]
    pub options: Options,
    /// Whether the HTML may name the `system` account's files.
    #[serde(default)]
    pub includes_system: bool,
    /// The longest that the request wants its file kept.
    pub retention_days: Option<u32>,
    pub event: Option<PendingEvent>,
}

fn row(salt: i64) -> String {
    format!("job {salt}")
}

/// The input as one line of JSON, then the HTML.
pub(super) fn seal(key: &MasterKey, salt: i64, input: &JobInput, html: &str) -> Vec<u8> {
    let input = serde_json::to_string(input).expect("options serialise");
    key.seal(&row(salt), format!("{input}\n{html}").as_bytes())
}

pub(super) fn open(key: &MasterKey, salt: i64, sealed: &[u8]) -> Option<(JobInput, String)> {
    let mut input = String::from_utf8(key.open(&row(salt), sealed)?).ok()?;
    let html = input.split_off(input.find('\n')? + 1);
    Some((serde_json::from_str(&input).ok()?, html))
}
