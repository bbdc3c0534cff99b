use axum::{
    Json,
    extract::State,
    http::{StatusCode, header::SET_COOKIE},
    response::IntoResponse,
};
use renderhook_model::{Account, Credits};
use renderhook_service::{Service, SignIn};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    ApiResult,
    auth::{Browser, SignedIn, session_cookie},
    extract::JsonBody,
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(sign_in))
        .routes(routes!(sign_out))
        .routes(routes!(me))
}

/// Start a browser session
#[utoipa::path(post, path = "/v1/sign-in", operation_id = "signIn", tag = "Sessions", request_body = SignIn,
    responses((status = 204, description = "The session cookie is set."),
        (status = 401, description = "The key or the link is not valid."),
        (status = 403, description = "The account is suspended.")))]
async fn sign_in(
    State(service): State<Service>,
    JsonBody(request): JsonBody<SignIn>,
) -> ApiResult<impl IntoResponse> {
    let token = service.sign_in(request).await?;
    Ok((
        StatusCode::NO_CONTENT,
        [(SET_COOKIE, session_cookie(&service, Some(&token)))],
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
        [(SET_COOKIE, session_cookie(&service, None))],
    ))
}

#[derive(Serialize, ToSchema)]
struct Me {
    account: Account,
    /// Null for an unmetered account.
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
    let account = signed_in.account()?;
    Ok(Json(Me {
        credits: service.credits(&account).await?,
        account,
        csrf_token,
    }))
}
