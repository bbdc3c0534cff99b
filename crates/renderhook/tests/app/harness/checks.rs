//! Checks of shapes and signatures, written from the protocol rather than with the server's own code.

use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use renderhook_model::Time;
use sha2::Sha256;

use super::*;

/// The object has these fields, separated by spaces, and no others.
#[track_caller]
pub fn assert_fields(object: &Value, names: &str) {
    let mut found: Vec<_> = object
        .as_object()
        .unwrap_or_else(|| panic!("{object} is not an object"))
        .keys()
        .collect();
    let mut wanted: Vec<_> = names.split_whitespace().collect();
    found.sort();
    wanted.sort();
    assert_eq!(found, wanted);
}

/// The value is `prefix` and that many lowercase hex digits.
#[track_caller]
pub fn assert_hex(value: &Value, prefix: &str, digits: usize) {
    let is_hex = |hex: &str| {
        hex.len() == digits
            && hex
                .bytes()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    assert!(
        text(value).strip_prefix(prefix).is_some_and(is_hex),
        "{value}"
    );
}

/// Reads a time, which must be RFC 3339 in UTC.
#[track_caller]
pub fn instant(value: &Value) -> Time {
    let written = text(value);
    assert!(
        written.ends_with('Z') && written.as_bytes()[10] == b'T',
        "{written}"
    );
    written.parse().unwrap()
}

/// One field of each item, as an array: `column(&page["data"], "id")`.
#[track_caller]
pub fn column(items: &Value, field: &str) -> Value {
    let items = items
        .as_array()
        .unwrap_or_else(|| panic!("{items} is not an array"));
    items.iter().map(|item| item[field].clone()).collect()
}

impl TestResponse {
    /// A 400 that names one field.
    #[track_caller]
    pub fn expect_invalid(self, field: &str, reason: &str) -> Value {
        let error = self.expect_error(400, "invalid_request");
        let details = (
            column(&error["details"], "field"),
            column(&error["details"], "reason"),
        );
        assert_eq!(details, (json!([field]), json!([reason])), "{error}");
        error
    }
}

impl Received {
    /// Both schemes carry one signature for each of these secrets, in this order, and no other.
    #[track_caller]
    pub fn assert_signed_by(&self, secrets: &[&str]) {
        let id = self.event_id();
        let timestamp = self.header("webhook-timestamp");
        let sign = |secret: &str, prefix: String| {
            let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap();
            mac.chain_update(prefix)
                .chain_update(&self.body)
                .finalize()
                .into_bytes()
        };
        let mut thirds = vec![format!("t={timestamp}")];
        let mut standard = Vec::new();
        for secret in secrets {
            thirds.push(format!(
                "v1={}",
                hex::encode(sign(secret, format!("{timestamp}.")))
            ));
            standard.push(format!(
                "v1,{}",
                BASE64_STANDARD.encode(sign(secret, format!("{id}.{timestamp}.")))
            ));
        }
        assert_eq!(self.header("thirds-signature"), thirds.join(","));
        assert_eq!(
            (self.header("webhook-id"), self.header("webhook-signature")),
            (&*id, &*standard.join(" "))
        );
    }
}
