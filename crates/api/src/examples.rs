//! A request body for each operation that takes JSON. The reference offers them to run, and a test runs them all.

use serde_json::{Value, json};
use utoipa::openapi::{RefOr, path::Operation};

pub(crate) fn add_to(operation: &mut Operation) {
    if let Some(RefOr::T(body)) = &mut operation.request_body
        && let Some(RefOr::T(content)) = body.content.get_mut("application/json")
        && let Some(example) = operation.operation_id.as_deref().and_then(example_for)
    {
        content.example = Some(example);
    }
}

fn example_for(operation_id: &str) -> Option<Value> {
    let source = "<h1>Invoice {{ number }}</h1><p>{{ total | currency }}</p>";
    let data = json!({"number": "0041", "total": 120});
    let event = json!({"account_id": "cus_123", "type": "invoice.paid", "data": {"invoice": 17}, "reference": "INV-17"});
    Some(match operation_id {
        "createAccount" => json!({"name": "Acme", "external_id": "cus_123"}),
        "updateAccount" => json!({"monthly_credits": 1000}),
        "createAccountKey" | "createKey" | "updateKey" => json!({"name": "Production server"}),
        "createServiceKey" => json!({"name": "Backend", "scopes": ["publish", "accounts"]}),
        "createSignInLink" => json!({"scope": "webhooks", "session_seconds": 3600}),
        "signIn" => json!({"api_key": "YOUR_API_KEY"}),
        "createPdf" => json!({"html": source, "data": data, "pdf": {"format": "A4"}}),
        "createImage" => {
            json!({"html": "<h1>Hello</h1>", "image": {"format": "png", "width": 1200, "height": 630}})
        }
        "createTemplate" => json!({"name": "Invoice", "slug": "invoice", "source": source}),
        "updateTemplate" => json!({"tags": ["billing"]}),
        "createTemplateVersion" => json!({"source": source}),
        "previewTemplate" => json!({"source": source, "data": data}),
        "createBatch" => {
            json!({"template_id": "invoice", "format": "pdf", "filename": "invoice-{{ number }}", "rows": [data]})
        }
        "createBrandKit" => json!({"name": "Acme", "colours": ["#0f766e", "#f59e0b"]}),
        "updateBrandKit" => json!({"tone_guidance": "Warm and brief."}),
        "createEventType" => json!({"name": "invoice.paid", "example": {"invoice": 17}}),
        "updateEventType" => json!({"description": "An invoice was paid."}),
        "publishEvent" => event,
        "publishEvents" => json!({"events": [event]}),
        "resendEvent" => json!({"webhook_id": "WEBHOOK_ID"}),
        "createWebhook" => json!({"url": "https://example.com/webhooks", "events": ["*"]}),
        "updateWebhook" => json!({"events": ["invoice.*", "render.succeeded"]}),
        "updateWebhookSettings" => json!({"description": "Billing", "rate_limit": 10}),
        "testWebhook" => json!({"type": "render.succeeded"}),
        "recoverWebhook" => json!({"since": "2027-01-01T00:00:00Z"}),
        "rotateWebhookSecret" => json!({}),
        _ => return None,
    })
}
