//! A URL, parsed once into what dialling and sending need.

use std::{fmt, net::IpAddr, sync::Arc};

use http::{Extensions, HeaderValue, Uri};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use url::{Host, Position, Url};

use crate::{Refusal, spelling::extensions_that_spell};

const MAX_WEBHOOK_URL_LENGTH: usize = 2048;
/// Chart services and signed links put a lot into a URL.
const MAX_ASSET_URL_LENGTH: usize = 64 * 1024;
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
    pub(crate) header_spellings: Extensions,
}

impl Target {
    /// Parses a webhook's URL, and applies the rules that need no lookup and that no trusted network lifts.
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        Self::parse_up_to(MAX_WEBHOOK_URL_LENGTH, text)
    }

    /// As [`Target::parse`], for a URL that a page loads, which may be much longer.
    pub fn parse_asset(text: &str) -> Result<Self, Refusal> {
        Self::parse_up_to(MAX_ASSET_URL_LENGTH, text)
    }

    /// Requests to it have these header names in this letter case. Others are written like `Content-Type`.
    pub fn with_header_spellings(mut self, names: &[&str]) -> Self {
        if !names.is_empty() {
            self.header_spellings = extensions_that_spell(names.iter().copied());
        }
        self
    }

    fn parse_up_to(limit: usize, text: &str) -> Result<Self, Refusal> {
        if text.chars().count() > limit {
            return Err(Refusal::UrlTooLong { limit });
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
        if !text.is_ascii() && url.as_str().len() > limit {
            return Err(Refusal::UrlTooLong { limit });
        }
        Ok(Self {
            header_spellings: Extensions::new(),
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

    pub(crate) fn require_https_on(&self, ports: &[u16]) -> Result<(), Refusal> {
        match (self.is_https(), self.port()) {
            (false, _) => Err(Refusal::SchemeNotHttps),
            (true, port) if ports.contains(&port) => Ok(()),
            (true, _) => Err(Refusal::PortNot443),
        }
    }
}

/// Shows the origin alone: a webhook's path is often a secret.
impl fmt::Debug for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.origin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_asset_url_may_be_longer_than_a_webhook_url() {
        let url = |length: usize| format!("https://a.example/?{}", "x".repeat(length - 19));
        let too_long = |limit| Some(Refusal::UrlTooLong { limit });
        assert_eq!(Target::parse(&url(2048)).err(), None);
        assert_eq!(Target::parse(&url(2049)).err(), too_long(2048));
        assert_eq!(Target::parse_asset(&url(65_536)).err(), None);
        assert_eq!(Target::parse_asset(&url(65_537)).err(), too_long(65_536));
    }
}
