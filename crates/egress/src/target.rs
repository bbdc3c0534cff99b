//! A URL, parsed once into what dialling and sending need.

use std::{fmt, net::IpAddr, sync::Arc};

use http::{HeaderValue, Uri};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use url::{Host, Position, Url};

use crate::Refusal;

const MAX_URL_LENGTH: usize = 2048;
/// Browsers, and so the parser, leave these in some parts of a URL. RFC 3986 allows them nowhere.
const NOT_IN_A_URI: &AsciiSet = &CONTROLS
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

#[derive(Clone)]
pub struct Target {
    url: Url,
    /// Scheme, host and port: targets that share it can share connections.
    pub(crate) origin: Arc<str>,
    pub(crate) host_header: HeaderValue,
    pub(crate) path: Uri,
}

impl Target {
    /// Applies the rules that need no lookup and that no trusted network lifts.
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        if text.chars().count() > MAX_URL_LENGTH {
            return Err(Refusal::UrlTooLong);
        }
        // The parser would drop or repair these silently, and the result may not be what was meant.
        if text.contains(|c: char| c.is_control() || c.is_whitespace()) {
            return Err(Refusal::UrlMalformed);
        }
        let url = Url::parse(text).map_err(|_| Refusal::UrlMalformed)?;
        if !matches!(url.scheme(), "https" | "http") {
            return Err(Refusal::SchemeNotHttps);
        }
        if !text
            .get(url.scheme().len()..)
            .is_some_and(|rest| rest.starts_with("://") && !rest.starts_with(":///"))
        {
            return Err(Refusal::UrlMalformed);
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Refusal::UrlHasCredentials);
        }
        if !text.is_ascii() && url.as_str().len() > MAX_URL_LENGTH {
            return Err(Refusal::UrlTooLong);
        }
        Ok(Self {
            origin: url[..Position::AfterPort].into(),
            host_header: url[Position::BeforeHost..Position::AfterPort]
                .parse()
                .map_err(|_| Refusal::UrlMalformed)?,
            path: url[Position::BeforePath..Position::AfterQuery]
                .parse()
                .map_err(|_| Refusal::UrlMalformed)?,
            url,
        })
    }

    /// The URL in normal form: lower-case ASCII host, percent-encoded path.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// `written`, which this was parsed from, unless that is no URI or hides where it leads; then the normal form.
    pub fn as_uri(&self, written: &str) -> Result<String, Refusal> {
        let encode = |text| utf8_percent_encode(text, NOT_IN_A_URI).to_string();
        let uri = if encode(written) == written {
            written.to_owned()
        } else {
            encode(self.url.as_str())
        };
        Self::parse(&uri).map(|_| uri)
    }

    pub(crate) fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }

    pub(crate) fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub(crate) fn port(&self) -> u16 {
        self.url.port_or_known_default().unwrap_or_default()
    }

    pub(crate) fn literal_address(&self) -> Option<IpAddr> {
        match self.url.host()? {
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
            Host::Domain(_) => None,
        }
    }

    pub(crate) fn require_https_443(&self) -> Result<(), Refusal> {
        match (self.is_https(), self.port()) {
            (false, _) => Err(Refusal::SchemeNotHttps),
            (true, 443) => Ok(()),
            (true, _) => Err(Refusal::PortNot443),
        }
    }
}

/// Shows the origin alone: a destination's path is often a secret.
impl fmt::Debug for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.origin)
    }
}
