//! Fetches one asset through the egress policy.

use std::io::{self, Cursor, Read};

use bytes::Bytes;
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, StatusCode,
    header::{ACCEPT, CONTENT_ENCODING, CONTENT_TYPE, LOCATION, USER_AGENT},
};
use renderhook_egress::{Egress, Reason, Refusal, Request, Target};

use super::problems::Severity;
use crate::{
    Limits,
    browser::event::{self, Kind},
    html,
};

/// Font services choose a format by this, and give their oldest to a name that they do not know.
const AGENT: &str = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 \
                     Safari/537.36 Renderhook";

pub(super) const MAX_REDIRECTS: usize = 20;

/// Headers that the browser adds, or that belong to the connection. A script's own, such as `Authorization`, are sent.
const UNSENT_HEADERS: [&str; 11] = [
    "accept-encoding",
    "connection",
    "content-length",
    "cookie",
    "host",
    "origin",
    "referer",
    "te",
    "transfer-encoding",
    "upgrade",
    "user-agent",
];
/// What a frame can show. For anything else it stays empty.
const FRAME_TYPES: [&str; 5] = [
    "text/",
    "image/",
    "application/xhtml",
    "application/xml",
    "application/json",
];

#[derive(Clone)]
pub(super) enum Fetched {
    File {
        status: StatusCode,
        media_type: String,
        body: Bytes,
    },
    /// The browser follows it, so that relative addresses in a style sheet start from the right place.
    /// That makes a new request, which is checked like the first.
    Redirect(String),
}

pub(super) struct Miss {
    pub severity: Severity,
    pub reason: String,
}

impl Miss {
    pub fn unavailable(reason: impl ToString) -> Self {
        Self {
            severity: Severity::Unavailable,
            reason: reason.to_string(),
        }
    }

    pub fn over_limit(reason: String) -> Self {
        Self {
            severity: Severity::OverLimit,
            reason,
        }
    }
}

impl From<Refusal> for Miss {
    fn from(refusal: Refusal) -> Self {
        let severity = if refusal == Refusal::HostUnresolved {
            Severity::Unavailable
        } else {
            Severity::Refused
        };
        Self {
            severity,
            reason: refusal.to_string(),
        }
    }
}

pub(super) async fn fetch(
    egress: &Egress,
    url: &str,
    kind: Kind,
    extra_headers: HeaderMap,
    limits: Limits,
) -> Result<Fetched, Miss> {
    let target = Target::parse_asset(url)?;
    let mut headers = HeaderMap::from_iter([
        (ACCEPT, HeaderValue::from_static("*/*")),
        (USER_AGENT, HeaderValue::from_static(AGENT)),
    ]);
    headers.extend(extra_headers);
    let outgoing = Request {
        method: Method::GET,
        headers,
        body: Bytes::new(),
    };
    let bounds = renderhook_egress::Limits {
        timeout: limits.asset_time,
        max_bytes: limits.asset_bytes,
    };
    let response =
        egress
            .exchange(&target, outgoing, bounds)
            .await
            .map_err(|failure| match failure.reason {
                Reason::Refused(refusal) => refusal.into(),
                Reason::TooLarge => too_large(limits),
                reason => Miss::unavailable(reason),
            })?;

    let status = response.status;
    let header = |name| {
        let values = response
            .headers
            .get_all(name)
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()));
        values.collect::<Vec<_>>().join(",")
    };
    let location = header(LOCATION);
    if status.is_redirection() && !location.is_empty() {
        let next = target
            .url()
            .join(&location)
            .map_err(|_| Refusal::UrlMalformed)?;
        Target::parse_asset(next.as_str())?;
        return Ok(Fetched::Redirect(next.into()));
    }
    // A script sees the status for itself.
    if kind != Kind::Fetch && !status.is_success() {
        return Err(Miss::unavailable(status_reason(status)));
    }
    // Object stores send a file that was stored compressed as it is, whatever the request accepts.
    let mut body = response.body.clone();
    for coding in header(CONTENT_ENCODING).to_ascii_lowercase().rsplit(',') {
        body = decompress(coding.trim(), body, limits).await?;
    }
    let media_type = usable_type(kind, header(CONTENT_TYPE), &body)?;
    Ok(Fetched::File {
        status,
        media_type,
        body,
    })
}

/// One of the request's own `files`, checked like any other asset.
pub(super) fn local_file(kind: Kind, media_type: &str, body: Bytes) -> Result<Fetched, Miss> {
    Ok(Fetched::File {
        status: StatusCode::OK,
        media_type: usable_type(kind, media_type.into(), &body)?,
        body,
    })
}

pub(super) fn status_reason(status: StatusCode) -> String {
    format!("The server responded with {status}.")
}

fn too_large(limits: Limits) -> Miss {
    Miss::over_limit(format!(
        "It is over the limit of {} bytes.",
        limits.asset_bytes
    ))
}

/// The headers that a script has set on its own request.
pub(super) fn script_headers(request: &event::Request) -> HeaderMap {
    let mut headers = HeaderMap::new();
    if request.kind == Kind::Fetch {
        let given = request.request.headers.iter().filter_map(|(name, value)| {
            Some((
                HeaderName::try_from(name).ok()?,
                HeaderValue::try_from(value).ok()?,
            ))
        });
        for (name, value) in given {
            if !UNSENT_HEADERS.contains(&name.as_str()) && !name.as_str().starts_with("sec-") {
                headers.insert(name, value);
            }
        }
    }
    headers
}

async fn decompress(coding: &str, body: Bytes, limits: Limits) -> Result<Bytes, Miss> {
    let unreadable =
        |_| Miss::unavailable("It is not compressed in the way that its Content-Encoding says.");
    let input = Cursor::new(body.clone());
    let decoder: Box<dyn Read + Send> = match coding {
        _ if body.is_empty() => return Ok(body),
        "gzip" | "x-gzip" => Box::new(flate2::read::MultiGzDecoder::new(input)),
        "deflate" => Box::new(flate2::read::ZlibDecoder::new(input)),
        "br" => Box::new(brotli_decompressor::Decompressor::new(input, 4096)),
        "zstd" => Box::new(
            ruzstd::decoding::StreamingDecoder::new(input)
                .map_err(io::Error::other)
                .map_err(unreadable)?,
        ),
        // Browsers also take no notice of mistakes such as `utf-8` here.
        _ => return Ok(body),
    };
    let read_all = move || {
        let mut plain = Vec::new();
        decoder
            .take(limits.asset_bytes as u64 + 1)
            .read_to_end(&mut plain)
            .map(|_| plain)
    };
    let plain = tokio::task::spawn_blocking(read_all)
        .await
        .map_err(io::Error::other)
        .flatten()
        .map_err(unreadable)?;
    if plain.len() > limits.asset_bytes {
        return Err(too_large(limits));
    }
    Ok(plain.into())
}

/// Chromium would drop a mislabelled asset silently, so it gets the type that it was asked for as.
fn usable_type(kind: Kind, given: String, body: &[u8]) -> Result<String, Miss> {
    let media_type = given.to_ascii_lowercase();
    let text = body
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(body)
        .trim_ascii_start();
    let is_markup = text.starts_with(b"<") && !text.starts_with(b"<!--");
    let start = &text[..text.len().min(1024)];
    let is_svg = text.starts_with(b"<")
        && memchr::memmem::find(start, b"<svg").is_some()
        && memchr::memmem::find(start, b"<html").is_none();
    match kind {
        Kind::Fetch | Kind::Other => Ok(given),
        Kind::Document
            if media_type.is_empty()
                || FRAME_TYPES
                    .iter()
                    .any(|shown| media_type.starts_with(shown)) =>
        {
            Ok(given)
        }
        Kind::Document => Err(Miss::unavailable(
            "A frame can show only a web page, text or an image.",
        )),
        Kind::Image if is_svg || media_type.starts_with("image/svg") => {
            match html::external_reference(body) {
                Some(_) => Err(Miss::unavailable(
                    "It is an SVG that draws another file, which an image may not load. Embed that file in it.",
                )),
                None => Ok("image/svg+xml".into()),
            }
        }
        _ if is_markup => Err(Miss::unavailable("The server responded with a web page.")),
        Kind::Stylesheet if text.starts_with(b"{") => {
            Err(Miss::unavailable("The server responded with JSON."))
        }
        Kind::Stylesheet if !media_type.starts_with("text/css") => Ok("text/css".into()),
        Kind::Script
            if !media_type.contains("script")
                && !media_type.contains("json")
                && !media_type.starts_with("text/css") =>
        {
            Ok("text/javascript".into())
        }
        // It tells one bitmap format from another by itself.
        Kind::Image if !media_type.starts_with("image/") => Ok("image/png".into()),
        _ => Ok(given),
    }
}
