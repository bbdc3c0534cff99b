//! Templates, brand kits and uploads.

use anyhow::Result;
use renderhook_template::gallery::INVOICE;
use serde_json::{Value, json};

use super::Caller;

pub async fn templates(mut api: Caller<'_>) -> Result<()> {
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
    let schemas = template.replace(
        "/v1/templates/",
        "/v1/templates/schemas?form=saved&template_id=",
    );
    api.each("GET @", &schemas).await?;
    api.each(
        "GET @, GET @/versions, GET @/versions/1, DELETE @/versions/1, DELETE @, DELETE @/versions",
        &template,
    )
    .await
}

pub async fn files(mut api: Caller<'_>, logo: &[u8]) -> Result<()> {
    let kit = api.create("/v1/brand-kits", json!({"name": "New"})).await?;
    api.with(&format!("PATCH {kit}"), json!({"colours": ["#ee5396"]}))
        .await?;
    let first = api
        .upload(&format!("POST {kit}/assets"), "image/png", logo)
        .await?;
    let second = api
        .upload(&format!("PUT {kit}/assets/{first}"), "image/png", logo)
        .await?;
    api.each("GET @, DELETE @", &format!("{kit}/assets/{second}"))
        .await?;
    api.each("GET /v1/brand-kits, GET @, DELETE @", &kit)
        .await?;

    let image = api
        .upload("POST /v1/image-assets", "image/png", logo)
        .await?;
    let lines = "GET /v1/image-assets, GET /v1/image-assets/@/content, DELETE /v1/image-assets/@";
    api.each(lines, &image).await
}
