//! Accounts, their API keys, and sessions.

mod keys;
mod sessions;

use axum::{Json, extract::State, http::StatusCode};
use renderhook_model::{Account, AccountId};
use renderhook_service::{
    AccountPatch, AccountWithKey, ApiKeyWithSecret, NewAccount, NewApiKey, Page, PageQuery,
    Service, SignInLink,
};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    ApiResult,
    auth::Operator,
    extract::{Idempotency, JsonBody, Path, Query, Replayed},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .merge(keys::routes())
        .merge(sessions::routes())
        .routes(routes!(create, list))
        .routes(routes!(read, update, erase))
        .routes(routes!(create_key))
        .routes(routes!(create_sign_in_link))
}

/// Create an account
#[utoipa::path(post, path = "/v1/accounts", operation_id = "createAccount", tag = "Accounts",
    security(("operator_key" = [])), request_body = NewAccount,
    params(("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255,
        description = "The same key and request give the same account again, without its API key.")),
    responses((status = 201, description = "The account and its first API key.", body = AccountWithKey),
        (status = 409, description = "The idempotency key was used with another request.")))]
async fn create(
    State(service): State<Service>,
    _: Operator,
    Idempotency(key): Idempotency,
    JsonBody(request): JsonBody<NewAccount>,
) -> ApiResult<(StatusCode, Replayed, Json<AccountWithKey>)> {
    let created = service.create_account(request, key).await?;
    Ok((
        StatusCode::CREATED,
        Replayed(created.is_replay),
        Json(created.value),
    ))
}

/// List accounts
#[utoipa::path(get, path = "/v1/accounts", operation_id = "listAccounts", tag = "Accounts",
    security(("operator_key" = [])), params(PageQuery),
    responses((status = 200, description = "Newest first.", body = Page<Account>)))]
async fn list(
    State(service): State<Service>,
    _: Operator,
    Query(page): Query<PageQuery>,
) -> ApiResult<Json<Page<Account>>> {
    Ok(Json(service.accounts(&page).await?))
}

/// Read an account
#[utoipa::path(get, path = "/v1/accounts/{account_id}", operation_id = "getAccount", tag = "Accounts",
    security(("operator_key" = [])), params(("account_id" = inline(AccountId), Path)),
    responses((status = 200, description = "The account.", body = Account)))]
async fn read(
    State(service): State<Service>,
    _: Operator,
    Path(id): Path,
) -> ApiResult<Json<Account>> {
    Ok(Json(service.account(&id).await?))
}

/// Rename, meter, suspend or reactivate an account
///
/// Suspension refuses its keys, sessions and download links, and holds its deliveries. Its events are still accepted.
#[utoipa::path(patch, path = "/v1/accounts/{account_id}", operation_id = "updateAccount", tag = "Accounts",
    security(("operator_key" = [])), params(("account_id" = inline(AccountId), Path)), request_body = AccountPatch,
    responses((status = 200, description = "The account as it is now.", body = Account)))]
async fn update(
    State(service): State<Service>,
    _: Operator,
    Path(id): Path,
    JsonBody(patch): JsonBody<AccountPatch>,
) -> ApiResult<Json<Account>> {
    Ok(Json(service.update_account(&id, patch).await?))
}

/// Erase a suspended account and all that it owns
#[utoipa::path(delete, path = "/v1/accounts/{account_id}", operation_id = "deleteAccount", tag = "Accounts",
    security(("operator_key" = [])), params(("account_id" = inline(AccountId), Path)),
    responses((status = 204, description = "It is gone."), (status = 409, description = "It is not suspended.")))]
async fn erase(
    State(service): State<Service>,
    _: Operator,
    Path(id): Path,
) -> ApiResult<StatusCode> {
    service.erase_account(&id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Create an API key for an account
#[utoipa::path(post, path = "/v1/accounts/{account_id}/keys", operation_id = "createAccountKey", tag = "Accounts",
    security(("operator_key" = [])), params(("account_id" = inline(AccountId), Path)), request_body = NewApiKey,
    responses((status = 201, description = "The key, with its secret.", body = ApiKeyWithSecret),
        (status = 409, description = "The account has ten active keys.")))]
async fn create_key(
    State(service): State<Service>,
    _: Operator,
    Path(id): Path,
    JsonBody(request): JsonBody<NewApiKey>,
) -> ApiResult<(StatusCode, Json<ApiKeyWithSecret>)> {
    Ok((
        StatusCode::CREATED,
        Json(
            service
                .create_key(&service.account(&id).await?, request)
                .await?,
        ),
    ))
}

/// Create a link that opens an account's dashboard once
#[utoipa::path(post, path = "/v1/accounts/{account_id}/sign-in-links", operation_id = "createSignInLink",
    tag = "Accounts", security(("operator_key" = [])), params(("account_id" = inline(AccountId), Path)),
    responses((status = 201, description = "The link, good for ten minutes.", body = SignInLink)))]
async fn create_sign_in_link(
    State(service): State<Service>,
    _: Operator,
    Path(id): Path,
) -> ApiResult<(StatusCode, Json<SignInLink>)> {
    Ok((
        StatusCode::CREATED,
        Json(service.create_sign_in_link(&id).await?),
    ))
}
