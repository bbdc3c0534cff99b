use axum::{Json, extract::State, http::StatusCode};
use renderhook_model::{ApiKey, KeyId};
use renderhook_service::{ApiKeyPatch, ApiKeyWithSecret, NewApiKey, Page, PageQuery, Service};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    ApiResult,
    auth::KeyHolder,
    extract::{JsonBody, Path, Query},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create, list))
        .routes(routes!(update, revoke))
}

/// Create an API key
#[utoipa::path(post, path = "/v1/keys", operation_id = "createKey", tag = "Keys",
    security(("api_key" = [])), request_body = NewApiKey,
    responses((status = 201, description = "The key, with its secret.", body = ApiKeyWithSecret),
        (status = 409, description = "The account has ten active keys.")))]
async fn create(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    JsonBody(request): JsonBody<NewApiKey>,
) -> ApiResult<(StatusCode, Json<ApiKeyWithSecret>)> {
    Ok((
        StatusCode::CREATED,
        Json(service.create_key(&account, request).await?),
    ))
}

/// List API keys
#[utoipa::path(get, path = "/v1/keys", operation_id = "listKeys", tag = "Keys",
    security(("api_key" = [])), params(PageQuery),
    responses((status = 200, description = "Newest first, revoked ones too.", body = Page<ApiKey>)))]
async fn list(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Query(page): Query<PageQuery>,
) -> ApiResult<Json<Page<ApiKey>>> {
    Ok(Json(service.keys(&account, &page).await?))
}

/// Rename an API key
#[utoipa::path(patch, path = "/v1/keys/{key_id}", operation_id = "updateKey", tag = "Keys",
    security(("api_key" = [])), params(("key_id" = inline(KeyId), Path)), request_body = ApiKeyPatch,
    responses((status = 200, description = "The key.", body = ApiKey)))]
async fn update(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
    JsonBody(patch): JsonBody<ApiKeyPatch>,
) -> ApiResult<Json<ApiKey>> {
    Ok(Json(service.update_key(&account, &id, patch).await?))
}

/// Revoke an API key
///
/// It stops working at once, and so do the browser sessions that it opened.
#[utoipa::path(delete, path = "/v1/keys/{key_id}", operation_id = "revokeKey", tag = "Keys",
    security(("api_key" = [])), params(("key_id" = inline(KeyId), Path)),
    responses((status = 200, description = "The key, revoked.", body = ApiKey)))]
async fn revoke(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
) -> ApiResult<Json<ApiKey>> {
    Ok(Json(service.revoke_key(&account, &id).await?))
}
