use std::ops::Range;

use axum::{
    Extension,
    body::Body,
    extract::State,
    http::{
        StatusCode,
        header::{
            ACCEPT_RANGES, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, ETAG,
        },
    },
    response::{IntoResponse, Response},
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use renderhook_service::{DownloadedFile, Service};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    ApiResult, Reservation,
    extract::{Path, WantedRange},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(download))
}

/// Download a file
///
/// The link is in the job's `download`, and is good for 15 minutes.
#[utoipa::path(get, path = "/v1/downloads/{token}", operation_id = "download", tag = "Downloads",
    params(("token" = String, Path),
        ("Range" = Option<String>, Header, nullable = false, example = "bytes=1048576-", description = "One range of bytes, to resume a download.")),
    responses((status = 200, description = "The file.",
            content(("application/pdf"), ("image/png"), ("image/jpeg"), ("image/webp"))),
        (status = 206, description = "The range that was asked for. Content-Range gives its place in the file.",
            content(("application/pdf"), ("image/png"), ("image/jpeg"), ("image/webp"))),
        (status = 416, description = "The range lies beyond the end of the file."),
        (status = 403, description = "The link has expired, or the account is suspended."),
        (status = 404, description = "The link is not genuine, or the file has been removed.")))]
async fn download(
    State(service): State<Service>,
    Path(token): Path,
    WantedRange(range): WantedRange,
    Extension(reservation): Extension<Reservation>,
) -> ApiResult<Response> {
    let file = service.download(&token, range).await?;
    reservation.charge_to(file.account)?;
    Ok(file_response(file, "attachment"))
}

/// `disposition` is `attachment` or `inline`.
pub fn file_response(file: DownloadedFile, disposition: &str) -> Response {
    let (status, length, content_range) = match file.range {
        Some(Range { start, end }) => (
            StatusCode::PARTIAL_CONTENT,
            end - start,
            Some([(
                CONTENT_RANGE,
                format!("bytes {start}-{}/{}", end - 1, file.byte_size),
            )]),
        ),
        None => (StatusCode::OK, file.byte_size as u64, None),
    };
    let headers = [
        (ACCEPT_RANGES, "bytes".into()),
        // Browsers resume only a file that has one. A link's file never changes, so `If-Range` always holds.
        (ETAG, format!("\"{}\"", file.sha256)),
        (CONTENT_TYPE, file.media_type),
        (CONTENT_LENGTH, length.to_string()),
        (
            CONTENT_DISPOSITION,
            format!("{disposition}; {}", filename_parameter(&file.filename)),
        ),
    ];
    (
        status,
        content_range,
        headers,
        Body::from_stream(file.content),
    )
        .into_response()
}

/// Any name that is not plain is encoded, as RFC 8187 says.
fn filename_parameter(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " ._-".contains(c);
    match name.chars().all(is_plain) {
        true => format!("filename=\"{name}\""),
        false => format!(
            "filename*=UTF-8''{}",
            utf8_percent_encode(name, NON_ALPHANUMERIC)
        ),
    }
}
