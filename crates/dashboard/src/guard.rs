//! What happens around every page: its security headers, and errors as pages for people.

use askama::Template;
use axum::{
    extract::Request,
    http::{
        HeaderValue, Method, Uri,
        header::{ACCEPT, CONTENT_SECURITY_POLICY, REFERRER_POLICY},
    },
    middleware::Next,
    response::{Html, IntoResponse, Redirect, Response},
};
use renderhook_api::{ApiError, status_and_code};
use renderhook_service::{Error, ErrorKind};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    title: &'a str,
    message: &'a str,
}

pub async fn around_every_page(request: Request, next: Next) -> Response {
    let accepted = request
        .headers()
        .get(ACCEPT)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    let uri = request.uri().clone();
    let is_navigation = request.method() == Method::GET
        && accepted.contains("text/html")
        && !uri.path().starts_with("/v1/");
    let mut response = next.run(request).await;
    if is_navigation && let Some(ApiError(error)) = response.extensions_mut().remove() {
        response = error_page(&error, &uri);
    }
    // A response that is shown in a frame brings a policy of its own.
    response
        .headers_mut()
        .entry(CONTENT_SECURITY_POLICY)
        .or_insert(HeaderValue::from_static(POLICY));
    response
        .headers_mut()
        .insert(REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    response
}

fn error_page(error: &Error, uri: &Uri) -> Response {
    let (status, code) = status_and_code(error.kind);
    let (title, message) = match error.kind {
        ErrorKind::Unauthorized if uri.path() == "/" => {
            return Redirect::to("/sign-in").into_response();
        }
        ErrorKind::Unauthorized => {
            let Ok(next) =
                askama::filters::urlencode(uri.path_and_query().map_or("/", |path| path.as_str()));
            return Redirect::to(&format!("/sign-in?next={next}")).into_response();
        }
        ErrorKind::WrongCaller
        | ErrorKind::AccountSuspended
        | ErrorKind::CsrfRejected
        | ErrorKind::DownloadExpired => ("No access", &*error.message),
        ErrorKind::NotFound | ErrorKind::TemplateNotFound => (
            "Nothing here",
            "It may have been deleted, have expired, or belong to another account.",
        ),
        ErrorKind::Overloaded | ErrorKind::Internal => {
            tracing::warn!(code, cause = error.cause.as_deref(), "a page failed");
            (
                "The server could not show this page",
                "Try again shortly. If it goes on, tell the operator.",
            )
        }
        _ => ("This address is not valid", &*error.message),
    };

    (status, Html(ErrorPage { title, message }.to_string())).into_response()
}
