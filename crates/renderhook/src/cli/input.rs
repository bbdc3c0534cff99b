//! The files that commands read. The name `-` is standard input.

use std::fs::File;
use std::io::{Read, stdin};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::value::RawValue;

/// No request to the API is larger, so a longer file is a mistake.
const MAX_MIB: u64 = 16;

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// What to call it in a message.
pub fn name(path: &Path) -> String {
    if is_stdin(path) {
        "standard input".into()
    } else {
        path.display().to_string()
    }
}

pub fn bytes(path: &Path) -> Result<Vec<u8>> {
    let read = || -> Result<Vec<u8>> {
        let source: Box<dyn Read> = if is_stdin(path) {
            Box::new(stdin())
        } else {
            Box::new(File::open(path)?)
        };
        let mut bytes = Vec::new();
        source.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= MAX_MIB << 20,
            "it is larger than {MAX_MIB} MiB"
        );
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", name(path)))
}

/// UTF-8 text, without its byte-order mark.
pub fn text(path: &Path) -> Result<String> {
    // UTF-16 without a mark is valid UTF-8 that is half NULs.
    let text = String::from_utf8(bytes(path)?)
        .ok()
        .filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| {
        anyhow!(
            "{} is not UTF-8 text; save it with the UTF-8 encoding",
            name(path)
        )
    })?;
    Ok(text
        .strip_prefix('\u{feff}')
        .map(str::to_owned)
        .unwrap_or(text))
}

/// A JSON object as written, so that its key order and the digits of its numbers survive.
pub fn json_object(path: &Path) -> Result<Box<RawValue>> {
    let json: Box<RawValue> = serde_json::from_str(&text(path)?)
        .with_context(|| format!("{} is not valid JSON", name(path)))?;
    ensure!(
        json.get().starts_with('{'),
        "{} must hold a JSON object, in braces",
        name(path)
    );
    Ok(json)
}
