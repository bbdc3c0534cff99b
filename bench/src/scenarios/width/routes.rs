//! Every route of the API, as the owner of the store's history. Searches look for what is not there.

use anyhow::{Context, Result, ensure};
use renderhook_template::gallery::INVOICE;
use reqwest::Method;
use serde_json::{Value, json};

use super::{Fixture, Stopwatch, pages};
use crate::api::{self, Api, text};

struct Caller<'a>(&'a mut Stopwatch, &'a Api);

impl Caller<'_> {
    /// `line` is a method and a path. A null body is not sent.
    async fn with(&mut self, line: &str, body: Value) -> Result<Value> {
        let (method, path) = line.split_once(' ').context("no method")?;
        let request = self.1.request(method.parse()?, path);
        let response = self
            .0
            .send(
                "route",
                line,
                if body.is_null() {
                    request
                } else {
                    request.json(&body)
                },
            )
            .await?;
        Ok(serde_json::from_slice(&response).unwrap_or_default())
    }

    async fn create(&mut self, path: &str, body: Value) -> Result<String> {
        Ok(format!(
            "{path}/{}",
            text(&self.with(&format!("POST {path}"), body).await?, "/id")?
        ))
    }

    /// Calls without bodies, separated by commas, in which `@` stands for `path`.
    async fn each(&mut self, lines: &str, path: &str) -> Result<()> {
        for line in lines.split(',') {
            self.with(&line.trim().replace('@', path), Value::Null)
                .await?;
        }
        Ok(())
    }
}

pub async fn call_all(watch: &mut Stopwatch, fixture: &Fixture<'_>) -> Result<()> {
    as_operator(Caller(watch, fixture.operator), fixture).await?;
    events_and_destinations(Caller(watch, fixture.owner), fixture).await?;
    let logo = renders(Caller(watch, fixture.owner)).await?;
    designs(Caller(watch, fixture.owner), logo).await?;

    let cookie = pages::sign_in(watch, fixture.owner).await?;
    let browser = |method, path| {
        fixture
            .owner
            .without_key(method, path)
            .header("cookie", &cookie)
    };
    let me = api::send(browser(Method::GET, "/v1/me"))
        .await?
        .json()
        .await?;
    let sign_out =
        browser(Method::POST, "/v1/sign-out").header("x-csrf-token", text(&me, "/csrf_token")?);
    watch
        .send("route", "POST /v1/sign-out", sign_out)
        .await
        .map(drop)
}

async fn as_operator(mut api: Caller<'_>, fixture: &Fixture<'_>) -> Result<()> {
    api.each(
        "GET /healthz, GET /readyz, GET /metrics, GET /v1/openapi.json, GET /v1/accounts",
        "",
    )
    .await?;
    api.with("POST /v1/event-types", json!({"name": "invoice.paid"}))
        .await?;
    let event = json!({"account_id": fixture.owner_id, "type": "invoice.paid", "data": {}});
    api.with("POST /v1/events/batch", json!({"events": [&event]}))
        .await?;
    api.with("POST /v1/events", event).await?;
    let account = api.create("/v1/accounts", json!({"name": "New"})).await?;
    api.with(&format!("POST {account}/keys"), json!({"name": "Second"}))
        .await?;
    api.with(&format!("PATCH {account}"), json!({"status": "suspended"}))
        .await?;
    api.each("GET @, POST @/sign-in-links, DELETE @", &account)
        .await
}

async fn events_and_destinations(mut api: Caller<'_>, fixture: &Fixture<'_>) -> Result<()> {
    let key = api.create("/v1/keys", json!({"name": "New"})).await?;
    api.each("GET /v1/me, GET /v1/keys, DELETE @", &key).await?;
    let event = text(
        &api.with("GET /v1/events", Value::Null).await?,
        "/data/0/id",
    )?;
    api.each(
        "GET /v1/events/@, GET /v1/events?type=render.failed, GET /v1/event-types",
        &event,
    )
    .await?;
    api.each(
        "GET /v1/webhooks, GET /v1/webhooks/@, GET /v1/webhooks/@/deliveries",
        fixture.stuck,
    )
    .await?;
    // Replaying and recovering many events is the `backlog` scenario's work. Here there are none to find.
    let webhook = api
        .create("/v1/webhooks", json!({"url": fixture.url}))
        .await?;
    api.with(
        &format!("PATCH {webhook}"),
        json!({"events": ["render.failed"]}),
    )
    .await?;
    api.with(
        &format!("POST {webhook}/recover"),
        json!({"since": "2000-01-01T00:00:00Z"}),
    )
    .await?;
    api.each(
        "POST @/test, POST @/rotate, POST @/disable, POST @/enable, POST @/replay, DELETE @",
        &webhook,
    )
    .await
}

/// Returns the image that it made.
async fn renders(mut api: Caller<'_>) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let image =
        json!({"html": "<h1>Hello</h1>", "image": {"format": "png", "width": 320, "height": 200}});
    for (path, request) in [
        ("/v1/pdf", json!({"html": "<h1>Hello</h1>"})),
        ("/v1/image", image),
    ] {
        api.each("GET @, GET @?q=nothing", path).await?;
        let job = api.create(path, request).await?;
        let link = text(
            &api.with(&format!("GET {job}"), Value::Null).await?,
            "/download/url",
        )?;
        file = api
            .0
            .send(
                "route",
                &format!("GET {link}"),
                api.1.without_key(Method::GET, &link),
            )
            .await?;
        api.each("GET @/diagnostics, POST @/cancel, DELETE @", &job)
            .await?;
    }
    Ok(file)
}

async fn designs(mut api: Caller<'_>, logo: Vec<u8>) -> Result<()> {
    let schema: Value = serde_json::from_str(INVOICE.schema)?;
    let data: Value = serde_json::from_str(INVOICE.sample)?;
    let content = json!({"source": INVOICE.source, "schema": schema});
    api.each(
        "GET /v1/gallery, GET /v1/gallery/receipt, GET @, GET @?q=nothing",
        "/v1/templates",
    )
    .await?;
    api.with(
        "POST /v1/templates/preview",
        json!({"source": INVOICE.source, "schema": schema, "data": data}),
    )
    .await?;
    let template = api.create("/v1/templates", content.clone()).await?;
    api.with(&format!("POST {template}/versions"), content)
        .await?;
    api.with(&format!("PATCH {template}"), json!({"name": "Renamed"}))
        .await?;
    api.each(
        "GET @, GET @/versions, GET @/versions/1, DELETE @",
        &template,
    )
    .await?;

    let kit = api.create("/v1/brand-kits", json!({"name": "New"})).await?;
    api.with(&format!("PATCH {kit}"), json!({"colours": ["#ee5396"]}))
        .await?;
    let upload = api
        .1
        .request(Method::POST, &format!("{kit}/assets"))
        .body(logo);
    let asset = serde_json::from_slice(
        &api.0
            .send("route", &format!("POST {kit}/assets"), upload)
            .await?,
    )?;
    api.each(
        "GET @, DELETE @",
        &format!("{kit}/assets/{}", text(&asset, "/id")?),
    )
    .await?;
    api.each("GET /v1/brand-kits, GET @, DELETE @", &kit).await
}

/// Fails if the OpenAPI document has an operation that the tour leaves out.
pub async fn require_all_timed(watch: &Stopwatch, fixture: &Fixture<'_>) -> Result<()> {
    let document: Value = api::send(fixture.owner.request(Method::GET, "/v1/openapi.json"))
        .await?
        .json()
        .await?;
    for (path, methods) in document["paths"].as_object().context("no paths")? {
        for method in methods.as_object().context("no methods")?.keys() {
            let operation = format!("{} {path}", method.to_uppercase());
            let is_it = |call: &str| {
                let wanted: Vec<_> = operation.split('/').collect();
                let made: Vec<_> = call.split('/').collect();
                wanted.len() == made.len()
                    && wanted
                        .iter()
                        .zip(made)
                        .all(|(a, b)| a.starts_with('{') || *a == b)
            };
            ensure!(
                watch.calls().any(|call| is_it(&call.1)),
                "{operation} was not timed"
            );
        }
    }
    Ok(())
}
