//! Webhooks, their deliveries, and events.

mod deliveries;
mod event_batches;
mod event_types;
mod events;
mod settings;

use axum::{Json, extract::State, http::StatusCode};
use renderhook_model::{Webhook, WebhookId};
use renderhook_service::{NewWebhook, Rotation, Service, WebhookPatch, WebhookWithSecret};
use utoipa_axum::routes;

use super::{List, Routes};
use crate::{
    ApiResult,
    auth::KeyHolder,
    extract::{Idempotency, JsonBody, OptionalJsonBody, Path, Replayed},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .merge(deliveries::routes())
        .merge(event_types::routes())
        .merge(event_batches::routes())
        .merge(events::routes())
        .merge(settings::routes())
        .routes(routes!(create, list))
        .routes(routes!(read, update, delete))
        .routes(routes!(rotate))
        .routes(routes!(disable))
        .routes(routes!(enable))
}

/// Register a destination
///
/// Its URL must pass the egress policy, now and on every connection. Keep the secret: it is not shown again.
#[utoipa::path(post, path = "/v1/webhooks", operation_id = "createWebhook",
    tag = "Webhooks", security(("api_key" = [])),
    request_body = NewWebhook,
    params(("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255,
        description = "The same key and request give the same destination again, with its secret for ten minutes.")),
    responses((status = 201, description = "The destination, with its signing secret.", body = WebhookWithSecret),
        (status = 409, description = "The account has ten destinations, or the idempotency key was used with another request.")))]
async fn create(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Idempotency(key): Idempotency,
    JsonBody(request): JsonBody<NewWebhook>,
) -> ApiResult<(StatusCode, Replayed, Json<WebhookWithSecret>)> {
    let created = service.create_webhook(&account, request, key).await?;
    Ok((
        StatusCode::CREATED,
        Replayed(created.is_replay),
        Json(created.value),
    ))
}

/// List destinations
#[utoipa::path(get, path = "/v1/webhooks", operation_id = "listWebhooks",
    tag = "Webhooks", security(("api_key" = [])),
    responses((status = 200, description = "Newest first.", body = List<Webhook>)))]
async fn list(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
) -> ApiResult<Json<List<Webhook>>> {
    Ok(Json(List {
        data: service.webhooks(&account).await?,
    }))
}

/// Read a destination
#[utoipa::path(get, path = "/v1/webhooks/{webhook_id}", operation_id = "getWebhook",
    tag = "Webhooks", security(("api_key" = [])),
    params(("webhook_id" = inline(WebhookId), Path)),
    responses((status = 200, description = "The destination.", body = Webhook)))]
async fn read(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
) -> ApiResult<Json<Webhook>> {
    Ok(Json(service.webhook(&account, &id).await?))
}

/// Change a destination's URL or event types
///
/// Its secret and its waiting deliveries are kept.
#[utoipa::path(patch, path = "/v1/webhooks/{webhook_id}", operation_id = "updateWebhook",
    tag = "Webhooks", security(("api_key" = [])),
    params(("webhook_id" = inline(WebhookId), Path)), request_body = WebhookPatch,
    responses((status = 200, description = "The destination as it is now.", body = Webhook)))]
async fn update(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
    JsonBody(patch): JsonBody<WebhookPatch>,
) -> ApiResult<Json<Webhook>> {
    Ok(Json(service.update_webhook(&account, &id, patch).await?))
}

/// Delete a destination
///
/// What was waiting for it is dropped. Its attempts stay with their events until those expire.
#[utoipa::path(delete, path = "/v1/webhooks/{webhook_id}", operation_id = "deleteWebhook",
    tag = "Webhooks", security(("api_key" = [])),
    params(("webhook_id" = inline(WebhookId), Path)),
    responses((status = 204, description = "It is gone.")))]
async fn delete(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
) -> ApiResult<StatusCode> {
    service.delete_webhook(&account, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Rotate the signing secret
///
/// For 24 hours deliveries carry two signatures: the new secret's, then the previous one's.
#[utoipa::path(post, path = "/v1/webhooks/{webhook_id}/rotate", operation_id = "rotateWebhookSecret", request_body = Option<Rotation>,
    tag = "Webhooks", security(("api_key" = [])),
    params(("webhook_id" = inline(WebhookId), Path),
        ("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255,
        description = "The same key rotates only once, and gives the same secret again for ten minutes.")),
    responses((status = 200, description = "The destination, with its new secret.", body = WebhookWithSecret)))]
async fn rotate(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
    Idempotency(key): Idempotency,
    OptionalJsonBody(rotation): OptionalJsonBody<Rotation>,
) -> ApiResult<(Replayed, Json<WebhookWithSecret>)> {
    let rotated = service
        .rotate_webhook_secret(&account, &id, rotation, key)
        .await?;
    Ok((Replayed(rotated.is_replay), Json(rotated.value)))
}

/// Disable a destination
///
/// Its waiting deliveries are held. New events are not queued for it, but stay in the event log.
#[utoipa::path(post, path = "/v1/webhooks/{webhook_id}/disable", operation_id = "disableWebhook",
    tag = "Webhooks", security(("api_key" = [])),
    params(("webhook_id" = inline(WebhookId), Path)),
    responses((status = 200, description = "The destination, disabled.", body = Webhook)))]
async fn disable(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
) -> ApiResult<Json<Webhook>> {
    Ok(Json(service.disable_webhook(&account, &id).await?))
}

/// Enable a destination
///
/// Its held deliveries resume, and its failure count goes back to zero.
#[utoipa::path(post, path = "/v1/webhooks/{webhook_id}/enable", operation_id = "enableWebhook",
    tag = "Webhooks", security(("api_key" = [])),
    params(("webhook_id" = inline(WebhookId), Path)),
    responses((status = 200, description = "The destination, enabled.", body = Webhook)))]
async fn enable(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
) -> ApiResult<Json<Webhook>> {
    Ok(Json(service.enable_webhook(&account, &id).await?))
}
