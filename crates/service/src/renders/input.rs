//! A job's input while it waits. It is encrypted: it holds a customer's document, and maybe a password.

use renderhook_render::Options;

use crate::MasterKey;

fn row(salt: i64) -> String {
    format!("job {salt}")
}

/// The options as one line of JSON, then the HTML.
pub(super) fn seal(key: &MasterKey, salt: i64, options: &Options, html: &str) -> Vec<u8> {
    let options = serde_json::to_string(options).expect("options serialise");
    key.seal(&row(salt), format!("{options}\n{html}").as_bytes())
}

pub(super) fn open(key: &MasterKey, salt: i64, sealed: &[u8]) -> Option<(Options, String)> {
    let mut options = String::from_utf8(key.open(&row(salt), sealed)?).ok()?;
    let html = options.split_off(options.find('\n')? + 1);
    Some((serde_json::from_str(&options).ok()?, html))
}
