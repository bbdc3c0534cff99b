//! Event types, events and destinations.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Caller, Fixture};
use crate::api::text;

pub async fn as_operator(mut api: Caller<'_>, fixture: &Fixture<'_>) -> Result<()> {
    for name in ["invoice.paid", "invoice.unused"] {
        api.with("POST /v1/event-types", json!({"name": name}))
            .await?;
    }
    let unused = "/v1/event-types/invoice.unused";
    api.with(&format!("PATCH {unused}"), json!({"archived": true}))
        .await?;
    api.each("DELETE @, GET /v1/event-search?reference=nothing", unused)
        .await?;
    let event = json!({"account_id": fixture.owner_id, "type": "invoice.paid", "data": {}, "reference": "INV-17"});
    api.with("POST /v1/events/batch", json!({"events": [&event]}))
        .await?;
    api.with("POST /v1/events", event).await.map(drop)
}

pub async fn as_owner(mut api: Caller<'_>, fixture: &Fixture<'_>) -> Result<()> {
    let found = api
        .with("GET /v1/events?reference=INV-17", Value::Null)
        .await?;
    let event = text(&found, "/data/0/id")?;
    let lines =
        "GET /v1/event-types, GET @, GET @?order=desc, GET @?type=render.failed, GET @?q=nothing";
    api.each(lines, "/v1/events").await?;
    api.each("GET /v1/events/@", &event).await?;
    let lines = "GET /v1/webhooks, GET @, GET @/settings, GET @/deliveries, GET @/attempts, GET @/attempts?outcome=failed";
    api.each(lines, &format!("/v1/webhooks/{}", fixture.stuck))
        .await?;

    // Replaying and recovering many events is the `backlog` scenario's work. Here there are none to find.
    let id = text(
        &api.with("POST /v1/webhooks", json!({"url": fixture.url}))
            .await?,
        "/id",
    )?;
    let webhook = format!("/v1/webhooks/{id}");
    api.with(
        &format!("PATCH {webhook}"),
        json!({"events": ["render.failed"]}),
    )
    .await?;
    api.with(
        &format!("PATCH {webhook}/settings"),
        json!({"rate_limit": 10}),
    )
    .await?;
    api.with(
        &format!("POST {webhook}/recover"),
        json!({"since": "2000-01-01T00:00:00Z"}),
    )
    .await?;
    api.with(
        &format!("POST /v1/events/{event}/resend"),
        json!({"webhook_id": id}),
    )
    .await?;
    api.each(
        &format!("GET {webhook}/events/@/curl, DELETE /v1/events/@"),
        &event,
    )
    .await?;
    let lines = "POST @/test, POST @/rotate, POST @/disable, POST @/enable, POST @/replay, POST @/repair, DELETE @";
    api.each(lines, &webhook).await
}
