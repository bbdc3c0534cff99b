//! The OpenAPI document. Routes describe what is their own; the errors and headers that follow from their shape are
//! added here.

use std::sync::LazyLock;

use axum::{http::header::CONTENT_TYPE, response::IntoResponse};
use renderhook_service::{ImageRequest, PdfRequest};
use utoipa::{
    OpenApi, PartialSchema,
    openapi::{
        self, Content, Ref, RefOr, Response,
        header::HeaderBuilder,
        path::{Operation, ParameterBuilder, ParameterIn, PathItem},
        security::{
            ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityRequirement, SecurityScheme,
        },
    },
};

use crate::{
    auth::{ACCOUNT_HEADER, scopes::is_in_portal},
    error::ErrorEnvelope,
    examples, generators, routes,
};

/// The operations that add to an account's templates and assets.
const USES_STORAGE: &[&str] = &[
    "createTemplate",
    "createTemplateVersion",
    "uploadImage",
    "createBrandKit",
    "addBrandAsset",
    "replaceBrandAsset",
];

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Renderhook",
        description = "Renders HTML to PDFs and images, and delivers signed webhooks."
    ),
    components(schemas(ErrorEnvelope, PdfRequest, ImageRequest))
)]
struct Base;

pub fn document() -> &'static openapi::OpenApi {
    static DOCUMENT: LazyLock<openapi::OpenApi> = LazyLock::new(build);
    &DOCUMENT
}

#[utoipa::path(get, path = "/v1/openapi.json", operation_id = "getOpenApi", tag = "Server", summary = "Read this document",
    responses((status = 200, description = "The OpenAPI document.", body = Object)))]
pub(crate) async fn serve_document() -> impl IntoResponse {
    static JSON: LazyLock<String> =
        LazyLock::new(|| document().to_json().expect("the document serialises"));
    ([(CONTENT_TYPE, "application/json")], JSON.as_str())
}

fn build() -> openapi::OpenApi {
    let mut document = Base::openapi().merge_from(routes::all().into_openapi());
    let components = document.components.get_or_insert_default();
    for name in ["api_key", "operator_key", "publish_key"] {
        components.add_security_scheme(
            name,
            SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)),
        );
    }
    let cookie = ApiKeyValue::with_description(
        "__Host-thirds_session",
        "Writes also need the x-csrf-token header.",
    );
    components.add_security_scheme("session", SecurityScheme::ApiKey(ApiKey::Cookie(cookie)));
    let portal_cookie = ApiKeyValue::with_description(
        "__Host-thirds_session",
        "A session with the webhooks scope. Writes also need the x-csrf-token header.",
    );
    components.add_security_scheme(
        "portal_session",
        SecurityScheme::ApiKey(ApiKey::Cookie(portal_cookie)),
    );
    let mut service_key = Http::new(HttpAuthScheme::Bearer);
    service_key.description = Some(
        "A service key with the scope that the route lists. `act` includes `read`, and the operator key has every scope.".into(),
    );
    components.add_security_scheme("service_key", SecurityScheme::Http(service_key));
    components
        .schemas
        .values_mut()
        .for_each(generators::adjust_schema);
    for (path, item) in &mut document.paths.paths {
        let read = item.get.as_ref().map(|read| read.operation_id.clone());
        for operation in operations(item) {
            let is_read = read.as_ref() == Some(&operation.operation_id);
            add_callers(path, operation, is_read);
            add_errors(path, operation);
            add_headers(operation);
            examples::add_to(operation);
            generators::adjust_files(operation);
        }
    }
    document
}

pub(crate) fn operations(item: &mut PathItem) -> impl Iterator<Item = &mut Operation> {
    [
        &mut item.get,
        &mut item.post,
        &mut item.put,
        &mut item.patch,
        &mut item.delete,
    ]
    .into_iter()
    .flatten()
}

/// Whatever an account's key may call, a service key may call for it. A portal session takes some of a session's routes.
fn add_callers(path: &str, operation: &mut Operation, is_read: bool) {
    let Some(callers) = &mut operation.security else {
        return;
    };
    let unscoped = |scheme: &str| SecurityRequirement::new(scheme, [""; 0]);
    if callers.contains(&unscoped("session")) && is_in_portal(path) {
        callers.push(unscoped("portal_session"));
    }
    if callers.contains(&unscoped("api_key")) {
        callers.push(SecurityRequirement::new(
            "service_key",
            [if is_read { "read" } else { "act" }],
        ));
        let header = ParameterBuilder::new()
            .name(ACCOUNT_HEADER)
            .parameter_in(ParameterIn::Header)
            .required(openapi::Required::False)
            .description(Some(
                "With a service key: the id or external id of the account to act for.",
            ))
            .schema(Some(String::schema()));
        operation
            .parameters
            .get_or_insert_default()
            .push(header.build().into());
        if !path.contains('{') {
            let unknown = || Response::new("The account to act for is unknown.").into();
            operation
                .responses
                .responses
                .entry("404".into())
                .or_insert_with(unknown);
        }
    }
}

fn add_errors(path: &str, operation: &mut Operation) {
    let has_body = operation.request_body.is_some();
    let has_caller = operation.security.is_some();
    let has_more_than_path =
        operation.parameters.as_ref().map_or(0, Vec::len) > path.matches('{').count();
    let own_credentials =
        ["api_key", "session"].map(|scheme| SecurityRequirement::new(scheme, [""; 0]));
    let mut callers = operation.security.iter().flatten();
    let is_rate_limited = callers.any(|caller| own_credentials.contains(caller));
    let uses_storage =
        USES_STORAGE.contains(&operation.operation_id.as_deref().unwrap_or_default());
    let errors = [
        (
            "400",
            has_body || has_more_than_path,
            "The request is not valid; details name the field.",
        ),
        (
            "401",
            has_caller,
            "The credential is missing or not valid for this route.",
        ),
        (
            "403",
            has_caller,
            "The key or the session lacks the scope, the account is suspended, or the CSRF token is wrong.",
        ),
        (
            "404",
            path.contains('{'),
            "The id is malformed, unknown or another account's.",
        ),
        ("405", true, "The route does not take this method."),
        ("409", uses_storage, "The account's storage is full."),
        ("413", has_body, "The body is too large."),
        (
            "415",
            has_body,
            "The body's content type is not one that the route takes.",
        ),
        (
            "429",
            is_rate_limited,
            "The account has sent too many requests in a second.",
        ),
        (
            "431",
            true,
            "There are more than 64 headers, or more than 32 KiB of them.",
        ),
        ("500", true, "The server failed."),
        (
            "503",
            true,
            "The server is overloaded or its store is down. See Retry-After.",
        ),
    ];
    let responses = &mut operation.responses.responses;
    for (status, _, description) in errors.into_iter().filter(|(_, applies, _)| *applies) {
        responses
            .entry(status.into())
            .or_insert_with(|| Response::new(description).into());
    }
    // Every error has the same body, so a route need only name the status.
    for (_, response) in responses
        .iter_mut()
        .filter(|(status, _)| status.starts_with(['4', '5']))
    {
        if let RefOr::T(response) = response {
            let envelope = Content::new(Some(Ref::from_schema_name("ErrorEnvelope")));
            response
                .content
                .insert("application/json".into(), envelope.into());
        }
    }
}

fn add_headers(operation: &mut Operation) {
    let mut parameters = operation.parameters.iter().flatten();
    let is_idempotent = parameters
        .any(|it| matches!(it, RefOr::T(parameter) if parameter.name == "Idempotency-Key"));
    let starts_job = operation.responses.responses.contains_key("402");
    for (status, response) in &mut operation.responses.responses {
        let RefOr::T(response) = response else {
            continue;
        };
        let is_live_job = starts_job && status == "202";
        let headers = [
            (
                "x-request-id",
                true,
                "Names this request in the server's log.",
            ),
            (
                "Idempotency-Replayed",
                is_idempotent && status.starts_with('2'),
                "`true` if the key was used before.",
            ),
            ("Location", is_live_job, "Where to read the job."),
            (
                "Retry-After",
                is_live_job || status == "429" || status == "503",
                "Seconds to wait before asking again.",
            ),
        ];
        for (name, _, description) in headers.into_iter().filter(|(_, applies, _)| *applies) {
            response.headers.insert(
                name.into(),
                HeaderBuilder::new()
                    .description(Some(description))
                    .build()
                    .into(),
            );
        }
    }
}
