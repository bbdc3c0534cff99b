//! Batches and their archives.

use axum::{
    Extension, Json,
    body::Body,
    extract::{Request, State},
    http::{
        StatusCode,
        header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    },
    response::IntoResponse,
};
use futures_util::StreamExt;
use renderhook_model::{BatchId, MAX_BATCH_BYTES};
use renderhook_service::{
    Batch, BatchProgress, BatchRowJob, BatchRowQuery, BatchUpload, ItemPage, MAX_BATCH_FILE_BYTES,
    NewBatch, PageQuery, Service, input::Created,
};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    ApiResult, Reservation,
    auth::SignedIn,
    extract::{Idempotency, JsonBody, Path, Query, Replayed, read_body},
};

/// More than a batch with the most rows comes to, each with a link.
const LARGEST_RESPONSE: usize = 4 << 20;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create, list))
        .routes(routes!(upload))
        .routes(routes!(read))
        .routes(routes!(read_progress))
        .routes(routes!(list_rows))
        .routes(routes!(retry))
        .routes(routes!(cancel))
        .routes(routes!(download_archive))
}

/// Start a batch
///
/// Renders a saved template once for each row. Every row is checked before any job exists, and an error's details name
/// the bad rows as `rows/3/client/name`. Each row is then an ordinary job, with its own credit and its own event.
#[utoipa::path(post, path = "/v1/batches", operation_id = "createBatch", tag = "Batches",
    security(("api_key" = []), ("session" = [])), request_body = NewBatch,
    params(("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255,
        description = "The same key and request give the same batch again.")),
    responses((status = 201, description = "The batch.", body = Batch),
        (status = 402, description = "The month's credits do not cover every row."),
        (status = 404, description = "There is no such template, brand kit or image."),
        (status = 409, description = "The idempotency key was used with another request."),
        (status = 429, description = "The account has too many batch rows queued.")))]
async fn create(
    State(service): State<Service>,
    caller: SignedIn,
    Idempotency(key): Idempotency,
    JsonBody(mut request): JsonBody<NewBatch, MAX_BATCH_BYTES>,
) -> ApiResult<impl IntoResponse> {
    let actor = caller.actor()?;
    request.is_acting = actor.is_acting;
    let Created { value, is_replay } = service.create_batch(&actor.account, request, key).await?;
    let batch = service.with_rows(value).await?;
    Ok((StatusCode::CREATED, Replayed(is_replay), Json(batch)))
}

/// Start a batch from a file
///
/// The body is a CSV or JSON Lines file of up to 16 MiB. An error's details give the line and column of each fault.
#[utoipa::path(post, path = "/v1/batches/upload", operation_id = "uploadBatch", tag = "Batches",
    security(("api_key" = []), ("session" = [])), request_body(content(("text/csv"), ("application/jsonl"))),
    params(BatchUpload, ("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255,
        description = "The same key and rows give the same batch again.")),
    responses((status = 201, description = "The batch.", body = BatchProgress),
        (status = 402, description = "The month's credits do not cover every row."),
        (status = 404, description = "There is no such template, brand kit or image."),
        (status = 409, description = "The idempotency key was used with another request."),
        (status = 429, description = "The account has too many batch rows queued.")))]
async fn upload(
    State(service): State<Service>,
    caller: SignedIn,
    Idempotency(key): Idempotency,
    Query(mut upload): Query<BatchUpload>,
    request: Request,
) -> ApiResult<impl IntoResponse> {
    let actor = caller.actor()?;
    upload.is_acting = actor.is_acting;
    let (head, body) = request.into_parts();
    let file = read_body(&head, body, MAX_BATCH_FILE_BYTES).await?;
    let Created { value, is_replay } = service
        .upload_batch(&actor.account, upload, file, key)
        .await?;
    Ok((
        StatusCode::CREATED,
        Replayed(is_replay),
        Json(service.with_archive_link(value)),
    ))
}

/// List batches
#[utoipa::path(get, path = "/v1/batches", operation_id = "listBatches", tag = "Batches",
    security(("api_key" = []), ("session" = [])), params(PageQuery),
    responses((status = 200, description = "Newest first, without their rows.", body = ItemPage<BatchProgress>)))]
async fn list(
    State(service): State<Service>,
    caller: SignedIn,
    Query(page): Query<PageQuery>,
) -> ApiResult<Json<ItemPage<BatchProgress>>> {
    Ok(Json(service.batches(&caller.account()?, &page).await?))
}

/// Read a batch
///
/// The response has every row. To follow a large batch, poll its progress instead.
#[utoipa::path(get, path = "/v1/batches/{batch_id}", operation_id = "getBatch", tag = "Batches",
    security(("api_key" = []), ("session" = [])), params(("batch_id" = inline(BatchId), Path)),
    responses((status = 200, description = "The batch, with new links.", body = Batch)))]
async fn read(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
) -> ApiResult<Json<Batch>> {
    let batch = service.batch(&caller.account()?, &id).await?;
    Ok(Json(service.with_rows(batch.summary).await?))
}

/// Read a batch's progress
#[utoipa::path(get, path = "/v1/batches/{batch_id}/progress", operation_id = "getBatchProgress", tag = "Batches",
    security(("api_key" = []), ("session" = [])), params(("batch_id" = inline(BatchId), Path)),
    responses((status = 200, description = "Its counts, and a new link to its archive.", body = BatchProgress)))]
async fn read_progress(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
) -> ApiResult<Json<BatchProgress>> {
    Ok(Json(service.batch(&caller.account()?, &id).await?))
}

/// List a batch's rows
#[utoipa::path(get, path = "/v1/batches/{batch_id}/rows", operation_id = "listBatchRows", tag = "Batches",
    security(("api_key" = []), ("session" = [])), params(("batch_id" = inline(BatchId), Path), BatchRowQuery),
    responses((status = 200, description = "In order, each with its file's name and its latest job.", body = ItemPage<BatchRowJob>)))]
async fn list_rows(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
    Query(query): Query<BatchRowQuery>,
) -> ApiResult<Json<ItemPage<BatchRowJob>>> {
    Ok(Json(
        service.batch_rows(&caller.account()?, &id, query).await?,
    ))
}

/// Retry a batch
///
/// Each failed or cancelled row gets a new job. Other rows are left alone, so none is charged twice.
#[utoipa::path(post, path = "/v1/batches/{batch_id}/retry", operation_id = "retryBatch", tag = "Batches",
    security(("api_key" = []), ("session" = [])), params(("batch_id" = inline(BatchId), Path)),
    responses((status = 200, description = "The batch.", body = Batch),
        (status = 402, description = "The month's credits do not cover those rows."),
        (status = 429, description = "The account has too many batch rows queued.")))]
async fn retry(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
    Extension(reservation): Extension<Reservation>,
) -> ApiResult<Json<Batch>> {
    let account = caller.account()?;
    // The response must not be refused once the change is stored.
    reservation.reserve_body(LARGEST_RESPONSE).await?;
    let batch = service.retry_batch(&account, &id).await?;
    Ok(Json(service.with_rows(batch.summary).await?))
}

/// Cancel a batch
///
/// Queued rows are cancelled and cost nothing. Running rows finish, and files that were made stay.
#[utoipa::path(post, path = "/v1/batches/{batch_id}/cancel", operation_id = "cancelBatch", tag = "Batches",
    security(("api_key" = []), ("session" = [])), params(("batch_id" = inline(BatchId), Path)),
    responses((status = 200, description = "The batch.", body = Batch)))]
async fn cancel(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
    Extension(reservation): Extension<Reservation>,
) -> ApiResult<Json<Batch>> {
    let account = caller.account()?;
    reservation.reserve_body(LARGEST_RESPONSE).await?;
    let batch = service.cancel_batch(&account, &id).await?;
    Ok(Json(service.with_rows(batch.summary).await?))
}

/// Download a batch's archive
///
/// A ZIP of the files that have been made, and a `manifest.json` with the state of every row. The link is the batch's
/// `archive_url`.
#[utoipa::path(get, path = "/v1/batches/archive/{token}", operation_id = "getBatchArchive", tag = "Batches",
    params(("token" = String, Path)),
    responses((status = 200, description = "The ZIP.", content(("application/zip"))),
        (status = 403, description = "The link has expired, or the account is suspended."),
        (status = 404, description = "The link is not genuine, or the batch has expired.")))]
async fn download_archive(
    State(service): State<Service>,
    Path(token): Path,
    Extension(reservation): Extension<Reservation>,
) -> ApiResult<impl IntoResponse> {
    let archive = service.batch_archive(&token).await?;
    reservation.charge_to(archive.account)?;
    reservation.reserve_body(LARGEST_RESPONSE).await?;
    let headers = [
        (CONTENT_TYPE, "application/zip".into()),
        (
            CONTENT_DISPOSITION,
            format!("attachment; filename=\"{}\"", archive.filename),
        ),
    ];
    // What is being fetched ahead counts against the account for as long as the download lasts.
    let content = archive.content.inspect(move |_| {
        let _held = &reservation;
    });
    Ok((headers, Body::from_stream(content)))
}
