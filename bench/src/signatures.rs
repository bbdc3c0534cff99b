//! Signing as Renderhook does, and checking what any of the senders signed.

use std::slice;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use renderhook_signature::{Key, standard_signature, thirds_signature, verify};

use crate::wire::Message;

fn unix_now() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}

/// 64 random hexadecimal digits.
pub fn random_secret() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

/// The header lines of both schemes.
pub fn sign(key: &Key, event_id: &str, body: &[u8]) -> String {
    let keys = slice::from_ref(key);
    let now = unix_now();
    format!(
        "thirds-signature: {}\r\nwebhook-id: {event_id}\r\nwebhook-timestamp: {now}\r\nwebhook-signature: {}\r\n",
        thirds_signature(keys, now, body),
        standard_signature(keys, event_id, now, body),
    )
}

/// Checks the Standard Webhooks signature, and `Thirds-Signature` too unless the headers are Svix's.
pub fn check(key: &Key, request: &Message) -> Result<()> {
    let keys = slice::from_ref(key);
    let header = |name| {
        request
            .header(name)
            .with_context(|| format!("no {name} header"))
    };
    let [id, timestamp, signature] = if request.header("svix-id").is_some() {
        ["svix-id", "svix-timestamp", "svix-signature"]
    } else {
        verify(request.body, header("thirds-signature")?, keys, unix_now())?;
        ["webhook-id", "webhook-timestamp", "webhook-signature"]
    };
    let expected = standard_signature(keys, header(id)?, header(timestamp)?.parse()?, request.body);
    ensure!(header(signature)? == expected, "{signature} does not match");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_wrong_signature_is_caught() {
        let key = Key::new("secret");
        let check_lines = |lines: &str, body| {
            let mut headers = [httparse::EMPTY_HEADER; 4];
            let head = format!("{lines}\r\n");
            let (_, headers) = httparse::parse_headers(head.as_bytes(), &mut headers)
                .unwrap()
                .unwrap();
            check(
                &key,
                &Message {
                    subject: "/0",
                    headers,
                    body,
                },
            )
        };
        let lines = sign(&key, "evt_1", b"{}");
        assert!(check_lines(&lines, b"{}").is_ok());
        assert!(check_lines(&lines, b"[]").is_err());
        assert!(check_lines(&lines.replace("evt_1", "evt_2"), b"{}").is_err());
        assert!(check_lines(&lines.replace(",v1=", ",v1=0"), b"{}").is_err());
    }
}
