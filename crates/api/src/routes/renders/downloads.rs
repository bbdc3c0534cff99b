use axum::{
    Extension,
    body::Body,
    extract::State,
    http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use renderhook_service::{DownloadedFile, Service};
use utoipa_axum::routes;

use super::Routes;
use crate::{ApiResult, Reservation, extract::Path};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(download))
}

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
    Extension(reservation): Extension<Reservation>,
) -> ApiResult<Response> {
    let file = service.download(&token).await?;
    reservation.charge_to(file.account)?;
    Ok(file_response(file, "attachment"))
}

/// `disposition` is `attachment` or `inline`.
pub fn file_response(file: DownloadedFile, disposition: &str) -> Response {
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
