//! The list of destinations, and each one's settings.

use askama::Template;
use axum::routing::{get, post};
use renderhook_api::{
    ApiResult,
    extract::{Idempotency, JsonBody, Path},
};
use renderhook_model::{DisabledReason, EventType, MAX_WEBHOOKS, RENDER_EVENTS};
use renderhook_service::{
    ChartRange, Error, NewWebhook, SettingsView, WebhookHealth, WebhookPatch,
};
use renderhook_signature::standard_secret;

use super::{Routes, Secret};
use crate::{
    chart::Bars,
    done::Done,
    filters,
    frame::{Page, Visit},
    wording,
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/webhooks", get(list).post(create))
        .route("/webhooks/{id}/settings", get(settings).post(update))
        .route("/webhooks/{id}/rotate", post(rotate))
        .route("/webhooks/{id}/disable", post(disable))
        .route("/webhooks/{id}/enable", post(enable))
        .route("/webhooks/{id}/delete", post(delete))
}

#[derive(Template)]
#[template(path = "webhooks/list.html")]
struct List {
    webhooks: Vec<(WebhookHealth, Bars)>,
    choices: Vec<(EventType, bool)>,
}

#[derive(Template)]
#[template(path = "webhooks/settings.html")]
struct Settings {
    health: WebhookHealth,
    view: SettingsView,
    choices: Vec<(EventType, bool)>,
}

/// Every event type, and whether it is chosen.
async fn choices(visit: &Visit, chosen: &[impl AsRef<str>]) -> ApiResult<Vec<(EventType, bool)>> {
    let mark = |kind: EventType| {
        let is_chosen = chosen.iter().any(|name| name.as_ref() == kind.name);
        (kind, is_chosen)
    };
    Ok(visit
        .service
        .event_types()
        .await?
        .into_iter()
        .map(mark)
        .collect())
}

async fn list(visit: Visit) -> ApiResult<Page> {
    let mut webhooks = Vec::new();
    for health in visit.service.webhooks_health(&visit.account).await? {
        let chart = visit
            .service
            .chart(&health.webhook, ChartRange::Day)
            .await?;
        webhooks.push((health, chart.into()));
    }
    let list = List {
        webhooks,
        choices: choices(&visit, &RENDER_EVENTS).await?,
    };
    Ok(visit.page("Webhooks", &list)?.with("deliveries.css").live())
}

async fn settings(visit: Visit, Path(id): Path) -> ApiResult<Page> {
    let health = visit.service.webhook_health(&visit.account, &id).await?;
    let settings = Settings {
        choices: choices(&visit, &health.webhook.events).await?,
        view: visit.service.webhook_settings(&health.webhook).await?,
        health,
    };
    Ok(visit
        .page("Webhook settings", &settings)?
        .with("deliveries.css"))
}

async fn create(
    visit: Visit,
    Idempotency(key): Idempotency,
    JsonBody(request): JsonBody<NewWebhook>,
) -> ApiResult<Done> {
    let created = visit
        .service
        .create_webhook(&visit.account, request, key)
        .await
        .map_err(with_local_url_advice)?
        .value;
    let advice = "Your receiver checks each event with it. Copy it now: it is not shown again.";
    Ok(show_secret(&visit, created.secret.as_deref(), advice)?
        .then_go(format!("/webhooks/{}", created.webhook.id)))
}

async fn update(
    visit: Visit,
    Path(id): Path,
    JsonBody(patch): JsonBody<WebhookPatch>,
) -> ApiResult<Done> {
    let service = &visit.service;
    let webhook = service.webhook(&visit.account, &id).await?;
    let had_headers = !service.webhook_settings(&webhook).await?.headers.is_empty();
    service
        .update_webhook(&visit.account, &id, patch)
        .await
        .map_err(with_local_url_advice)?;
    let has_headers = !service.webhook_settings(&webhook).await?.headers.is_empty();
    Ok(Done::say(match had_headers && !has_headers {
        true => "Saved. The headers were for the old server, and have been removed.",
        false => "Saved.",
    }))
}

async fn rotate(visit: Visit, Path(id): Path, Idempotency(key): Idempotency) -> ApiResult<Done> {
    let rotated = visit
        .service
        .rotate_webhook_secret(&visit.account, &id, key)
        .await?;
    show_secret(
        &visit,
        rotated.value.secret.as_deref(),
        "Copy it now: it is not shown again. The previous one signs for 24 hours more.",
    )
}

async fn disable(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    visit.service.disable_webhook(&visit.account, &id).await?;
    Ok(Done::say("Disabled. Its waiting deliveries are held."))
}

async fn enable(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    visit.service.enable_webhook(&visit.account, &id).await?;
    Ok(Done::say("Enabled. Its held deliveries resume."))
}

async fn delete(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    visit.service.delete_webhook(&visit.account, &id).await?;
    Ok(Done::say("The destination is deleted.").then_go("/webhooks"))
}

fn show_secret(visit: &Visit, secret: Option<&str>, advice: &str) -> ApiResult<Done> {
    let Some(secret) = secret else {
        return Ok(Done::say(
            "Your earlier try succeeded, but its secret can no longer be shown. Rotate it to get a new one.",
        ));
    };
    let standard = standard_secret(secret);
    let values = &[
        ("Signing secret", secret),
        ("The same, for Standard Webhooks libraries", &standard),
    ];
    visit
        .render(&Secret {
            title: "The signing secret",
            advice,
            values,
        })
        .map(Done::show)
}

/// Most refused URLs are a developer's own machine.
fn with_local_url_advice(mut error: Error) -> Error {
    let reason = error.details.first().map(|detail| detail.reason.as_str());
    if matches!(
        reason,
        Some("scheme_not_https" | "port_not_443" | "address_not_public")
    ) {
        error.message += " To get events on your own machine, run “renderhook listen” there. \
                          For a private network, ask the operator to trust it with --allow-egress.";
    }
    error
}
