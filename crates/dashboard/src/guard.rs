//! What happens around every page: its security headers, and errors as pages for people.

use askama::Template;
use axum::{
    Extension,
    extract::{Request, State},
    http::{
        HeaderValue, Method, Uri,
        header::{ACCEPT, CONTENT_SECURITY_POLICY, REFERRER_POLICY},
    },
    middleware::Next,
    response::{Html, IntoResponse, Redirect, Response},
};
use renderhook_api::{ApiError, ShownError, auth::session_token, status_and_code};
use renderhook_service::{Error, ErrorKind, PORTAL_TOKEN_PREFIX, Service};

use crate::{
    import_map::ImportMap,
    portal::{Branding, Frameable},
};

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'";

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    title: &'a str,
    message: &'a str,
    branding: Option<Branding>,
}

pub async fn around_every_page(
    State(service): State<Service>,
    request: Request,
    next: Next,
) -> Response {
    let accepted = request
        .headers()
        .get(ACCEPT)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    let uri = request.uri().clone();
    let is_navigation = request.method() == Method::GET
        && accepted.contains("text/html")
        && !uri.path().starts_with("/v1/");
    let token = session_token(request.headers(), &service);
    let is_portal = token.is_some_and(|token| token.starts_with(PORTAL_TOKEN_PREFIX))
        || request
            .headers()
            .get("sec-fetch-dest")
            .is_some_and(|place| place == "iframe");
    let mut response = next.run(request).await;
    if is_navigation && let Some(ApiError(error)) = response.extensions_mut().remove() {
        response = error_page(&error, &uri, is_portal.then(|| Branding::of(&service)));
        response.extensions_mut().insert(ShownError(error));
    }
    let origins = &service.config.portal.origins;
    let ancestors = match response.extensions().get::<Frameable>() {
        Some(_) if !origins.is_empty() => origins.join(" "),
        _ => "'none'".into(),
    };
    let scripts = match response.extensions().get::<&ImportMap>() {
        Some(map) => format!("'self' '{}'", map.hash),
        None => "'self'".into(),
    };
    let policy = format!("{POLICY}; script-src {scripts}; frame-ancestors {ancestors}");
    // A response that is shown in a frame brings a policy of its own.
    response
        .headers_mut()
        .entry(CONTENT_SECURITY_POLICY)
        .or_insert(policy.try_into().expect("origins are plain ASCII"));
    response
        .headers_mut()
        .insert(REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    response
}

fn error_page(error: &Error, uri: &Uri, branding: Option<Branding>) -> Response {
    let (status, _) = status_and_code(error.kind);
    let (title, message) = match error.kind {
        ErrorKind::Unauthorized if branding.is_some() => {
            return Redirect::to("/portal").into_response();
        }
        ErrorKind::Unauthorized if uri.path() == "/" => {
            return Redirect::to("/sign-in").into_response();
        }
        ErrorKind::Unauthorized => {
            let Ok(next) =
                askama::filters::urlencode(uri.path_and_query().map_or("/", |path| path.as_str()));
            return Redirect::to(&format!("/sign-in?next={next}")).into_response();
        }
        ErrorKind::WrongCaller
        | ErrorKind::Forbidden
        | ErrorKind::AccountSuspended
        | ErrorKind::CsrfRejected
        | ErrorKind::DownloadExpired => ("No access", &*error.message),
        ErrorKind::NotFound | ErrorKind::TemplateNotFound => (
            "Nothing here",
            "It may have been deleted, have expired, or belong to another account.",
        ),
        ErrorKind::Overloaded | ErrorKind::Internal => (
            "The server could not show this page",
            "Try again shortly. If it goes on, tell the operator.",
        ),
        _ => ("This address is not valid", &*error.message),
    };

    let frameable = branding.is_some().then_some(Extension(Frameable));
    let page = ErrorPage {
        title,
        message,
        branding,
    };
    (status, frameable, Html(page.to_string())).into_response()
}
