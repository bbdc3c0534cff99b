//! A client of the HTTP API. The key goes to one base URL and nowhere else.

use std::time::Duration;

use bytes::Bytes;
use renderhook_model::JobId;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use url::{Host, Url};

use crate::{ApiError, ErrorResponse};

/// Above the 25 s for which the API may hold a long poll.
const READ_TIMEOUT: Duration = Duration::from_secs(40);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A client for requests to `url`'s origin. It follows no redirect.
pub fn http_client(url: &Url) -> Result<Client, ApiError> {
    client_with_timeout(url, READ_TIMEOUT)
}

fn client_with_timeout(url: &Url, read_timeout: Duration) -> Result<Client, ApiError> {
    let mut builder = Client::builder()
        .user_agent(concat!("renderhook/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(read_timeout);
    if url.scheme() == "http" {
        // Loading the system's roots would take most of a short command's time.
        builder = builder.tls_certs_only([]);
    }
    if url.scheme() == "http" || is_local(url) {
        // A proxy would read the key in plain HTTP, and has its own "localhost".
        builder = builder.no_proxy();
    }
    builder
        .build()
        .map_err(|error| ApiError::no_response(url, &error))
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
    account: Option<String>,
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
            account: None,
        })
    }

    /// For a service key: its requests act for the account with this id or external id.
    pub fn acting_for(&self, account: &str) -> Api {
        Api {
            account: Some(account.into()),
            ..self.clone()
        }
    }

    /// For requests such as replay, recover and a new batch, which respond only when they have queued all of their work.
    pub fn with_long_timeout(&self) -> Result<Api, ApiError> {
        Ok(Api {
            http: client_with_timeout(&self.base, Duration::from_secs(3600))?,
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
        let request = self
            .http
            .request(method, url)
            .header(AUTHORIZATION, self.bearer.clone());
        match &self.account {
            Some(account) => request.header("renderhook-account", account),
            None => request,
        }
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
            .map_err(|error| self.no_response(&error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        Err(ApiError::Refused(ErrorResponse::read(response).await))
    }

    pub async fn bytes(&self, request: RequestBuilder) -> Result<Bytes, ApiError> {
        self.send(request)
            .await?
            .bytes()
            .await
            .map_err(|error| self.no_response(&error))
    }

    pub async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ApiError> {
        serde_json::from_slice(&self.bytes(request).await?).map_err(|_| ApiError::Unexpected)
    }

    pub(crate) fn no_response(&self, error: &reqwest::Error) -> ApiError {
        ApiError::no_response(&self.base, error)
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
    fn refuses_addresses_that_are_not_a_base_url() {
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
