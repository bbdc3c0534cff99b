//! A delivery as a shell command. It holds no secret: it signs when it is run, with a secret from a variable.

use std::fmt::Write;

use renderhook_store::StoredEvent;

const SIGN: &str = r#"time=$(date +%s)
sign() { printf %s "$1.$body" | openssl dgst -sha256 -hmac "${WEBHOOK_SECRET:?}" -binary; }"#;
const HEADERS: &str = r#"  -H 'Content-Type: application/json' \
  -H "Thirds-Signature: t=$time,v1=$(sign "$time" | od -An -v -tx1 | tr -d ' \n')" \
  -H "Webhook-Id: $id" -H "Webhook-Timestamp: $time" \
  -H "Webhook-Signature: v1,$(sign "$id.$time" | base64)""#;

pub(super) fn command<'a>(
    url: &str,
    event: &StoredEvent,
    header_names: impl Iterator<Item = &'a String>,
) -> String {
    let id = event.head.id;
    let body = quoted(&String::from_utf8_lossy(&event.body));
    let url = quoted(url);
    // The body goes through a pipe, since it may be larger than an argument can be.
    let mut command = format!(
        "id={id}\nbody={body}\n{SIGN}\nprintf %s \"$body\" | curl --include --globoff --data-binary @- {url} \\\n{HEADERS}"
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
