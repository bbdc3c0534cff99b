//! A client of the HTTP API. The key goes to one base URL and nowhere else.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use renderhook_model::JobId;
use reqwest::header::{AUTHORIZATION, HeaderValue, RETRY_AFTER};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::{Host, Url};

/// Above the 25 s for which the API may hold an answer.
const SILENCE_LIMIT: Duration = Duration::from_secs(40);
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: u64 = 300;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error(
        "the API's address must be an http:// or https:// URL without credentials, a query or a fragment"
    )]
    BadAddress,
    #[error("the key holds characters that no key has")]
    BadKey,
    #[error("no answer from {origin}: {cause}")]
    NoAnswer { origin: String, cause: String },
    #[error("{0}")]
    Refused(Refusal),
    #[error("the answer is not what the API sends; check its address")]
    Unexpected,
}

impl ApiError {
    /// Whether the same request may well succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            ApiError::NoAnswer { .. } => true,
            ApiError::Refused(refusal) => refusal.status.is_server_error() || refusal.status == 429,
            _ => false,
        }
    }

    pub fn retry_after(&self) -> Duration {
        if let ApiError::Refused(refusal) = self {
            refusal.retry_after
        } else {
            Duration::ZERO
        }
    }

    /// Keeps the origin and the innermost cause. The whole URL may be a download link, which must not be logged.
    pub fn no_answer(url: &Url, error: &reqwest::Error) -> ApiError {
        let causes =
            std::iter::successors(std::error::Error::source(error), |cause| cause.source());
        let cause = causes
            .last()
            .map_or_else(|| "the request failed".to_owned(), ToString::to_string);
        ApiError::NoAnswer {
            origin: url.origin().ascii_serialization(),
            cause,
        }
    }
}

/// An answer outside 2xx.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    retry_after: Duration,
    /// Absent when something other than the API answered, such as a proxy.
    problem: Option<Box<Problem>>,
}

#[derive(Debug, Deserialize)]
struct Envelope {
    error: Box<Problem>,
}

#[derive(Debug, Deserialize)]
struct Problem {
    code: String,
    #[serde(default)]
    message: String,
    details: Option<Vec<Detail>>,
}

#[derive(Debug, Deserialize)]
struct Detail {
    field: Option<String>,
    reason: Option<String>,
    line: Option<u64>,
    column: Option<u64>,
}

impl Refusal {
    pub fn code(&self) -> Option<&str> {
        self.problem.as_ref().map(|problem| problem.code.as_str())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(problem) = &self.problem else {
            return write!(f, "the server answered {}", self.status);
        };
        write!(
            f,
            "{} ({} {})",
            problem.message,
            self.status.as_u16(),
            problem.code
        )?;
        for Detail {
            field,
            reason,
            line,
            column,
        } in problem.details.iter().flatten()
        {
            write!(
                f,
                "\n  {}: {}",
                field.as_deref().unwrap_or("body"),
                reason.as_deref().unwrap_or("invalid")
            )?;
            if let Some(line) = line {
                write!(f, " at line {line}")?;
            }
            if let Some(column) = column {
                write!(f, ", column {column}")?;
            }
        }
        Ok(())
    }
}

/// A client for requests to `url`'s origin. It follows no redirect.
pub fn http_client(url: &Url) -> Result<Client, ApiError> {
    client_with_patience(url, SILENCE_LIMIT)
}

fn client_with_patience(url: &Url, silence_limit: Duration) -> Result<Client, ApiError> {
    let mut builder = Client::builder()
        .user_agent(concat!("renderhook/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_LIMIT)
        .read_timeout(silence_limit);
    if url.scheme() == "http" {
        // Loading the system's roots would take most of a short command's time.
        builder = builder.tls_certs_only([]);
    }
    if url.scheme() == "http" || is_local(url) {
        // A proxy would read the key in plain HTTP, and has another idea of "localhost".
        builder = builder.no_proxy();
    }
    builder
        .build()
        .map_err(|error| ApiError::no_answer(url, &error))
}

fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

#[derive(Clone)]
pub struct Api {
    base: Url,
    bearer: HeaderValue,
    http: Client,
}

impl Api {
    /// `base` is the address before `/v1`. One that ends in `/v1` means the same.
    pub fn new(mut base: Url, key: &SecretString) -> Result<Api, ApiError> {
        let has_extras = !base.username().is_empty()
            || base
                .password()
                .or(base.query())
                .or(base.fragment())
                .is_some();
        if !matches!(base.scheme(), "http" | "https") || has_extras {
            return Err(ApiError::BadAddress);
        }
        let prefix = base
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/v1")
            .to_owned();
        base.set_path(&prefix);
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", key.expose_secret()))
            .map_err(|_| ApiError::BadKey)?;
        bearer.set_sensitive(true);
        Ok(Api {
            http: http_client(&base)?,
            base,
            bearer,
        })
    }

    /// For replay and recover, which answer only when they have queued what may be millions of events.
    pub fn patient(&self) -> Result<Api, ApiError> {
        Ok(Api {
            http: client_with_patience(&self.base, Duration::from_secs(3600))?,
            ..self.clone()
        })
    }

    /// A request with the key to `/v1/` and these segments. Each is escaped, so that none can change the route.
    pub fn request(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        // The URL library drops dot segments, which would leave a shorter route.
        let segments = segments.iter().map(|&segment| {
            if matches!(segment, "" | "." | "..") {
                "-"
            } else {
                segment
            }
        });
        url.path_segments_mut()
            .expect("HTTP URLs have a path")
            .pop_if_empty()
            .push("v1")
            .extend(segments);
        self.http
            .request(method, url)
            .header(AUTHORIZATION, self.bearer.clone())
    }

    pub fn get(&self, segments: &[&str]) -> RequestBuilder {
        self.request(Method::GET, segments)
    }

    pub fn get_job(&self, id: JobId) -> RequestBuilder {
        self.get(&[id.output.as_str(), &id.to_string()])
    }

    pub fn post(&self, segments: &[&str]) -> RequestBuilder {
        self.request(Method::POST, segments)
    }

    pub fn patch(&self, segments: &[&str]) -> RequestBuilder {
        self.request(Method::PATCH, segments)
    }

    pub fn delete(&self, segments: &[&str]) -> RequestBuilder {
        self.request(Method::DELETE, segments)
    }

    /// A request without the key to a root-relative link. None when the link leaves the API's origin.
    pub(crate) fn link(&self, link: &str) -> Option<RequestBuilder> {
        let prefix = if link.starts_with("/v1/") {
            self.base.path().trim_end_matches('/')
        } else {
            ""
        };
        let url = self
            .base
            .join(&format!("{prefix}{link}"))
            .ok()
            .filter(|url| url.origin() == self.base.origin())?;
        Some(self.http.get(url))
    }

    /// Any status outside 2xx is an error.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, ApiError> {
        let response = request
            .send()
            .await
            .map_err(|error| self.no_answer(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let seconds = response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let retry_after = Duration::from_secs(seconds.unwrap_or(0).min(LONGEST_RETRY_AFTER));
        let problem = response
            .json::<Envelope>()
            .await
            .ok()
            .map(|envelope| envelope.error);
        Err(ApiError::Refused(Refusal {
            status,
            retry_after,
            problem,
        }))
    }

    pub async fn bytes(&self, request: RequestBuilder) -> Result<Bytes, ApiError> {
        self.send(request)
            .await?
            .bytes()
            .await
            .map_err(|error| self.no_answer(&error))
    }

    pub async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ApiError> {
        serde_json::from_slice(&self.bytes(request).await?).map_err(|_| ApiError::Unexpected)
    }

    pub(crate) fn no_answer(&self, error: &reqwest::Error) -> ApiError {
        ApiError::no_answer(&self.base, error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn api(base: &str) -> Result<Api, ApiError> {
        Api::new(base.parse().unwrap(), &"key".into())
    }

    fn url(request: RequestBuilder) -> String {
        request.build().unwrap().url().to_string()
    }

    #[test]
    fn a_segment_cannot_change_the_route() {
        let api = api("http://localhost/prefix/v1/").unwrap();
        assert_eq!(
            url(api.get(&["keys", "a/../b?c"])),
            "http://localhost/prefix/v1/keys/a%2F..%2Fb%3Fc"
        );
        assert_eq!(
            url(api.get(&["keys", ".."])),
            "http://localhost/prefix/v1/keys/-"
        );
    }

    #[test]
    fn links_stay_on_the_origin_and_carry_no_key() {
        let api = api("http://localhost:1").unwrap();
        let request = api.link("/v1/downloads/token").unwrap().build().unwrap();
        assert_eq!(
            request.url().as_str(),
            "http://localhost:1/v1/downloads/token"
        );
        assert!(request.headers().is_empty());
        for link in [
            "//localhost:2/file",
            "/\\localhost:2/file",
            "http://localhost:2/file",
            "file:///file",
        ] {
            assert!(api.link(link).is_none(), "{link}");
        }
    }

    #[test]
    fn refuses_addresses_that_are_no_base() {
        for base in [
            "localhost:8080",
            "ftp://localhost",
            "http://user:pass@localhost",
            "http://localhost?x",
        ] {
            assert!(matches!(api(base), Err(ApiError::BadAddress)), "{base}");
        }
    }
}
