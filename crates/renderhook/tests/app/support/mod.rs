//! Finding an event, seeing what became of it, and sending it again; and a destination's settings.

mod commands;
mod history;
mod idempotency;
mod repair;
mod search;
mod settings;

use reqwest::Method;

use crate::harness::*;

/// The retry schedule and the pauses that a server has by default.
const DEFAULT_PACE: [&str; 2] = ["--retry-schedule=", "--probe-pause="];

/// `data` is JSON text, and is sent as it is written.
async fn publish_raw(app: &TestApp, data: &str, reference: Option<&str>) -> String {
    let body = format!(
        r#"{{"account_id": "{}", "type": "render.succeeded", "data": {data}, "reference": {}}}"#,
        app.id,
        json!(reference)
    );
    let request = app.operator.request(Method::POST, "/v1/events");
    let request = request.header("content-type", "application/json");
    let response = send(request.body(body)).await;
    text(&response.expect(202)["id"])
}

async fn post_with_key(client: &Client, path: &str, key: &str, body: Value) -> TestResponse {
    let request = client.request(Method::POST, path).json(&body);
    send(request.header("idempotency-key", key)).await
}

async fn set(app: &TestApp, webhook: &TestWebhook, settings: Value) -> Value {
    let route = webhook.route("settings");
    app.patch(&route, settings).await.expect(200)
}

async fn resend(app: &TestApp, event: &str, webhook: &TestWebhook) -> TestResponse {
    let route = format!("/v1/events/{event}/resend");
    app.post(&route, json!({"webhook_id": webhook.id})).await
}

async fn attempts(app: &TestApp, webhook: &TestWebhook, query: &str) -> Value {
    let route = webhook.route(&format!("attempts?{query}"));
    app.get(&route).await.expect(200)
}
