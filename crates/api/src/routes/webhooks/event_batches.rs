use axum::{
    Extension, Json,
    extract::{Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use renderhook_model::EventHead;
use renderhook_service::{
    Error, EventBatch, MAX_EVENT_BATCH_BYTES, Result, Service,
    input::{Created, parse_json_of_any_depth},
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    ApiResult, auth::Publisher, envelope::RequestId, error::ErrorBody, extract::read_json,
    status_and_code,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(publish_batch))
}

#[derive(Serialize, ToSchema)]
struct EventBatchResults<'a> {
    /// One for each event, in the order sent.
    results: Vec<EventBatchResult<'a>>,
}

#[derive(Serialize, ToSchema)]
struct EventBatchResult<'a> {
    /// What `POST /v1/events` would have returned. With 202 there is an `event`, and otherwise an `error`.
    #[schema(example = 202)]
    status: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    event: Option<&'a EventHead>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(inline, nullable = false)]
    error: Option<ErrorBody<'a>>,
}

impl<'a> EventBatchResult<'a> {
    fn new(outcome: &'a Result<Created<EventHead>>, request_id: &'a str) -> Self {
        match outcome {
            Ok(created) => Self {
                status: StatusCode::ACCEPTED.as_u16(),
                event: Some(&created.value),
                error: None,
            },
            Err(error) => Self {
                status: status_and_code(error.kind).0.as_u16(),
                event: None,
                error: Some(ErrorBody::new(error, request_id)),
            },
        }
    }
}

/// Publish many events
///
/// Up to 1,000 events, for any accounts. Each succeeds or fails alone, so check every result. Those that succeed are on
/// disk before the response is sent.
#[utoipa::path(post, path = "/v1/events/batch", operation_id = "publishEvents", tag = "Events",
    security(("publish_key" = []), ("operator_key" = []), ("service_key" = ["publish"])), request_body = EventBatch,
    responses((status = 200, description = "What became of each event.", body = EventBatchResults)))]
async fn publish_batch(
    State(service): State<Service>,
    _: Publisher,
    Extension(RequestId(request_id)): Extension<RequestId>,
    request: Request,
) -> ApiResult<Response> {
    // A caller who relied on it would get every event twice from a retry.
    if request.headers().contains_key("idempotency-key") {
        let message = "Give each event its own idempotency_key, in place of the header.";
        return Err(Error::invalid_value("Idempotency-Key", message).into());
    }
    let batch = parse_json_of_any_depth(&read_json(request, MAX_EVENT_BATCH_BYTES).await?)?;
    let outcomes = service.publish_batch(batch).await?;
    let request_id = request_id.to_string();
    if let Some(cause) = outcomes
        .iter()
        .find_map(|outcome| outcome.as_ref().err()?.cause.as_deref())
    {
        tracing::warn!(request_id, cause, "events of a batch were not stored");
    }
    let results = outcomes
        .iter()
        .map(|outcome| EventBatchResult::new(outcome, &request_id));
    Ok(Json(EventBatchResults {
        results: results.collect(),
    })
    .into_response())
}
