//! Where a document, and the files beside it, come from.

use std::collections::{BTreeMap, HashSet};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use renderhook_egress::Target;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{FileContent, InvalidOption, require, require_total_size};
use crate::origin;

const MAX_FILES: usize = 200;
const MAX_PATH_BYTES: usize = 1024;
const MAX_HEADERS: usize = 16;
const MAX_HEADER_BYTES: usize = 16 << 10;
/// These belong to the connection, or would change what a response means.
const RESERVED_HEADERS: [&str; 10] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "range",
    "te",
    "transfer-encoding",
    "upgrade",
];

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Source {
    /// What relative URLs resolve to, by path.
    pub files: BTreeMap<String, FileContent>,
    /// A page to load in place of the HTML.
    pub url: Option<String>,
    /// Sent to the origin of `url`, and to no other.
    pub url_headers: BTreeMap<String, String>,
}

impl Source {
    pub(super) fn validate(&self) -> Result<(), InvalidOption> {
        require(
            self.files.len() <= MAX_FILES,
            "files",
            "may have 200 files at most",
        )?;
        require_total_size(self.files.values(), "files")?;
        let mut paths = HashSet::new();
        for name in self.files.keys() {
            let is_part = |part: &str| !matches!(part, "" | "." | "..") && !part.contains('\\');
            require(
                name.len() <= MAX_PATH_BYTES && path_of(name).split('/').all(is_part),
                "files",
                "must have paths such as css/site.css, with forward slashes and without \"..\"",
            )?;
            require(paths.insert(path_of(name)), "files", "has one path twice")?;
        }

        let Some(url) = &self.url else {
            return require(
                self.url_headers.is_empty(),
                "url_headers",
                "is for url only",
            );
        };
        require(self.files.is_empty(), "files", "cannot be used with url")?;
        if let Err(refusal) = Target::parse_asset(url) {
            let problem = format!(
                "cannot be loaded. {}",
                refusal.to_string().trim_end_matches('.')
            );
            return require(false, "url", &problem);
        }
        let size: usize = (self.url_headers.iter())
            .map(|(name, value)| name.len() + value.len())
            .sum();
        require(
            self.url_headers.len() <= MAX_HEADERS && size <= MAX_HEADER_BYTES,
            "url_headers",
            "may have 16 headers and 16 KiB at most",
        )?;
        require(
            self.headers().len() == self.url_headers.len(),
            "url_headers",
            "must have valid names and values, each name once, and none that belongs to the connection, such as Host",
        )
    }

    /// The file that a relative URL led to, with its media type.
    pub(crate) fn file_at(&self, url: &str) -> Option<(&'static str, Bytes)> {
        let encoded = origin::relative_part(url)?.split(['?', '#']).next()?;
        let path = percent_decode_str(encoded).decode_utf8().ok()?;
        let (_, content) = self.files.iter().find(|(name, _)| path_of(name) == path)?;
        Some((media_type(&path), content.0.clone()))
    }

    /// The caller's own headers, if `url` has the origin that they were given for.
    pub(crate) fn headers_for(&self, url: &str) -> HeaderMap {
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        match self.url.as_deref().and_then(origin) {
            Some(own) if Some(&own) == origin(url).as_ref() => self.headers(),
            _ => HeaderMap::new(),
        }
    }

    /// Without any that cannot be sent.
    fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.url_headers {
            if let (Ok(name), Ok(mut value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
                && !RESERVED_HEADERS.contains(&name.as_str())
            {
                value.set_sensitive(true);
                headers.insert(name, value);
            }
        }
        headers
    }
}

fn path_of(name: &str) -> &str {
    name.strip_prefix("./")
        .or(name.strip_prefix('/'))
        .unwrap_or(name)
}

/// Only where it matters: an image or a font is recognised by its content.
fn media_type(path: &str) -> &'static str {
    let extension = path.rsplit('.').next().unwrap_or_default();
    match &*extension.to_ascii_lowercase() {
        "css" => "text/css",
        "js" | "mjs" => "text/javascript",
        "json" => "application/json",
        "html" | "htm" => "text/html; charset=utf-8",
        "txt" | "csv" => "text/plain; charset=utf-8",
        "svg" => "image/svg+xml",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "wasm" => "application/wasm",
        _ => "application/octet-stream",
    }
}
