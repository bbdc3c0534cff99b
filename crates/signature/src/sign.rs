use std::fmt::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// A signing secret, with the HMAC key set-up already done so that each signature skips it.
#[derive(Clone)]
pub struct Key {
    mac: Hmac<Sha256>,
    /// For `webhook-signature`, if that has another key.
    standard_mac: Option<Hmac<Sha256>>,
    pub(crate) is_empty: bool,
}

impl Key {
    /// The key is the whole string as UTF-8, its prefix included. Nothing is trimmed.
    /// A Standard Webhooks secret (`whsec_` and base64) signs `webhook-signature` with its decoded bytes instead.
    pub fn new(secret: &str) -> Key {
        let mac = |key: &[u8]| Hmac::new_from_slice(key).expect("HMAC takes a key of any length");
        Key {
            mac: mac(secret.as_bytes()),
            standard_mac: decode_standard_secret(secret).as_deref().map(mac),
            is_empty: secret.is_empty(),
        }
    }

    /// The HMAC of each field followed by a dot, and then the body. Both schemes sign that shape.
    fn digest(mac: &Hmac<Sha256>, fields: &[&[u8]], body: &[u8]) -> [u8; 32] {
        let mut mac = mac.clone();
        for field in fields {
            mac.update(field);
            mac.update(b".");
        }
        mac.update(body);
        mac.finalize().into_bytes().into()
    }

    /// One `v1` value.
    pub(crate) fn v1(&self, timestamp: &[u8], body: &[u8]) -> [u8; 64] {
        let mut text = [0; 64];
        hex::encode_to_slice(Key::digest(&self.mac, &[timestamp], body), &mut text)
            .expect("32 bytes are 64 hex digits");
        text
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(..)")
    }
}

/// The `Thirds-Signature` header: `t=…,v1=…`, with one `v1` for each key, in their order.
pub fn thirds_signature(keys: &[Key], timestamp: u64, body: &[u8]) -> String {
    let mut header = String::with_capacity(22 + 68 * keys.len());
    write!(header, "t={timestamp}").expect("writing to a string cannot fail");
    let digits = 2..header.len();
    for key in keys {
        let v1 = key.v1(&header.as_bytes()[digits.clone()], body);
        header.push_str(",v1=");
        header.push_str(str::from_utf8(&v1).expect("hex is ASCII"));
    }
    header
}

/// The `webhook-signature` header of Standard Webhooks: `v1,<base64>` for each key, separated by spaces.
pub fn standard_signature(keys: &[Key], event_id: &str, timestamp: u64, body: &[u8]) -> String {
    let timestamp = timestamp.to_string();
    let mut header = String::with_capacity(48 * keys.len());
    for key in keys {
        header.push_str(if header.is_empty() { "v1," } else { " v1," });
        STANDARD.encode_string(
            Key::digest(
                key.standard_mac.as_ref().unwrap_or(&key.mac),
                &[event_id.as_bytes(), timestamp.as_bytes()],
                body,
            ),
            &mut header,
        );
    }
    header
}

/// The secret as Standard Webhooks libraries take it: `whsec_` and the base64 of the whole secret string.
/// One that has that form already is returned as it is.
pub fn standard_secret(secret: &str) -> String {
    match decode_standard_secret(secret) {
        Some(_) => secret.into(),
        None => format!("whsec_{}", STANDARD.encode(secret)),
    }
}

/// The key in `whsec_` and base64, with or without padding.
pub fn decode_standard_secret(secret: &str) -> Option<Vec<u8>> {
    let encoded = secret.strip_prefix("whsec_")?.trim_end_matches('=');
    STANDARD_NO_PAD.decode(encoded).ok()
}
