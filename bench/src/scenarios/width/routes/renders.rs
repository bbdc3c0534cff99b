//! Jobs and batches.

use anyhow::Result;
use serde_json::json;

use super::Caller;
use crate::api::text;

/// Returns the image that it made.
pub async fn jobs(mut api: Caller<'_>) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let image =
        json!({"html": "<h1>Hello</h1>", "image": {"format": "png", "width": 320, "height": 200}});
    for (path, request) in [
        ("/v1/pdf", json!({"html": "<h1>Hello</h1>"})),
        ("/v1/image", image),
    ] {
        api.each("GET @, GET @?q=nothing", path).await?;
        let job = api.create(path, request).await?;
        file = api.download(&job, "/download/url").await?;
        api.each("GET @/diagnostics, POST @/cancel, DELETE @", &job)
            .await?;
    }
    Ok(file)
}

pub async fn batches(mut api: Caller<'_>) -> Result<()> {
    let source = json!({"source": "<h1>Hello, {{ name }}</h1>"});
    let template = text(&api.1.post("/v1/templates", &source).await?, "/id")?;
    let request = json!({"template_id": template, "format": "pdf", "rows": [{"name": "Ana"}]});
    let batch = api.create("/v1/batches", request).await?;
    let upload = format!("POST /v1/batches/upload?template_id={template}");
    api.upload(&upload, "text/csv", b"name\nAna\n").await?;
    let progress = format!("{batch}/progress");
    while api.with(&format!("GET {progress}"), json!(null)).await?["finished_at"].is_null() {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    api.download(&progress, "/archive_url").await?;
    api.each(
        "GET /v1/batches, GET @, GET @/rows, POST @/retry, POST @/cancel",
        &batch,
    )
    .await
}
