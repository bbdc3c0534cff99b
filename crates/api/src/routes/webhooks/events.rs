use axum::{
    Json,
    extract::State,
    http::{HeaderMap, Method, StatusCode},
};
use renderhook_model::{EventHead, EventId, MAX_EVENT_DATA_BYTES};
use renderhook_service::{
    EventPage, EventQuery, EventToPublish, EventWithDeliveries, FoundEvent, Page, QueuedResend,
    ReferenceQuery, Resend, Service,
};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    ApiResult,
    auth::{KeyHolder, Operator, Publisher, authenticate_key},
    extract::{Idempotency, JsonBody, Path, Query, Replayed, SMALL_BODY},
};

const MAX_PUBLISH_BODY: usize = MAX_EVENT_DATA_BYTES + SMALL_BODY;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(publish, list))
        .routes(routes!(read, erase))
        .routes(routes!(resend))
        .routes(routes!(search))
}

/// Publish an event
///
/// It goes to each enabled destination of the account that takes its type. It is on disk before the response is sent.
#[utoipa::path(post, path = "/v1/events", operation_id = "publishEvent", tag = "Events",
    security(("publish_key" = []), ("operator_key" = []), ("service_key" = ["publish"])), request_body = EventToPublish,
    params(("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255,
        description = "The same key and request give the same event again.")),
    responses((status = 202, description = "The event is stored.", body = EventHead),
        (status = 404, description = "There is no such account."),
        (status = 409, description = "The idempotency key was used with another request.")))]
async fn publish(
    State(service): State<Service>,
    _: Publisher,
    Idempotency(key): Idempotency,
    JsonBody(event): JsonBody<EventToPublish, MAX_PUBLISH_BODY>,
) -> ApiResult<(StatusCode, Replayed, Json<EventHead>)> {
    let created = service.publish(event, key).await?;
    Ok((
        StatusCode::ACCEPTED,
        Replayed(created.is_replay),
        Json(created.value),
    ))
}

/// Follow or search the event log
///
/// Following `next_cursor` never skips an event. Find one by its `reference`, or by any text in its data with `q`.
#[utoipa::path(get, path = "/v1/events", operation_id = "listEvents", tag = "Events",
    security(("api_key" = [])), params(EventQuery),
    responses((status = 200, description = "Event bodies, oldest first unless `order` is `desc`.", body = EventPage)))]
async fn list(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Query(query): Query<EventQuery>,
    headers: HeaderMap,
) -> ApiResult<Json<EventPage>> {
    Ok(Json(
        service
            .events(&account, query, || {
                authenticate_key(&service, &Method::GET, &headers)
            })
            .await?,
    ))
}

/// Read an event and its fate at each destination
#[utoipa::path(get, path = "/v1/events/{event_id}", operation_id = "getEvent", tag = "Events",
    security(("api_key" = [])), params(("event_id" = inline(EventId), Path)),
    responses((status = 200, description = "The event.", body = EventWithDeliveries)))]
async fn read(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
) -> ApiResult<Json<EventWithDeliveries>> {
    Ok(Json(service.event(&account, &id).await?))
}

/// Erase an event
///
/// Its data, its waiting deliveries and its stored responses are removed. Its attempts stay, without an event id.
#[utoipa::path(delete, path = "/v1/events/{event_id}", operation_id = "deleteEvent", tag = "Events",
    security(("api_key" = [])), params(("event_id" = inline(EventId), Path)),
    responses((status = 204, description = "It is gone.")))]
async fn erase(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
) -> ApiResult<StatusCode> {
    service.erase_event(&account, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send an event again
///
/// It goes to that destination now, with the same id and bytes, whether it was delivered, is waiting, has failed or was
/// never queued. If that attempt fails, seven retries follow.
#[utoipa::path(post, path = "/v1/events/{event_id}/resend", operation_id = "resendEvent", tag = "Events",
    security(("api_key" = [])), params(("event_id" = inline(EventId), Path)), request_body = Resend,
    responses((status = 202, description = "It is queued ahead of everything else.", body = QueuedResend),
        (status = 409, description = "The destination is disabled.")))]
async fn resend(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
    JsonBody(request): JsonBody<Resend>,
) -> ApiResult<(StatusCode, Json<QueuedResend>)> {
    let queued = service.resend_event(&account, &id, request).await?;
    Ok((StatusCode::ACCEPTED, Json(queued)))
}

/// Find events by reference, over all accounts
#[utoipa::path(get, path = "/v1/event-search", operation_id = "searchEvents", tag = "Events",
    security(("operator_key" = []), ("service_key" = ["read"])), params(ReferenceQuery),
    responses((status = 200, description = "Newest first, each with its account.", body = Page<FoundEvent>)))]
async fn search(
    State(service): State<Service>,
    _: Operator,
    Query(query): Query<ReferenceQuery>,
) -> ApiResult<Json<Page<FoundEvent>>> {
    Ok(Json(service.events_with_reference(query).await?))
}
