//! Accounts, keys, sessions and assistants.

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded::Serializer};

use super::Caller;
use crate::api::{self, Api, text};
use crate::scenarios::width::pages;

pub async fn as_operator(mut api: Caller<'_>) -> Result<()> {
    api.each(
        "GET /healthz, GET /readyz, GET /metrics, GET /v1/openapi.json, GET /v1/accounts, GET /v1/audit-log",
        "",
    )
    .await?;
    let key = api
        .create(
            "/v1/service-keys",
            json!({"name": "New", "scopes": ["read"]}),
        )
        .await?;
    api.each("GET /v1/service-keys, DELETE @", &key).await?;
    let account = api.create("/v1/accounts", json!({"name": "New"})).await?;
    api.with(&format!("POST {account}/keys"), json!({"name": "Second"}))
        .await?;
    api.each(
        "GET @, POST @/sign-in-links, GET @/sessions, DELETE @/sessions",
        &account,
    )
    .await?;
    api.with(&format!("PATCH {account}"), json!({"status": "suspended"}))
        .await?;
    api.each("DELETE @", &account).await
}

pub async fn as_owner(mut api: Caller<'_>) -> Result<()> {
    let key = api.create("/v1/keys", json!({"name": "New"})).await?;
    api.with(&format!("PATCH {key}"), json!({"name": "Renamed"}))
        .await?;
    api.each("GET /v1/me, GET /v1/keys, DELETE @", &key).await?;

    let owner = api.1;
    let cookie = pages::sign_in(api.0, owner).await?;
    let browser = |method, path: &str| owner.without_key(method, path).header("cookie", &cookie);
    let me = api::send(browser(Method::GET, "/v1/me"))
        .await?
        .json()
        .await?;
    let csrf_token = text(&me, "/csrf_token")?;
    let submit = |path| browser(Method::POST, path).header("x-csrf-token", &csrf_token);
    connect_assistant(owner, submit("/oauth/authorize/allow")).await?;
    let assistant = text(
        &api.with("GET /v1/assistants", Value::Null).await?,
        "/data/0/id",
    )?;
    api.each("DELETE /v1/assistants/@", &assistant).await?;
    api.0
        .send("route", "POST /v1/sign-out", submit("/v1/sign-out"))
        .await
        .map(drop)
}

/// `consent` is the signed-in browser's request that allows it.
async fn connect_assistant(server: &Api, consent: RequestBuilder) -> Result<()> {
    const REDIRECT: &str = "http://127.0.0.1/callback";
    let metadata = json!({"client_name": "Benchmark", "redirect_uris": [REDIRECT]});
    let client = text(
        &server.post("/oauth/register", &metadata).await?,
        "/client_id",
    )?;
    let verifier = "v".repeat(43);
    let consent = consent.query(&[
        ("response_type", "code"),
        ("client_id", &client),
        ("redirect_uri", REDIRECT),
        (
            "code_challenge",
            &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier)),
        ),
        ("code_challenge_method", "S256"),
    ]);
    let location = Url::parse(&text(
        &api::send(consent).await?.json().await?,
        "/location",
    )?)?;
    let (_, code) = location
        .query_pairs()
        .find(|(name, _)| name == "code")
        .context("no code")?;
    let fields = [
        ("grant_type", "authorization_code"),
        ("client_id", &client),
        ("redirect_uri", REDIRECT),
        ("code", &code),
        ("code_verifier", &verifier),
    ];
    let form = Serializer::new(String::new()).extend_pairs(fields).finish();
    api::send(server.without_key(Method::POST, "/oauth/token").body(form))
        .await
        .map(drop)
}
