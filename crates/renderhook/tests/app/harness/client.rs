//! Calls the API as one caller.

use std::sync::LazyLock;

use bytes::Bytes;
use reqwest::{Method, RequestBuilder, header::HeaderMap};

use super::{TIMEOUT, Value};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub url: String,
    pub key: Option<String>,
}

impl Client {
    pub fn new(url: &str, key: Option<&str>) -> Self {
        // Loading the machine's roots for every client would take most of a test's time.
        static TLS: LazyLock<rustls::ClientConfig> =
            LazyLock::new(|| renderhook_egress::client_tls(None).unwrap());
        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(TLS.clone())
            .no_proxy()
            .timeout(TIMEOUT);
        let http = builder
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .unwrap();
        Self {
            http,
            url: url.into(),
            key: key.map(Into::into),
        }
    }

    pub fn with_key(&self, key: Option<&str>) -> Self {
        Self {
            key: key.map(Into::into),
            ..self.clone()
        }
    }

    /// For a request that needs more than a JSON body. Finish it with [`send`].
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        self.key.iter().fold(request, RequestBuilder::bearer_auth)
    }

    pub async fn get(&self, path: &str) -> TestResponse {
        send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> TestResponse {
        send(self.request(Method::POST, path).json(&body)).await
    }

    /// A POST with no body.
    pub async fn act(&self, path: &str) -> TestResponse {
        send(self.request(Method::POST, path)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> TestResponse {
        send(self.request(Method::PATCH, path).json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> TestResponse {
        send(self.request(Method::DELETE, path)).await
    }
}

pub async fn send(request: RequestBuilder) -> TestResponse {
    let response = request.send().await.unwrap();
    let status = response.status().as_u16();
    let headers = response.headers().clone();
    let bytes = response.bytes().await.unwrap();
    TestResponse {
        status,
        headers,
        json: serde_json::from_slice(&bytes).unwrap_or_default(),
        bytes,
    }
}

#[derive(Debug)]
pub struct TestResponse {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Bytes,
    /// Null if the body is not JSON.
    pub json: Value,
}

impl TestResponse {
    /// Checks the status, and returns the body.
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(
            self.status,
            status,
            "{}",
            String::from_utf8_lossy(&self.bytes)
        );
        self.json
    }

    /// Checks the status, the code and the whole envelope, and returns the `error` object.
    #[track_caller]
    pub fn expect_error(self, status: u16, code: &str) -> Value {
        let request_id = self.header("x-request-id").to_owned();
        assert_eq!(self.headers.contains_key("www-authenticate"), status == 401);
        assert_eq!(
            self.headers.contains_key("retry-after"),
            matches!(status, 429 | 503)
        );
        let error = self.expect(status)["error"].take();
        assert_eq!(
            (error["code"].as_str(), error["request_id"].as_str()),
            (Some(code), Some(&*request_id)),
            "{error}"
        );
        assert!(
            error["message"]
                .as_str()
                .is_some_and(|message| !message.is_empty())
        );
        error
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .unwrap_or_else(|| panic!("there is no {name} header"))
            .to_str()
            .unwrap()
    }
}
