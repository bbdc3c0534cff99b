//! The list of destinations, and each one's settings.

use askama::Template;
use axum::routing::{get, post};
use renderhook_api::{
    ApiResult,
    extract::{JsonBody, Path},
};
use renderhook_model::{DisabledReason, EventType, MAX_WEBHOOKS, RENDER_EVENTS};
use renderhook_service::{ChartRange, Error, NewWebhook, WebhookHealth, WebhookPatch};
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
        health,
    };
    Ok(visit
        .page("Webhook settings", &settings)?
        .with("deliveries.css"))
}

async fn create(visit: Visit, JsonBody(request): JsonBody<NewWebhook>) -> ApiResult<Done> {
    let created = visit
        .service
        .create_webhook(&visit.account, request)
        .await
        .map_err(with_local_url_advice)?;
    let advice = "Your receiver checks each event with it. Copy it now: it is not shown again.";
    Ok(show_secret(&visit, &created.secret, advice)?
        .then_go(format!("/webhooks/{}", created.webhook.id)))
}

async fn update(
    visit: Visit,
    Path(id): Path,
    JsonBody(patch): JsonBody<WebhookPatch>,
) -> ApiResult<Done> {
    visit
        .service
        .update_webhook(&visit.account, &id, patch)
        .await
        .map_err(with_local_url_advice)?;
    Ok(Done::say("Saved."))
}

async fn rotate(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    let rotated = visit
        .service
        .rotate_webhook_secret(&visit.account, &id)
        .await?;
    show_secret(
        &visit,
        &rotated.secret,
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

fn show_secret(visit: &Visit, secret: &str, advice: &str) -> ApiResult<Done> {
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
