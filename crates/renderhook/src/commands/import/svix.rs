//! Reads a Svix server's API. Nothing here changes it.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use renderhook_receiver::{ApiError, backoff, http_client};
use reqwest::{StatusCode, header::RETRY_AFTER};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, value::RawValue};
use url::Url;

const PAGE_SIZE: &str = "250";
const RETRIES: u32 = 6;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Application {
    pub id: String,
    pub uid: Option<String>,
    pub name: String,
    /// Newer servers send both names.
    throttle_rate: Option<u32>,
    rate_limit: Option<u32>,
    pub metadata: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    pub id: String,
    pub url: String,
    pub description: Option<String>,
    #[serde(default)]
    pub disabled: bool,
    event_types: Option<Vec<String>>,
    filter_types: Option<Vec<String>>,
    pub channels: Option<Vec<String>>,
    throttle_rate: Option<u32>,
    rate_limit: Option<u32>,
    pub metadata: Option<Map<String, Value>>,
}

/// What Svix keeps apart from an endpoint.
pub struct EndpointDetails {
    pub secret: String,
    pub headers: Headers,
    pub is_transformed: bool,
}

#[derive(Deserialize)]
pub struct Headers {
    pub headers: BTreeMap<String, String>,
    /// The names of those whose values Svix does not show.
    #[serde(default)]
    pub sensitive: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EventType {
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub archived: bool,
    /// By version.
    pub schemas: Option<BTreeMap<String, Box<RawValue>>>,
    pub feature_flag: Option<String>,
    pub feature_flags: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Page<T> {
    data: Vec<T>,
    iterator: Option<String>,
    done: bool,
}

#[derive(Deserialize)]
struct Secret {
    key: String,
}

#[derive(Deserialize)]
struct Transformation {
    enabled: Option<bool>,
}

impl Application {
    pub fn rate_limit(&self) -> Option<u32> {
        self.throttle_rate
            .or(self.rate_limit)
            .filter(|limit| *limit > 0)
    }
}

impl Endpoint {
    pub fn rate_limit(&self) -> Option<u32> {
        self.throttle_rate
            .or(self.rate_limit)
            .filter(|limit| *limit > 0)
    }

    /// `None` if it takes every type.
    pub fn filter(&self) -> Option<&[String]> {
        self.event_types.as_deref().or(self.filter_types.as_deref())
    }
}

pub struct Svix {
    base: Url,
    token: SecretString,
    http: reqwest::Client,
}

impl Svix {
    /// `base` may end in `/api/v1`.
    pub fn new(mut base: Url, token: SecretString) -> Result<Self> {
        let prefix = base
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/api/v1");
        base.set_path(&format!("{prefix}/api/v1"));
        Ok(Self {
            http: http_client(&base)?,
            base,
            token,
        })
    }

    pub async fn applications(&self) -> Result<Vec<Application>> {
        self.list(&["app"], &[]).await
    }

    pub async fn event_types(&self) -> Result<Vec<EventType>> {
        let query = [("include_archived", "true"), ("with_content", "true")];
        self.list(&["event-type"], &query).await
    }

    pub async fn endpoints(&self, application: &Application) -> Result<Vec<Endpoint>> {
        self.list(&["app", &application.id, "endpoint"], &[]).await
    }

    pub async fn details(
        &self,
        application: &Application,
        endpoint: &Endpoint,
    ) -> Result<EndpointDetails> {
        let path = |part| ["app", &application.id, "endpoint", &endpoint.id, part];
        let secret: Option<Secret> = self.get(&path("secret"), &[]).await?;
        let headers = self.get(&path("headers"), &[]).await?;
        // The open-source server has no transformations, and no such route.
        let transformation: Option<Transformation> = self.get(&path("transformation"), &[]).await?;
        Ok(EndpointDetails {
            secret: secret.context("Svix has no secret for it")?.key,
            headers: headers.context("Svix has no headers for it")?,
            is_transformed: transformation.is_some_and(|it| it.enabled == Some(true)),
        })
    }

    async fn list<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let mut iterator: Option<String> = None;
        loop {
            let mut query = [query, &[("limit", PAGE_SIZE)]].concat();
            query.extend(iterator.as_deref().map(|after| ("iterator", after)));
            let page = self.get(path, &query).await?;
            let page: Page<T> =
                page.context("Svix responded 404; check that --from is its API's address")?;
            items.extend(page.data);
            if page.done {
                return Ok(items);
            }
            ensure!(
                page.iterator.is_some() && page.iterator != iterator,
                "Svix's list does not advance"
            );
            iterator = page.iterator;
        }
    }

    /// `None` if there is no such route or object.
    async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Option<T>> {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .expect("HTTP URLs have a path")
            .extend(path);
        let mut failures = 0;
        let response = loop {
            let request = self.http.get(url.clone()).query(query);
            let sent = request.bearer_auth(self.token.expose_secret()).send().await;
            failures += 1;
            let asked_wait = match sent {
                Ok(response) if failures <= RETRIES && is_transient(response.status()) => {
                    retry_after(&response)
                }
                Ok(response) => break response,
                Err(error) if failures <= RETRIES / 2 && !error.is_builder() => Duration::ZERO,
                Err(error) => bail!(ApiError::no_response(&url, &error)),
            };
            tokio::time::sleep(backoff(failures, LONGEST_WAIT).max(asked_wait)).await;
        };
        match response.status() {
            StatusCode::NOT_FOUND | StatusCode::NOT_IMPLEMENTED => Ok(None),
            StatusCode::UNAUTHORIZED => bail!("Svix refused the token in SVIX_AUTH_TOKEN"),
            // The parser's own message could quote a secret.
            StatusCode::OK => response
                .json()
                .await
                .ok()
                .context("the response is not what Svix's API sends")
                .map(Some),
            status => bail!("Svix responded {status}"),
        }
    }
}

fn is_transient(status: StatusCode) -> bool {
    matches!(status.as_u16(), 429 | 500 | 502..=504)
}

fn retry_after(response: &reqwest::Response) -> Duration {
    let seconds = response
        .headers()
        .get(RETRY_AFTER)
        .and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_secs(seconds.unwrap_or(0)).min(LONGEST_WAIT)
}
