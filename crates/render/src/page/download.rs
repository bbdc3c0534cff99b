//! Fetches one asset through the egress policy.

use std::io::Read;

use bytes::Bytes;
use http::{
    HeaderMap, HeaderValue, Method, StatusCode,
    header::{ACCEPT, CONTENT_ENCODING, CONTENT_TYPE, LOCATION, USER_AGENT},
};
use renderhook_egress::{Egress, Reason, Refusal, Request, Target};

use super::problems::Severity;
use crate::{Limits, browser::event::Kind};

/// Font services choose a format by this, and give their oldest to a name that they do not know.
const AGENT: &str = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 \
                     Safari/537.36 Renderhook";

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

pub(super) struct Missed {
    pub severity: Severity,
    pub reason: String,
}

impl Missed {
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

impl From<Refusal> for Missed {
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
    limits: Limits,
) -> Result<Fetched, Missed> {
    let target = Target::parse(url)?;
    let too_large = || {
        Missed::over_limit(format!(
            "It is over the limit of {} bytes.",
            limits.asset_bytes
        ))
    };
    let headers = [(USER_AGENT, AGENT), (ACCEPT, "*/*")]
        .map(|(name, value)| (name, HeaderValue::from_static(value)));
    let request = Request {
        method: Method::GET,
        headers: HeaderMap::from_iter(headers),
        body: Bytes::new(),
    };
    let bounds = renderhook_egress::Limits {
        timeout: limits.asset_time,
        max_bytes: limits.asset_bytes,
    };
    let answer =
        egress
            .exchange(&target, request, bounds)
            .await
            .map_err(|failure| match failure.reason {
                Reason::Refused(refusal) => refusal.into(),
                Reason::TooLarge => too_large(),
                reason => Missed::unavailable(reason),
            })?;

    let header = |name| {
        answer
            .headers
            .get(name)
            .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
    };
    if let Some(location) = header(LOCATION).filter(|_| answer.status.is_redirection()) {
        let next = target
            .url()
            .join(&location)
            .map_err(|_| Refusal::UrlMalformed)?;
        Target::parse(next.as_str())?;
        return Ok(Fetched::Redirect(next.into()));
    }
    let media_type = header(CONTENT_TYPE).unwrap_or_default();
    if kind.is_required() && !answer.status.is_success() {
        return Err(Missed::unavailable(format_args!(
            "The server answered {}.",
            answer.status
        )));
    }
    if kind.is_required()
        && media_type.starts_with("text/html")
        && answer.body.trim_ascii_start().starts_with(b"<")
    {
        return Err(Missed::unavailable("The server answered with a web page."));
    }
    // Chromium would drop a mislabelled asset without a word. It tells one bitmap format from another by itself.
    let media_type = match kind {
        Kind::Stylesheet if !media_type.starts_with("text/css") => "text/css".into(),
        Kind::Image if !media_type.starts_with("image/") => "image/png".into(),
        _ => media_type,
    };
    // Object stores send a file that was stored compressed as it is, whatever the request accepts.
    let mut body = answer.body.clone();
    if header(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip") {
        let mut plain = Vec::new();
        let mut unzipped =
            flate2::read::GzDecoder::new(&body[..]).take(limits.asset_bytes as u64 + 1);
        if unzipped
            .read_to_end(&mut plain)
            .map_err(Missed::unavailable)?
            > limits.asset_bytes
        {
            return Err(too_large());
        }
        body = plain.into();
    }
    Ok(Fetched::File {
        status: answer.status,
        media_type,
        body,
    })
}
