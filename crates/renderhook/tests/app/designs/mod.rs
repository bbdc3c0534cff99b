//! Templates, brand kits, the gallery and its editor, and MCP.

mod brand_kits;
mod commands;
pub mod files;
mod image_assets;
mod limits;
mod mcp;
mod renders;
mod templates;
mod thirds_clients;

use reqwest::Method;

use crate::harness::*;

async fn save(client: &Client, template: Value) -> String {
    text(&client.post("/v1/templates", template).await.expect(201)["id"])
}

async fn preview(client: &Client, source: &str, data: Value) -> TestResponse {
    client
        .post(
            "/v1/templates/preview",
            json!({"source": source, "data": data}),
        )
        .await
}

async fn create_kit(client: &Client, kit: Value) -> String {
    text(&client.post("/v1/brand-kits", kit).await.expect(201)["id"])
}

async fn upload(client: &Client, kit: &str, media_type: &str, file: Vec<u8>) -> TestResponse {
    let request = client.request(Method::POST, &format!("/v1/brand-kits/{kit}/assets"));
    send(request.header("content-type", media_type).body(file)).await
}

/// One field of each object in an array.
fn each(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}
