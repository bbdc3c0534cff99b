use axum::{Json, extract::State, http::StatusCode};
use renderhook_model::{EventType, MAX_EVENT_DATA_BYTES};
use renderhook_service::{Caller, EventTypePatch, EventTypeQuery, NewEventType, Service};
use utoipa_axum::routes;

use super::{List, Routes};
use crate::{
    ApiResult,
    auth::{Operator, SignedIn},
    extract::{JsonBody, Path, Query},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(declare, list))
        .routes(routes!(update, delete))
}

/// Declare an event type
///
/// Declaring a name again replaces its description, its example and its schema, if they are given.
#[utoipa::path(post, path = "/v1/event-types", operation_id = "createEventType", tag = "Events",
    security(("operator_key" = []), ("service_key" = ["accounts"])), request_body = NewEventType,
    responses((status = 201, description = "The type.", body = EventType)))]
async fn declare(
    State(service): State<Service>,
    _: Operator,
    JsonBody(request): JsonBody<NewEventType, MAX_EVENT_DATA_BYTES>,
) -> ApiResult<(StatusCode, Json<EventType>)> {
    let declared = service.declare_event_type(request).await?;
    Ok((StatusCode::CREATED, Json(declared)))
}

/// List event types
///
/// The `system` account also has the operational types. A portal session sees the declared types alone.
#[utoipa::path(get, path = "/v1/event-types", operation_id = "listEventTypes", tag = "Events",
    security(("api_key" = []), ("operator_key" = []), ("service_key" = ["accounts"]), ("session" = [])), params(EventTypeQuery),
    responses((status = 200, description = "The built-in and the declared types, by name.", body = List<EventType>)))]
async fn list(
    State(service): State<Service>,
    signed_in: SignedIn,
    Query(query): Query<EventTypeQuery>,
) -> ApiResult<Json<List<EventType>>> {
    let data = match &signed_in.caller {
        Caller::Account(account) | Caller::Acting(account) => {
            service.catalogue(account, signed_in.is_portal).await?
        }
        Caller::Operator | Caller::Service(_) => {
            service.all_event_types(query.include_archived).await?
        }
    };
    Ok(Json(List { data }))
}

/// Change or archive an event type
#[utoipa::path(patch, path = "/v1/event-types/{name}", operation_id = "updateEventType", tag = "Events",
    security(("operator_key" = []), ("service_key" = ["accounts"])),
    params(("name" = String, Path, description = "The type's name.", example = "invoice.paid")), request_body = EventTypePatch,
    responses((status = 200, description = "The type as it is now.", body = EventType)))]
async fn update(
    State(service): State<Service>,
    _: Operator,
    Path(name): Path,
    JsonBody(patch): JsonBody<EventTypePatch, MAX_EVENT_DATA_BYTES>,
) -> ApiResult<Json<EventType>> {
    Ok(Json(service.update_event_type(&name, patch).await?))
}

/// Delete an event type
///
/// It can no longer be published. Its events stay in the log.
#[utoipa::path(delete, path = "/v1/event-types/{name}", operation_id = "deleteEventType", tag = "Events",
    security(("operator_key" = []), ("service_key" = ["accounts"])),
    params(("name" = String, Path, description = "The type's name.", example = "invoice.paid")),
    responses((status = 204, description = "It is gone."), (status = 400, description = "It is built in."),
        (status = 409, description = "A destination names it.")))]
async fn delete(
    State(service): State<Service>,
    _: Operator,
    Path(name): Path,
) -> ApiResult<StatusCode> {
    service.delete_event_type(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}
