use axum::{Json, extract::State, http::StatusCode};
use renderhook_model::{ServiceKey, ServiceKeyId};
use renderhook_service::{NewServiceKey, Page, PageQuery, Service, ServiceKeyWithSecret};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    ApiResult,
    auth::Operator,
    extract::{JsonBody, Path, Query},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create, list))
        .routes(routes!(revoke))
}

/// Create a service key
///
/// It lets your backend do what its scopes allow, for every account.
#[utoipa::path(post, path = "/v1/service-keys", operation_id = "createServiceKey", tag = "Service keys",
    security(("operator_key" = [])), request_body = NewServiceKey,
    responses((status = 201, description = "The key, with its secret.", body = ServiceKeyWithSecret)))]
async fn create(
    State(service): State<Service>,
    _: Operator,
    JsonBody(request): JsonBody<NewServiceKey>,
) -> ApiResult<(StatusCode, Json<ServiceKeyWithSecret>)> {
    let key = service.create_service_key(request).await?;
    Ok((StatusCode::CREATED, Json(key)))
}

/// List service keys
#[utoipa::path(get, path = "/v1/service-keys", operation_id = "listServiceKeys", tag = "Service keys",
    security(("operator_key" = [])), params(PageQuery),
    responses((status = 200, description = "Newest first, revoked ones too.", body = Page<ServiceKey>)))]
async fn list(
    State(service): State<Service>,
    _: Operator,
    Query(page): Query<PageQuery>,
) -> ApiResult<Json<Page<ServiceKey>>> {
    Ok(Json(service.service_keys(&page).await?))
}

/// Revoke a service key
///
/// Once this responds, every node refuses the key, the sign-in links that it made, and their sessions.
#[utoipa::path(delete, path = "/v1/service-keys/{service_key_id}", operation_id = "revokeServiceKey", tag = "Service keys",
    security(("operator_key" = [])), params(("service_key_id" = inline(ServiceKeyId), Path)),
    responses((status = 200, description = "The key, revoked.", body = ServiceKey)))]
async fn revoke(
    State(service): State<Service>,
    _: Operator,
    Path(id): Path,
) -> ApiResult<Json<ServiceKey>> {
    Ok(Json(service.revoke_service_key(&id).await?))
}
