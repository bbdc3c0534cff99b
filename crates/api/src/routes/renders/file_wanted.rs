//! The file as the response to the request that made it.

use axum::{
    http::{
        HeaderMap, HeaderName, HeaderValue,
        header::{ACCEPT, LOCATION},
    },
    response::{IntoResponse, Response},
};
use renderhook_model::{Account, Job};
use renderhook_service::Service;

use super::file_response;
use crate::ApiError;

pub(crate) const JOB_HEADER: HeaderName = HeaderName::from_static("renderhook-job");
const FILE_TYPES: [&str; 4] = ["application/pdf", "image/png", "image/jpeg", "image/webp"];

/// The kinds of file that the caller prefers to JSON. `*/*` alone, which most clients send, means JSON.
pub(super) fn accepted_files(headers: &HeaderMap) -> Vec<&'static str> {
    let ranges = (headers.get_all(ACCEPT).iter())
        .flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let weights: Vec<(String, f32)> = ranges
        .map(|range| {
            let mut parts = range.split(';').map(str::trim);
            let name = parts.next().unwrap_or_default().to_ascii_lowercase();
            let weight = parts.find_map(|part| part.strip_prefix("q=")?.parse().ok());
            (name, weight.unwrap_or(1.0))
        })
        .collect();
    let weight = |wanted: &str| {
        weights
            .iter()
            .find(|(name, _)| name == wanted)
            .map(|(_, weight)| *weight)
    };
    // A list with HTML in it is a browser's usual one, and no choice of its page.
    let to_beat = [weight("application/json"), weight("text/html")]
        .into_iter()
        .flatten()
        .fold(0.0, f32::max);
    let is_preferred = |kind: &&str| {
        let any_image = weight("image/*").filter(|_| kind.starts_with("image/"));
        weight(kind)
            .or(any_image)
            .is_some_and(|weight| weight > to_beat)
    };
    FILE_TYPES.into_iter().filter(is_preferred).collect()
}

/// The job's file, or an error that says why there is none. Either names the job.
pub(super) async fn respond(service: &Service, account: &Account, job: &Job) -> Response {
    let mut response = match service.file_of(account, job).await {
        Ok(file) => file_response(file, "attachment"),
        Err(error) if job.status.is_live() => {
            ([(LOCATION, job.id.path())], ApiError(error)).into_response()
        }
        Err(error) => ApiError(error).into_response(),
    };
    let id = HeaderValue::try_from(job.id.to_string()).expect("an id is ASCII");
    response.headers_mut().insert(JOB_HEADER, id);
    response
}

#[test]
fn a_file_is_sent_only_to_a_caller_that_prefers_it() {
    let cases: [(&str, &[&str]); 7] = [
        ("*/*", &[]),
        ("application/json, application/pdf", &[]),
        ("application/pdf;q=0", &[]),
        ("text/html,image/webp,*/*;q=0.8", &[]),
        ("Application/PDF, */*", &["application/pdf"]),
        ("application/json; q=0.5, image/png", &["image/png"]),
        ("image/*", &FILE_TYPES[1..]),
    ];
    for (accept, files) in cases {
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(accept))]);
        assert_eq!(accepted_files(&headers), files, "{accept}");
    }
}
