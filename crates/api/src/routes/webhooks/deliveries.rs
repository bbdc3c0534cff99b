use axum::{Json, extract::State, http::StatusCode};
use renderhook_model::{Attempt, AttemptId, EventId, Time, WebhookId};
use renderhook_service::{AttemptQuery, Page, Recovery, Repair, Service, TestOutcome, TestRequest};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{List, Routes};
use crate::{
    ApiResult,
    auth::{KeyHolder, SignedIn},
    extract::{JsonBody, OptionalJsonBody, Path, Query},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(test))
        .routes(routes!(log))
        .routes(routes!(attempts))
        .routes(routes!(curl))
        .routes(routes!(repair))
        .routes(routes!(replay))
        .routes(routes!(recover))
}

#[derive(Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct WebhookTest {
    #[schema(required, minimum = 200, maximum = 599)]
    status_code: Option<i64>,
    delivered: bool,
}

/// An attempt, in the closed shape that the protocol gives it. `GET /v1/webhooks/{id}/attempts` has more detail.
#[derive(Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct WebhookDelivery {
    id: AttemptId,
    /// The event's type.
    event: String,
    created_at: Time,
    #[schema(required, minimum = 200, maximum = 599)]
    status_code: Option<i64>,
    is_test: bool,
    #[schema(minimum = 0, maximum = 7)]
    retry_count: i64,
}

impl From<Attempt> for WebhookDelivery {
    fn from(
        Attempt {
            id,
            kind,
            created_at,
            status_code,
            is_test,
            retry_count,
            ..
        }: Attempt,
    ) -> Self {
        Self {
            id,
            event: kind,
            created_at,
            status_code,
            is_test,
            retry_count,
        }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct WebhookReplay {
    replayed: u64,
}

#[derive(Serialize, ToSchema)]
struct WebhookRecovery {
    recovered: u64,
}

/// Send a test event
///
/// One signed example of an event type, tried once, to a disabled destination too. With no body, it is a
/// `render.succeeded` with an all-zero job id.
#[utoipa::path(post, path = "/v1/webhooks/{webhook_id}/test", operation_id = "testWebhook",
    tag = "Webhooks", security(("api_key" = []), ("session" = [])),
    params(("webhook_id" = inline(WebhookId), Path)), request_body = Option<TestRequest>,
    responses((status = 200, description = "The attempt has ended.", body = WebhookTest),
        (status = 202, description = "A test is still in progress; its result will be in the log.", body = WebhookTest),
        (status = 429, description = "A test ended less than a minute ago.")))]
async fn test(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
    OptionalJsonBody(request): OptionalJsonBody<TestRequest>,
) -> ApiResult<(StatusCode, Json<WebhookTest>)> {
    let (status, status_code, delivered) = match service
        .send_test_event(&caller.account()?, &id, request)
        .await?
    {
        TestOutcome::Finished(attempt) => (
            StatusCode::OK,
            attempt.status_code,
            attempt.reason.is_none(),
        ),
        TestOutcome::InProgress => (StatusCode::ACCEPTED, None, false),
    };
    Ok((
        status,
        Json(WebhookTest {
            status_code,
            delivered,
        }),
    ))
}

/// Read the latest attempts
#[utoipa::path(get, path = "/v1/webhooks/{webhook_id}/deliveries", operation_id = "listWebhookDeliveries",
    tag = "Webhooks", security(("api_key" = []), ("session" = [])),
    params(("webhook_id" = inline(WebhookId), Path)),
    responses((status = 200, description = "Up to 20, newest first.", body = List<WebhookDelivery>)))]
async fn log(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
) -> ApiResult<Json<List<WebhookDelivery>>> {
    let webhook = service.webhook(&caller.account()?, &id).await?;
    let attempts = service
        .attempts(
            &webhook,
            AttemptQuery {
                limit: Some(20),
                ..AttemptQuery::default()
            },
        )
        .await?;
    Ok(Json(List {
        data: attempts.data.into_iter().map(Into::into).collect(),
    }))
}

/// List attempts
///
/// Each has its event, the URL that it went to, why it failed and, if the destination keeps them, the response.
#[utoipa::path(get, path = "/v1/webhooks/{webhook_id}/attempts", operation_id = "listWebhookAttempts",
    tag = "Webhooks", security(("api_key" = [])),
    params(("webhook_id" = inline(WebhookId), Path), AttemptQuery),
    responses((status = 200, description = "Newest first.", body = Page<Attempt>)))]
async fn attempts(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
    Query(query): Query<AttemptQuery>,
) -> ApiResult<Json<Page<Attempt>>> {
    let webhook = service.webhook(&account, &id).await?;
    Ok(Json(service.attempts(&webhook, query).await?))
}

#[derive(Serialize, ToSchema)]
struct CurlCommand {
    /// For a POSIX shell with `curl` and `openssl`.
    #[schema(example = "id=evt_…\nbody='{…}'\n…")]
    command: String,
}

/// Get an attempt as a curl command
///
/// The command sends this event to this destination from your own machine. It holds no secret: it reads the signing
/// secret from `WEBHOOK_SECRET`, and each extra header from a variable such as `HEADER_AUTHORIZATION`.
#[utoipa::path(get, path = "/v1/webhooks/{webhook_id}/events/{event_id}/curl", operation_id = "getCurlCommand",
    tag = "Webhooks", security(("api_key" = [])),
    params(("webhook_id" = inline(WebhookId), Path), ("event_id" = inline(EventId), Path)),
    responses((status = 200, description = "The command.", body = CurlCommand)))]
async fn curl(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path((webhook, event)): Path<(String, String)>,
) -> ApiResult<Json<CurlCommand>> {
    let command = service.curl_command(&account, &event, &webhook).await?;
    Ok(Json(CurlCommand { command }))
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct NoFields {}

/// Repair a destination
///
/// Enables it, and sends now everything that is held, waiting or failed, or that was published while it was disabled.
#[utoipa::path(post, path = "/v1/webhooks/{webhook_id}/repair", operation_id = "repairWebhook",
    tag = "Webhooks", security(("api_key" = [])),
    params(("webhook_id" = inline(WebhookId), Path)),
    responses((status = 200, description = "How many events are due now.", body = Repair)))]
async fn repair(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
    _: OptionalJsonBody<NoFields>,
) -> ApiResult<Json<Repair>> {
    Ok(Json(service.repair_webhook(&account, &id).await?))
}

/// Replay failed deliveries
///
/// Each that ran out of attempts gets eight more, with the same event id and body.
#[utoipa::path(post, path = "/v1/webhooks/{webhook_id}/replay", operation_id = "replayWebhook",
    tag = "Webhooks", security(("api_key" = [])),
    params(("webhook_id" = inline(WebhookId), Path)),
    responses((status = 200, description = "How many were queued.", body = WebhookReplay)))]
async fn replay(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
) -> ApiResult<Json<WebhookReplay>> {
    Ok(Json(WebhookReplay {
        replayed: service.replay_webhook(&account, &id).await?,
    }))
}

/// Recover missed events
///
/// Queues the events that this destination missed, such as those published while it was disabled.
#[utoipa::path(post, path = "/v1/webhooks/{webhook_id}/recover", operation_id = "recoverWebhook",
    tag = "Webhooks", security(("api_key" = [])),
    params(("webhook_id" = inline(WebhookId), Path)), request_body = Recovery,
    responses((status = 200, description = "How many were queued.", body = WebhookRecovery)))]
async fn recover(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Path(id): Path,
    JsonBody(request): JsonBody<Recovery>,
) -> ApiResult<Json<WebhookRecovery>> {
    Ok(Json(WebhookRecovery {
        recovered: service.recover_webhook(&account, &id, request).await?,
    }))
}
