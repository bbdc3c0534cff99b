use axum::{Json, extract::State};
use renderhook_model::WebhookId;
use renderhook_service::{Service, SettingsPatch, SettingsView};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    ApiResult,
    auth::KeyHolder,
    extract::{JsonBody, Path},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(read, update))
}

/// Read a destination's settings
#[utoipa::path(get, path = "/v1/webhooks/{webhook_id}/settings", operation_id = "getWebhookSettings",
    tag = "Webhooks", security(("api_key" = [])),
    params(("webhook_id" = inline(WebhookId), Path)),
    responses((status = 200, description = "The settings. Header values are never shown.", body = SettingsView)))]
async fn read(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
) -> ApiResult<Json<SettingsView>> {
    let webhook = service.webhook(&account, &id).await?;
    Ok(Json(service.webhook_settings(&webhook).await?))
}

/// Change a destination's settings
///
/// They apply from the next attempt on, to what is already waiting too.
#[utoipa::path(patch, path = "/v1/webhooks/{webhook_id}/settings", operation_id = "updateWebhookSettings",
    tag = "Webhooks", security(("api_key" = [])),
    params(("webhook_id" = inline(WebhookId), Path)), request_body = SettingsPatch,
    responses((status = 200, description = "The settings as they are now.", body = SettingsView)))]
async fn update(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
    JsonBody(patch): JsonBody<SettingsPatch>,
) -> ApiResult<Json<SettingsView>> {
    let updated = service.update_webhook_settings(&account, &id, patch);
    Ok(Json(updated.await?))
}
