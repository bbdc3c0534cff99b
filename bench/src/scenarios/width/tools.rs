//! Every MCP tool.

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use renderhook_template::gallery::INVOICE;
use reqwest::Method;
use serde_json::{Value, json};

use super::{Fixture, Stopwatch};
use crate::api::{self, Api, text};
use crate::scenarios::render::render;

async fn ask(watch: &mut Stopwatch, api: &Api, method: &str, params: Value) -> Result<Value> {
    let name = params["name"].as_str().unwrap_or(method).to_owned();
    let request = api
        .request(Method::POST, "/mcp")
        .header("accept", "application/json, text/event-stream");
    let request =
        request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
    let mut response: Value = serde_json::from_slice(&watch.send("tool", &name, request).await?)?;
    ensure!(
        response["result"].is_object() && response["result"]["isError"] != true,
        "{name}: {response}"
    );
    Ok(response["result"].take())
}

pub async fn call_all(watch: &mut Stopwatch, fixture: &Fixture<'_>) -> Result<()> {
    let api = fixture.owner;
    let data = serde_json::from_str::<Value>(INVOICE.sample)?;
    let image =
        json!({"html": "<h1>Hello</h1>", "image": {"format": "png", "width": 320, "height": 200}});
    let logo = BASE64_STANDARD.encode(render(api, "/v1/image", image.to_string()).await?);
    let webhook = text(
        &api.post("/v1/webhooks", &json!({"url": fixture.url}))
            .await?,
        "/id",
    )?;
    let events: Value = api::send(api.request(Method::GET, "/v1/events"))
        .await?
        .json()
        .await?;

    let mut call = async |name: &str, arguments: Value| {
        let result = ask(
            watch,
            api,
            "tools/call",
            json!({"name": name, "arguments": arguments}),
        )
        .await?;
        anyhow::Ok(result["structuredContent"]["id"].clone())
    };
    call("test_webhook", json!({"webhook_id": webhook})).await?;
    let event = &events["data"][0]["id"];
    for (name, arguments) in [
        ("get_webhook_settings", json!({"webhook_id": webhook})),
        (
            "update_webhook_settings",
            json!({"webhook_id": webhook, "rate_limit": 10}),
        ),
        (
            "resend_event",
            json!({"event_id": event, "webhook_id": webhook}),
        ),
        ("repair_webhook", json!({"webhook_id": webhook})),
        ("list_events", json!({"reference": "nothing"})),
    ] {
        call(name, arguments).await?;
    }
    api::send(api.request(Method::DELETE, &format!("/v1/webhooks/{webhook}"))).await?;
    let kit = call("create_brand_kit", json!({"name": "New"})).await?;
    let invoice = call("use_gallery_design", json!({"slug": INVOICE.slug})).await?;
    let template = call("save_template", json!({"source": INVOICE.source})).await?;
    let job = call(
        "render",
        json!({"output": "pdf", "request": {"template_id": invoice, "data": data, "brand_kit_id": kit}}),
    )
    .await?;
    let batch = call(
        "create_batch",
        json!({"template_id": invoice, "format": "pdf", "rows": [data]}),
    )
    .await?;
    for (name, arguments) in [
        ("retry_batch", json!({"batch_id": batch})),
        ("cancel_batch", json!({"batch_id": batch})),
        (
            "set_brand_asset",
            json!({"brand_kit_id": kit, "base64": logo}),
        ),
        (
            "update_brand_kit",
            json!({"brand_kit_id": kit, "colours": ["#ee5396"]}),
        ),
        ("list_brand_kits", json!({})),
        ("list_gallery_templates", json!({})),
        ("get_gallery_template", json!({"slug": INVOICE.slug})),
        (
            "save_template_version",
            json!({"template_id": template, "source": INVOICE.source}),
        ),
        ("list_templates", json!({})),
        ("get_template_version", json!({"template_id": template})),
        (
            "preview_template",
            json!({"source": INVOICE.source, "data": data}),
        ),
        ("upload_image", json!({"base64": logo})),
        ("get_status", json!({"id": job})),
        ("get_render_diagnostics", json!({"job_id": job})),
        ("list_webhooks", json!({})),
        (
            "list_webhook_deliveries",
            json!({"webhook_id": fixture.stuck}),
        ),
        ("get_event", json!({"event_id": event})),
    ] {
        call(name, arguments).await?;
    }
    for tool in ask(watch, api, "tools/list", json!({})).await?["tools"]
        .as_array()
        .context("no tools")?
    {
        ensure!(
            watch.calls().any(|call| tool["name"] == call.1),
            "{} was not timed",
            tool["name"]
        );
    }
    Ok(())
}
