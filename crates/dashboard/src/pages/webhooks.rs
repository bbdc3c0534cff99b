//! The list of destinations, and each one's settings.

use askama::Template;
use axum::routing::{get, post};
use renderhook_api::{
    ApiResult,
    extract::{Idempotency, JsonBody, Path},
};
use renderhook_model::{ALL_EVENTS, DisabledReason, EventType, MAX_WEBHOOKS};
use renderhook_service::{
    ChartRange, Edit, Error, NewWebhook, Rotation, SettingsView, WebhookHealth, WebhookPatch,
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
    is_portal: bool,
    choices: Vec<(EventType, bool)>,
}

#[derive(Template)]
#[template(path = "webhooks/settings.html")]
struct Settings {
    health: WebhookHealth,
    view: SettingsView,
    choices: Vec<(EventType, bool)>,
}

/// What can be chosen, and whether it is. What is chosen is always there, so that saving the form never drops it.
async fn choices(visit: &Visit, chosen: &[String]) -> ApiResult<Vec<(EventType, bool)>> {
    let entry = |name: &str| EventType {
        name: name.into(),
        ..EventType::default()
    };
    let mut types = vec![entry(ALL_EVENTS)];
    types.extend(
        visit
            .service
            .catalogue(&visit.account, visit.is_portal())
            .await?,
    );
    for name in chosen {
        if types.iter().all(|kind| kind.name != *name) {
            types.insert(1, entry(name));
        }
    }
    let mark = |kind: EventType| {
        let is_chosen = chosen.contains(&kind.name);
        (kind, is_chosen)
    };
    Ok(types.into_iter().map(mark).collect())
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
        is_portal: visit.is_portal(),
        choices: choices(&visit, &[ALL_EVENTS.into()]).await?,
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
        .map_err(|error| with_local_url_advice(&visit, error))?
        .value;
    let advice = "Your receiver checks each event with it. Copy it now: it is not shown again.";
    Ok(show_secret(&visit, created.secret.as_deref(), advice)?
        .then_go(format!("/webhooks/{}", created.webhook.id)))
}

async fn update(
    visit: Visit,
    Path(id): Path,
    JsonBody(Edit { changes, base }): JsonBody<Edit<WebhookPatch>>,
) -> ApiResult<Done> {
    let patch = WebhookPatch { base, ..changes };
    let service = &visit.service;
    let webhook = service.webhook(&visit.account, &id).await?;
    let had_headers = !service.webhook_settings(&webhook).await?.headers.is_empty();
    service
        .update_webhook(&visit.account, &id, patch)
        .await
        .map_err(|error| with_local_url_advice(&visit, error))?;
    let has_headers = !service.webhook_settings(&webhook).await?.headers.is_empty();
    Ok(Done::say(match had_headers && !has_headers {
        true => "Saved. The headers were for the old server, and have been removed.",
        false => "Saved.",
    }))
}

async fn rotate(visit: Visit, Path(id): Path, Idempotency(key): Idempotency) -> ApiResult<Done> {
    let rotated = visit
        .service
        .rotate_webhook_secret(&visit.account, &id, Rotation::default(), key)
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
fn with_local_url_advice(visit: &Visit, mut error: Error) -> Error {
    let reason = error.details.first().map(|detail| detail.reason.as_str());
    if !visit.is_portal()
        && matches!(
            reason,
            Some("scheme_not_https" | "port_not_443" | "address_not_public")
        )
    {
        error.message += " To get events on your own machine, run “renderhook listen” there. \
                          For a private network, ask the operator to trust it with --allow-egress.";
    }
    error
}
