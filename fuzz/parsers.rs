//! The first byte picks a parser, and the rest is its input. None may panic, and each has a property to keep.

#![cfg_attr(feature = "libfuzzer", no_main)]

// These two belong to the binary, which would take many minutes to build with instrumentation.
#[path = "../crates/renderhook/src/commands/render/css.rs"]
mod css;
#[path = "../crates/renderhook/src/commands/render/html.rs"]
mod html;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use renderhook_model::{
    EventId, JobId, Length, Time, cursor, download_token, json, parse_retry_after,
};
use renderhook_signature::{Key, MAX_HEADER_BYTES, thirds_signature, verify};
use serde_json::{Value, value::RawValue};

const NOW: u64 = 1_800_000_000;

#[cfg(not(feature = "libfuzzer"))]
fn main() {
    eprintln!("Run it with `make fuzz`.");
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((choice, bytes)) = input.split_first() else {
        return;
    };
    let text = &*String::from_utf8_lossy(bytes);
    match choice % 8 {
        0 => signature_header(bytes),
        1 => token(bytes, text),
        2 => assert!(
            cursor::read::<renderhook_model::EventSeq>(text)
                .is_none_or(|position| position.0 >= 0 && cursor::write(position) == text)
        ),
        3 => assert!(
            Length::Text(text.into())
                .inches()
                .is_none_or(|inches| inches.is_finite() && inches >= 0.0)
        ),
        4 => ids_and_retry_after(text),
        5 => json_as_written(text),
        6 => stylesheet(text),
        _ => document(text),
    }
});

/// No header passes without the key, and no further part spoils a good one unless it is another timestamp.
fn signature_header(header: &[u8]) {
    let keys = [Key::new("secret")];
    let good = thirds_signature(&keys, NOW, b"{}");
    let digest = good.rsplit('=').next().unwrap_or_default().as_bytes();
    assert!(
        verify(b"{}", header, &keys, NOW).is_err()
            || header.windows(digest.len()).any(|part| part == digest)
    );

    let longer = [good.as_bytes(), b",", header].concat();
    let has_time = header
        .split(|byte| *byte == b',')
        .any(|part| part.trim_ascii().starts_with(b"t="));
    assert_eq!(
        verify(b"{}", &longer, &keys, NOW).is_ok(),
        !has_time && longer.len() <= MAX_HEADER_BYTES
    );
}

/// The tag is a constant here, so that the input gets past it.
fn token(claims: &[u8], text: &str) {
    let sign = |_: &[u8]| [7; 32];
    for token in [
        text,
        &BASE64_URL_SAFE_NO_PAD.encode([&[7; 32], claims].concat()),
    ] {
        if let Some((id, expires_at)) = download_token::read::<JobId>(token, sign) {
            assert_eq!(
                download_token::read(&download_token::write(id, expires_at, sign), sign),
                Some((id, expires_at))
            );
            assert_eq!(download_token::read::<JobId>(token, |_| [8; 32]), None);
        }
    }
}

/// An id has one spelling.
fn ids_and_retry_after(text: &str) {
    assert!(
        text.parse()
            .ok()
            .is_none_or(|id: JobId| id.to_string() == text)
    );
    assert!(
        text.parse()
            .ok()
            .is_none_or(|id: EventId| id.to_string() == text)
    );
    parse_retry_after(text, Time(NOW as i64 * 1_000_000));
}

fn json_as_written(text: &str) {
    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    let is_too_deep = json::is_too_deep(text.as_bytes());
    if let (Ok(value), Ok(raw)) = (
        serde_json::from_str(text),
        serde_json::from_str::<&RawValue>(text),
    ) {
        assert!(is_too_deep || depth(&value) <= json::MAX_DEPTH);
        if !is_too_deep {
            json::fingerprint(raw);
        }
    }
}

/// A stylesheet names the same files in a `<style>` element as it does alone.
fn stylesheet(text: &str) {
    let alone = css::urls(text);
    if !text.contains(['<', '\r', '\0']) {
        assert_eq!(
            html::references(&format!("<style>{text}</style>")).urls,
            alone
        );
    }
}

/// The first `<base>` counts, whatever follows it.
fn document(text: &str) {
    let found = html::references(&format!("<base href=first>{text}"));
    assert_eq!(found.base.as_deref(), Some("first"));
}
