//! A delivery as a shell command. It holds no secret: it signs when it is run, with a secret from a variable.

use std::fmt::Write;

use renderhook_model::{Payload, Webhook, data_of};
use renderhook_store::StoredEvent;

const SIGN: &str = r#"time=$(date +%s)
sign() { printf %s "$1.$body" | openssl dgst -sha256 -hmac "${WEBHOOK_SECRET:?}" -binary; }"#;
const SIGN_STANDARD: &str = r#"signature=v1,$(sign "$id.$time" | base64)"#;
/// The key is the secret's decoded bytes.
const SIGN_IMPORTED: &str = r#"key=$(printf %s "${WEBHOOK_SECRET#whsec_}" | openssl base64 -d -A | od -An -v -tx1 | tr -d ' \n')
signature=v1,$(printf %s "$id.$time.$body" | openssl dgst -sha256 -mac HMAC -macopt "hexkey:$key" -binary | base64)"#;
const SVIX_HEADERS: &str = r#" \
  -H "Svix-Id: $id" -H "Svix-Timestamp: $time" -H "Svix-Signature: $signature""#;
/// Without it, a missing secret would end only the subshell that signs, and the request would go unsigned.
const REQUIRE_SECRET: &str = r#": "${WEBHOOK_SECRET:?}" &&"#;
const HEADERS: &str = r#"  -H 'Content-Type: application/json' \
  -H "Thirds-Signature: t=$time,v1=$(sign "$time" | od -An -v -tx1 | tr -d ' \n')" \
  -H "Webhook-Id: $id" -H "Webhook-Timestamp: $time" \
  -H "Webhook-Signature: $signature""#;

pub(super) fn command<'a>(
    webhook: &Webhook,
    event: &StoredEvent,
    header_names: impl Iterator<Item = &'a String>,
) -> String {
    let id = event.head.id;
    let body = match webhook.settings.payload {
        Payload::Envelope => event.body.clone(),
        Payload::Data => data_of(&event.body),
    };
    let body = quoted(&String::from_utf8_lossy(&body));
    let url = quoted(&webhook.url);
    let standard = if webhook.display_prefix.starts_with("whsec_") {
        SIGN_IMPORTED
    } else {
        SIGN_STANDARD
    };
    let svix = if webhook.settings.svix_headers {
        SVIX_HEADERS
    } else {
        ""
    };
    // The body goes through a pipe, since it may be larger than an argument can be.
    let mut command = format!(
        "id={id}\nbody={body}\n{SIGN}\n{standard}\n{REQUIRE_SECRET} printf %s \"$body\" | curl --include --globoff --data-binary @- {url} \\\n{HEADERS}{svix}"
    );
    for name in header_names {
        let variable = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let variable = variable.to_ascii_uppercase();
        let name = quoted(&format!("{name}: "));
        write!(command, " \\\n  -H {name}\"${{HEADER_{variable}:?}}\"")
            .expect("a String takes any write");
    }
    command
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
