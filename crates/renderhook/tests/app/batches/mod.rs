//! Batches through the API and the command line.

mod command;
mod lifecycle;
mod requests;

use std::process::Command;

use reqwest::Method;

use crate::{
    harness::*,
    renders::{ALLOW_ASSETS, Gate},
};

/// A row with a `css` stops at that stylesheet, or fails if it cannot be loaded.
const SOURCE: &str = "{% if css is defined %}<link rel=stylesheet href='{{ css }}'>{% endif %}\
    Invoice {{ number }} for {{ client.name }}: {{ total }}";
const BROKEN_CSS: &str = "missing.css";

pub async fn save_template(client: &Client) -> String {
    let schema = json!({"required": ["number", "client", "total"], "additionalProperties": false, "properties": {
        "number": {"type": "string"}, "css": {"type": "string"}, "total": {"type": "number", "minimum": 0},
        "client": {"required": ["name"], "properties": {"name": {"type": "string"}}},
    }});
    let template = json!({"name": "Invoice", "source": SOURCE, "schema": schema});
    text(&client.post("/v1/templates", template).await.expect(201)["id"])
}

fn row(number: usize) -> Value {
    json!({"number": format!("{number:05}"), "client": {"name": "Ana"}, "total": 1})
}

fn row_with_css(number: usize, css: &str) -> Value {
    let mut row = row(number);
    row["css"] = css.into();
    row
}

pub async fn request(client: &Client, rows: impl IntoIterator<Item = Value>) -> Value {
    json!({"template_id": save_template(client).await, "format": "pdf", "rows": Value::from_iter(rows)})
}

/// Returns the batch's path.
async fn start(client: &Client, request: Value) -> String {
    let batch = client.post("/v1/batches", request).await.expect(201);
    format!("/v1/batches/{}", text(&batch["id"]))
}

/// Starts a batch of one row, and returns it once it has ended.
pub async fn finished_batch(client: &Client) -> Value {
    ended(
        client,
        &start(client, request(client, [row(0)]).await).await,
    )
    .await
}

pub async fn ended(client: &Client, path: &str) -> Value {
    let has_ended = async || {
        let batch = client.get(path).await.expect(200);
        (!matches!(batch["state"].as_str(), Some("queued" | "running"))).then_some(batch)
    };
    eventually("the batch has ended", has_ended).await
}

async fn credits_used(client: &Client) -> Value {
    client.get("/v1/me").await.expect(200)["credits"]["used"].take()
}

async fn metered(operator: &Client, credits: u32) -> TestAccount {
    TestAccount::create(
        operator,
        json!({"name": "Metered", "monthly_credits": credits}),
    )
    .await
}

/// Unpacks the batch's archive with Python's ZIP reader, which checks each file's CRC. Returns the folder and the manifest.
async fn unpack(client: &Client, batch: &Value) -> (tempfile::TempDir, Value) {
    let archive = client
        .with_key(None)
        .get(&text(&batch["archive_url"]))
        .await;
    assert_eq!(archive.header("content-type"), "application/zip");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, archive.bytes).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let mut python = Command::new("python3");
    python
        .args(["-m", "zipfile", "-e"])
        .args([file.path(), folder.path()]);
    assert!(python.status().unwrap().success());
    let manifest = std::fs::read(folder.path().join("manifest.json")).unwrap();
    (folder, serde_json::from_slice(&manifest).unwrap())
}
