use axum::{
    Extension, Json,
    body::Body,
    extract::State,
    http::{
        StatusCode,
        header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, LOCATION, RETRY_AFTER},
    },
    response::{IntoResponse, Response},
};
use renderhook_model::{Job, JobId, JobOutput};
use renderhook_service::{
    Diagnostics, DownloadedFile, Error, ImageRequest, ItemPage, JobWithDownload, MAX_RENDER_BODY,
    PdfRequest, RenderQuery, Service, input::Created,
};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    ApiResult, Holdings,
    auth::{KeyHolder, SignedIn},
    extract::{Idempotency, JsonBody, Path, Query, Replayed},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .merge(pdf::routes())
        .merge(image::routes())
        .routes(routes!(download))
}

/// The two outputs have the same routes.
macro_rules! output_routes {
    ($module:ident, $output:ident, $request:ident, $tag:tt,
     [$jobs:tt, $job:tt, $cancel:tt, $diagnostics:tt],
     [$create_id:tt, $list_id:tt, $read_id:tt, $delete_id:tt, $cancel_id:tt, $diagnose_id:tt]) => {
        mod $module {
            use super::*;

            pub(super) fn routes() -> Routes {
                let routes = Routes::new().routes(routes!(create, list)).routes(routes!(read, delete));
                routes.routes(routes!(cancel)).routes(routes!(diagnose))
            }

            /// Start a render
            ///
            /// The job is on disk before any answer. When it ends, one event goes to the account's destinations.
            #[utoipa::path(post, path = $jobs, operation_id = $create_id, tag = $tag,
                security(("api_key" = []), ("session" = [])), request_body = $request,
                params(("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255,
                    description = "The same key and request give the same job again.")),
                responses((status = 200, description = "The job has ended; see its status.", body = JobWithDownload),
                    (status = 202, description = "The job is queued or running; Location names it.", body = JobWithDownload),
                    (status = 402, description = "The month's credits are used up."),
                    (status = 404, description = "There is no such template or brand kit."),
                    (status = 409, description = "The idempotency key was used with another request."),
                    (status = 429, description = "The account has too many live jobs.")))]
            async fn create(
                State(service): State<Service>,
                caller: SignedIn,
                Idempotency(key): Idempotency,
                Extension(holdings): Extension<Holdings>,
                JsonBody(request): JsonBody<$request, MAX_RENDER_BODY>,
            ) -> ApiResult<Response> {
                let before_waiting = || holdings.release_body();
                Ok(created(service.create_render(&caller.account()?, request, key, before_waiting).await?))
            }

            /// List jobs
            #[utoipa::path(get, path = $jobs, operation_id = $list_id, tag = $tag,
                security(("api_key" = [])), params(RenderQuery),
                responses((status = 200, description = "Newest first, without download links.", body = ItemPage<Job>)))]
            async fn list(
                State(service): State<Service>,
                KeyHolder(account): KeyHolder,
                Query(query): Query<RenderQuery>,
            ) -> ApiResult<Json<ItemPage<Job>>> {
                Ok(Json(service.renders(&account, Some(JobOutput::$output), query).await?))
            }

            /// Read a job
            #[utoipa::path(get, path = $job, operation_id = $read_id, tag = $tag,
                security(("api_key" = []), ("session" = [])), params(("job_id" = inline(JobId), Path)),
                responses((status = 200, description = "The job, with a new download link.", body = JobWithDownload)))]
            async fn read(
                State(service): State<Service>,
                caller: SignedIn,
                Path(id): Path,
            ) -> ApiResult<Json<JobWithDownload>> {
                Ok(Json(service.render(&caller.account()?, of_output(&id, JobOutput::$output)?).await?))
            }

            /// Delete a job's file
            #[utoipa::path(delete, path = $job, operation_id = $delete_id, tag = $tag,
                security(("api_key" = [])), params(("job_id" = inline(JobId), Path)),
                responses((status = 200, description = "The job, which stays in the history.", body = JobWithDownload),
                    (status = 409, description = "The job has not ended.")))]
            async fn delete(
                State(service): State<Service>,
                KeyHolder(account): KeyHolder,
                Path(id): Path,
            ) -> ApiResult<Json<JobWithDownload>> {
                Ok(Json(service.delete_render(&account, of_output(&id, JobOutput::$output)?).await?))
            }

            /// Cancel a job
            #[utoipa::path(post, path = $cancel, operation_id = $cancel_id, tag = $tag,
                security(("api_key" = [])), params(("job_id" = inline(JobId), Path)),
                responses((status = 200, description = "The job: cancelled, unless it had ended.", body = JobWithDownload)))]
            async fn cancel(
                State(service): State<Service>,
                KeyHolder(account): KeyHolder,
                Path(id): Path,
            ) -> ApiResult<Json<JobWithDownload>> {
                Ok(Json(service.cancel_render(&account, of_output(&id, JobOutput::$output)?).await?))
            }

            /// Find out why a job failed
            #[utoipa::path(get, path = $diagnostics, operation_id = $diagnose_id, tag = $tag,
                security(("api_key" = [])), params(("job_id" = inline(JobId), Path)),
                responses((status = 200, description = "What happened, and to which assets.", body = Diagnostics)))]
            async fn diagnose(
                State(service): State<Service>,
                KeyHolder(account): KeyHolder,
                Path(id): Path,
            ) -> ApiResult<Json<Diagnostics>> {
                Ok(Json(service.render_diagnostics(&account, of_output(&id, JobOutput::$output)?).await?))
            }
        }
    };
}

#[rustfmt::skip]
output_routes!(pdf, Pdf, PdfRequest, "PDFs",
    ["/v1/pdf", "/v1/pdf/{job_id}", "/v1/pdf/{job_id}/cancel", "/v1/pdf/{job_id}/diagnostics"],
    ["createPdf", "listPdfs", "getPdf", "deletePdf", "cancelPdf", "getPdfDiagnostics"]);
#[rustfmt::skip]
output_routes!(image, Image, ImageRequest, "Images",
    ["/v1/image", "/v1/image/{job_id}", "/v1/image/{job_id}/cancel", "/v1/image/{job_id}/diagnostics"],
    ["createImage", "listImages", "getImage", "deleteImage", "cancelImage", "getImageDiagnostics"]);

/// Download a file
///
/// The link is in the job's `download`, and is good for 15 minutes.
#[utoipa::path(get, path = "/v1/downloads/{token}", operation_id = "download", tag = "Downloads",
    params(("token" = String, Path)),
    responses((status = 200, description = "The file.",
            content(("application/pdf"), ("image/png"), ("image/jpeg"), ("image/webp"))),
        (status = 403, description = "The link has expired, or the account is suspended."),
        (status = 404, description = "The link is not genuine, or the file has been removed.")))]
async fn download(
    State(service): State<Service>,
    Path(token): Path,
    Extension(holdings): Extension<Holdings>,
) -> ApiResult<Response> {
    let file = service.download(&token).await?;
    holdings.charge_to(file.account)?;
    Ok(file_answer(file, "attachment"))
}

/// `disposition` is `attachment` or `inline`.
pub fn file_answer(file: DownloadedFile, disposition: &str) -> Response {
    let headers = [
        (CONTENT_TYPE, file.media_type),
        (CONTENT_LENGTH, file.byte_size.to_string()),
        (
            CONTENT_DISPOSITION,
            format!("{disposition}; filename=\"{}\"", file.filename),
        ),
    ];
    (headers, Body::from_stream(file.content)).into_response()
}

fn created(Created { value, is_replay }: Created<JobWithDownload>) -> Response {
    let (id, is_live) = (value.job.id, value.job.status.is_live());
    let status = if is_live {
        StatusCode::ACCEPTED
    } else {
        StatusCode::OK
    };
    let where_to_look = is_live.then(|| [(LOCATION, id.path()), (RETRY_AFTER, "1".into())]);
    (status, where_to_look, Replayed(is_replay), Json(value)).into_response()
}

/// An image is not found among the PDFs.
fn of_output(id: &str, output: JobOutput) -> Result<&str, Error> {
    if id.starts_with(output.as_str()) {
        Ok(id)
    } else {
        Err(Error::not_found())
    }
}
