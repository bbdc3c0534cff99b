//! An ordinary HTTP client, for everything that is not a flood.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Api {
    client: Client,
    pub address: SocketAddr,
    pub key: String,
}

/// A Renderhook account, and the API under its key.
pub struct Account {
    pub id: String,
    pub api: Api,
}

impl Api {
    pub fn new(address: SocketAddr, key: &str) -> Result<Self> {
        let client = Client::builder()
            .no_proxy()
            .timeout(Duration::from_secs(120))
            .build()?;
        Ok(Self {
            client,
            address,
            key: key.to_owned(),
        })
    }

    pub fn without_key(&self, method: Method, path: &str) -> RequestBuilder {
        self.client
            .request(method, format!("http://{}{path}", self.address))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.without_key(method, path).bearer_auth(&self.key)
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        Ok(send(self.request(Method::POST, path).json(body))
            .await?
            .json()
            .await?)
    }

    /// Takes the operator's key.
    pub async fn create_account(&self) -> Result<Account> {
        let account = self
            .post("/v1/accounts", &json!({"name": "Benchmark"}))
            .await?;
        Ok(Account {
            id: text(&account, "/id")?,
            api: Self {
                key: text(&account, "/api_key")?,
                ..self.clone()
            },
        })
    }
}

/// Any response but a success is an error.
pub async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await?;
    if !response.status().is_success() {
        let path = response.url().path().to_owned();
        let status = response.status();
        bail!("{path} returned {status}: {:.500}", response.text().await?);
    }
    Ok(response)
}

pub fn text(value: &Value, pointer: &str) -> Result<String> {
    let text = value.pointer(pointer).and_then(Value::as_str);
    text.map(str::to_owned)
        .with_context(|| format!("no {pointer} in {value}"))
}
