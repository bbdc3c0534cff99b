use axum::{Json, extract::State, http::StatusCode};
use renderhook_model::{Grant, GrantId};
use renderhook_service::Service;
use utoipa_axum::routes;

use crate::{
    ApiResult,
    auth::KeyHolder,
    extract::Path,
    routes::{List, Routes},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list)).routes(routes!(revoke))
}

/// List connected assistants
///
/// Each was connected to `/mcp` by signing in and approving it.
#[utoipa::path(get, path = "/v1/assistants", operation_id = "listAssistants", tag = "Keys",
    security(("api_key" = [])),
    responses((status = 200, description = "Newest first, 100 at most.", body = List<Grant>)))]
async fn list(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
) -> ApiResult<Json<List<Grant>>> {
    let data = service.assistants(&account).await?;
    Ok(Json(List { data }))
}

/// Disconnect an assistant
///
/// Its tokens stop working at once.
#[utoipa::path(delete, path = "/v1/assistants/{grant_id}", operation_id = "revokeAssistant", tag = "Keys",
    security(("api_key" = [])), params(("grant_id" = inline(GrantId), Path)),
    responses((status = 204, description = "It is disconnected.")))]
async fn revoke(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
) -> ApiResult<StatusCode> {
    service.revoke_assistant(&account, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
