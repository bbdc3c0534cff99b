use axum::{
    Extension, Json,
    extract::State,
    http::{HeaderMap, StatusCode, header::SET_COOKIE},
    response::IntoResponse,
};
use renderhook_model::{Account, Credits, OpenSession, RequestContext};
use renderhook_service::{Service, SignIn, SignInLink, SignInLinkRequest};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{AccountPath, Routes};
use crate::{
    ApiResult, Reservation,
    auth::{Browser, Operator, SignedIn, ended_session_cookie, session_cookie, session_token},
    extract::{JsonBody, OptionalJsonBody, Path},
    routes::List,
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(sign_in))
        .routes(routes!(sign_out))
        .routes(routes!(me))
        .routes(routes!(create_link))
        .routes(routes!(list, end))
}

/// Start a browser session
///
/// The session that the browser had before ends.
#[utoipa::path(post, path = "/v1/sign-in", operation_id = "signIn", tag = "Sessions", request_body = SignIn,
    responses((status = 204, description = "The session cookie is set."),
        (status = 401, description = "The key or the link is not valid."),
        (status = 403, description = "The account is suspended.")))]
async fn sign_in(
    State(service): State<Service>,
    Extension(reservation): Extension<Reservation>,
    headers: HeaderMap,
    JsonBody(request): JsonBody<SignIn>,
) -> ApiResult<impl IntoResponse> {
    let is_framed = request.framed;
    let token = service
        .sign_in(request, |account| reservation.check_rate(account))
        .await?;
    if let Some(replaced) = session_token(&headers, &service) {
        // As the server: it may be another account's, whose audit log must not name this caller.
        RequestContext::default()
            .enter(service.sign_out(&replaced))
            .await?;
    }
    Ok((
        StatusCode::NO_CONTENT,
        [(SET_COOKIE, session_cookie(&service, &token, is_framed))],
    ))
}

/// End the browser session
#[utoipa::path(post, path = "/v1/sign-out", operation_id = "signOut", tag = "Sessions", security(("session" = [])),
    responses((status = 204, description = "The session is over.")))]
async fn sign_out(
    State(service): State<Service>,
    browser: Browser,
) -> ApiResult<impl IntoResponse> {
    service.sign_out(&browser.session_token).await?;
    Ok((
        StatusCode::NO_CONTENT,
        [(SET_COOKIE, ended_session_cookie(&service))],
    ))
}

#[derive(Serialize, ToSchema)]
struct Me {
    account: Account,
    /// Null for an unmetered account, and in a portal session.
    #[schema(required)]
    credits: Option<Credits>,
    /// What a browser sends as `x-csrf-token`. Null for an API key.
    #[schema(required)]
    csrf_token: Option<String>,
}

/// Read the caller's account
#[utoipa::path(get, path = "/v1/me", operation_id = "getMe", tag = "Sessions",
    security(("api_key" = []), ("session" = [])),
    responses((status = 200, description = "The account and its credits.", body = Me)))]
async fn me(State(service): State<Service>, signed_in: SignedIn) -> ApiResult<Json<Me>> {
    let csrf_token = signed_in
        .session_token
        .as_deref()
        .map(|token| service.csrf_token(token));
    let mut account = signed_in.account()?;
    if account.is_in_portal {
        account.monthly_credits = None;
    }
    Ok(Json(Me {
        credits: service
            .credits(&account)
            .await?
            .filter(|_| !account.is_in_portal),
        account,
        csrf_token,
    }))
}

/// Create a link to an account's portal or dashboard
///
/// Redirect your customer to it, or show it in a frame. It works once, within ten minutes.
#[utoipa::path(post, path = "/v1/accounts/{account_id}/sign-in-links", operation_id = "createSignInLink", tag = "Accounts",
    security(("operator_key" = []), ("service_key" = ["accounts"])), params(AccountPath),
    request_body = Option<SignInLinkRequest>,
    responses((status = 201, description = "The link.", body = SignInLink)))]
async fn create_link(
    State(service): State<Service>,
    operator: Operator,
    Path(path): Path<AccountPath>,
    OptionalJsonBody(request): OptionalJsonBody<SignInLinkRequest>,
) -> ApiResult<(StatusCode, Json<SignInLink>)> {
    let link =
        service.create_sign_in_link(&path.account_id, request, operator.service_key.as_deref());
    Ok((StatusCode::CREATED, Json(link.await?)))
}

/// List an account's sessions
#[utoipa::path(get, path = "/v1/accounts/{account_id}/sessions", operation_id = "listSessions", tag = "Accounts",
    security(("operator_key" = []), ("service_key" = ["accounts"])), params(AccountPath),
    responses((status = 200, description = "The newest hundred that have not ended.", body = List<OpenSession>)))]
async fn list(
    State(service): State<Service>,
    _: Operator,
    Path(path): Path<AccountPath>,
) -> ApiResult<Json<List<OpenSession>>> {
    let data = service
        .sessions(&service.account(&path.account_id).await?)
        .await?;
    Ok(Json(List { data }))
}

/// End an account's sessions
///
/// Every session and every unused link of the account stops working at once.
#[utoipa::path(delete, path = "/v1/accounts/{account_id}/sessions", operation_id = "endSessions", tag = "Accounts",
    security(("operator_key" = []), ("service_key" = ["accounts"])), params(AccountPath),
    responses((status = 204, description = "They are over.")))]
async fn end(
    State(service): State<Service>,
    _: Operator,
    Path(path): Path<AccountPath>,
) -> ApiResult<StatusCode> {
    service
        .end_sessions(&service.account(&path.account_id).await?)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
