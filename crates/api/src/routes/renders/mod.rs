//! Render jobs and their files.
//!
//! PDFs and images have the same routes, so the handlers are written once and mounted under `/v1/pdf` and `/v1/image`.

mod downloads;
mod file_wanted;

use axum::{
    Extension, Json,
    extract::{FromRequest, Request, State},
    http::{
        HeaderMap, StatusCode,
        header::{LOCATION, RETRY_AFTER},
    },
    response::{IntoResponse, Response},
};
pub use downloads::file_response;
pub(crate) use file_wanted::JOB_HEADER;
use renderhook_model::{Job, JobId, JobOutput};
use renderhook_service::{
    Diagnostics, Error, ImageRequest, ItemPage, JobWithDownload, MAX_RENDER_BODY, PdfRequest,
    RenderQuery, RenderRequest, Service, input::Created,
};
use utoipa::{
    ToSchema,
    openapi::{Content, Ref, Required, request_body::RequestBodyBuilder},
};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    ApiError, ApiResult, Reservation,
    auth::{KeyHolder, SignedIn},
    extract::{Idempotency, JsonBody, Path, Query, Replayed},
    openapi::operations,
};

pub(super) fn routes() -> Routes {
    downloads::routes()
        .nest(
            "/v1/pdf",
            job_routes::<PdfRequest>(JobOutput::Pdf, "Pdf", "PDFs"),
        )
        .nest(
            "/v1/image",
            job_routes::<ImageRequest>(JobOutput::Image, "Image", "Images"),
        )
}

/// In the OpenAPI document, `name` replaces `Job` in each operation's id, and `Body` is the body that starts a job.
fn job_routes<Body: ToSchema>(output: JobOutput, name: &str, tag: &str) -> Routes {
    let mut routes = Routes::new()
        .routes(routes!(create, list))
        .routes(routes!(read, delete))
        .routes(routes!(cancel))
        .routes(routes!(diagnose))
        .layer(Extension(output));
    for operation in routes
        .get_openapi_mut()
        .paths
        .paths
        .values_mut()
        .flat_map(operations)
    {
        operation.tags = Some(vec![tag.into()]);
        operation.operation_id = operation
            .operation_id
            .take()
            .map(|id| id.replace("Job", name));
        if let Some(body) = &mut operation.request_body {
            let json = Content::new(Some(Ref::from_schema_name(Body::name())));
            *body = RequestBodyBuilder::new()
                .content("application/json", json)
                .required(Some(Required::True))
                .build()
                .into();
        }
    }
    routes
}

/// A `PdfRequest` or an `ImageRequest`, whichever the route takes.
struct RenderBody(RenderRequest);

impl FromRequest<Service> for RenderBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, service: &Service) -> ApiResult<Self> {
        type Body<T> = JsonBody<T, MAX_RENDER_BODY>;
        let output: JobOutput = *request.extensions().get().expect("job_routes sets it");
        Ok(Self(match output {
            JobOutput::Pdf => Body::<PdfRequest>::from_request(request, service)
                .await?
                .0
                .into(),
            JobOutput::Image => Body::<ImageRequest>::from_request(request, service)
                .await?
                .0
                .into(),
        }))
    }
}

/// An image is not found among the PDFs, nor the reverse.
fn of_output(id: &str, output: JobOutput) -> Result<&str, Error> {
    if id.starts_with(output.as_str()) {
        Ok(id)
    } else {
        Err(Error::not_found())
    }
}

/// Start a render
///
/// The job is on disk before the response is sent. When it ends, one event goes to the account's destinations.
/// With `Accept: application/pdf`, or the image's type, the response is the file itself, after a wait of up to two minutes.
#[utoipa::path(post, path = "/", operation_id = "createJob",
    security(("api_key" = []), ("session" = [])), request_body = Object,
    params(("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255,
        description = "The same key and request give the same job again.")),
    responses((status = 200, description = "The job has ended; see its status. Or its file, if Accept asked for that.",
            content((JobWithDownload = "application/json"), ("application/pdf"), ("image/png"), ("image/jpeg"), ("image/webp")),
            headers(("Renderhook-Job" = String, description = "The job's id, if Accept asked for the file."))),
        (status = 406, description = "Accept asks for another type of file than the request makes."),
        (status = 422, description = "Accept asked for the file, and the job failed. The error has the job's code."),
        (status = 202, description = "The job is queued or running; Location names it.", body = JobWithDownload),
        (status = 402, description = "The month's credits are used up."),
        (status = 404, description = "There is no such template or brand kit."),
        (status = 409, description = "The idempotency key was used with another request."),
        (status = 429, description = "The account has too many live jobs.")))]
async fn create(
    State(service): State<Service>,
    caller: SignedIn,
    Idempotency(key): Idempotency,
    Extension(reservation): Extension<Reservation>,
    headers: HeaderMap,
    RenderBody(mut request): RenderBody,
) -> ApiResult<Response> {
    let actor = caller.actor()?;
    request.is_acting = actor.is_acting;
    request.accepted_files = file_wanted::accepted_files(&headers);
    let wants_file = !request.accepted_files.is_empty();
    let waits = request.wait;
    let before_waiting = || reservation.release_body();
    let Created { value, is_replay } = service
        .create_render(&actor.account, request, key, before_waiting)
        .await?;
    if wants_file && (waits || !value.job.status.is_live()) {
        let response = file_wanted::respond(&service, &actor.account, &value.job).await;
        return Ok((Replayed(is_replay), response).into_response());
    }
    if value.job.status.is_live() {
        let poll_at = [(LOCATION, value.job.id.path()), (RETRY_AFTER, "1".into())];
        return Ok((
            StatusCode::ACCEPTED,
            poll_at,
            Replayed(is_replay),
            Json(value),
        )
            .into_response());
    }
    Ok((Replayed(is_replay), Json(value)).into_response())
}

/// List jobs
#[utoipa::path(get, path = "/", operation_id = "listJobs",
    security(("api_key" = [])), params(RenderQuery),
    responses((status = 200, description = "Newest first, without download links.", body = ItemPage<Job>)))]
async fn list(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Extension(output): Extension<JobOutput>,
    Query(query): Query<RenderQuery>,
) -> ApiResult<Json<ItemPage<Job>>> {
    Ok(Json(service.renders(&account, Some(output), query).await?))
}

/// Read a job
#[utoipa::path(get, path = "/{job_id}", operation_id = "getJob",
    security(("api_key" = []), ("session" = [])), params(("job_id" = inline(JobId), Path)),
    responses((status = 200, description = "The job, with a new download link.", body = JobWithDownload)))]
async fn read(
    State(service): State<Service>,
    caller: SignedIn,
    Extension(output): Extension<JobOutput>,
    Path(id): Path,
) -> ApiResult<Json<JobWithDownload>> {
    Ok(Json(
        service
            .render(&caller.account()?, of_output(&id, output)?)
            .await?,
    ))
}

/// Delete a job's file
#[utoipa::path(delete, path = "/{job_id}", operation_id = "deleteJob",
    security(("api_key" = [])), params(("job_id" = inline(JobId), Path)),
    responses((status = 200, description = "The job, which stays in the history.", body = JobWithDownload),
        (status = 409, description = "The job has not ended.")))]
async fn delete(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Extension(output): Extension<JobOutput>,
    Path(id): Path,
) -> ApiResult<Json<JobWithDownload>> {
    Ok(Json(
        service
            .delete_render(&account, of_output(&id, output)?)
            .await?,
    ))
}

/// Cancel a job
#[utoipa::path(post, path = "/{job_id}/cancel", operation_id = "cancelJob",
    security(("api_key" = [])), params(("job_id" = inline(JobId), Path)),
    responses((status = 200, description = "The job: cancelled, unless it had ended.", body = JobWithDownload)))]
async fn cancel(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Extension(output): Extension<JobOutput>,
    Path(id): Path,
) -> ApiResult<Json<JobWithDownload>> {
    Ok(Json(
        service
            .cancel_render(&account, of_output(&id, output)?)
            .await?,
    ))
}

/// Find out why a job failed
#[utoipa::path(get, path = "/{job_id}/diagnostics", operation_id = "getJobDiagnostics",
    security(("api_key" = [])), params(("job_id" = inline(JobId), Path)),
    responses((status = 200, description = "What happened, and to which assets.", body = Diagnostics)))]
async fn diagnose(
    State(service): State<Service>,
    KeyHolder(account): KeyHolder,
    Extension(output): Extension<JobOutput>,
    Path(id): Path,
) -> ApiResult<Json<Diagnostics>> {
    Ok(Json(
        service
            .render_diagnostics(&account, of_output(&id, output)?)
            .await?,
    ))
}
