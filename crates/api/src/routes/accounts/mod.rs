//! Accounts, their API keys, and sessions.

mod assistants;
mod audit;
mod keys;
mod service_keys;
mod sessions;

use axum::{Json, extract::State, http::StatusCode};
use renderhook_model::Account;
use renderhook_service::{
    AccountPatch, AccountWithKey, ApiKeyWithSecret, NewAccount, NewApiKey, Page, PageQuery, Service,
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    ApiResult,
    auth::Operator,
    extract::{Idempotency, JsonBody, Path, Query, Replayed},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .merge(assistants::routes())
        .merge(audit::routes())
        .merge(keys::routes())
        .merge(service_keys::routes())
        .merge(sessions::routes())
        .routes(routes!(create, list))
        .routes(routes!(read, update, erase))
        .routes(routes!(create_key))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct AccountPath {
    /// The account's id or external id.
    #[param(example = "cus_123")]
    account_id: String,
}

/// Create an account
///
/// With an `external_id` it is safe to repeat, so you can call it before each use of a customer.
#[utoipa::path(post, path = "/v1/accounts", operation_id = "createAccount", tag = "Accounts",
    security(("operator_key" = []), ("service_key" = ["accounts"])), request_body = NewAccount,
    params(("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255,
        description = "The same key and request give the same account again, without its API key.")),
    responses((status = 201, description = "The account and its first API key.", body = AccountWithKey),
        (status = 200, description = "The account that has this external id already, unchanged and without a key.", body = AccountWithKey),
        (status = 409, description = "The idempotency key was used with another request.")))]
async fn create(
    State(service): State<Service>,
    _: Operator,
    Idempotency(key): Idempotency,
    JsonBody(request): JsonBody<NewAccount>,
) -> ApiResult<(StatusCode, Replayed, Json<AccountWithKey>)> {
    let created = service.create_account(request, key).await?;
    let status = if created.value.existed {
        StatusCode::OK
    } else {
        StatusCode::CREATED
    };
    Ok((status, Replayed(created.is_replay), Json(created.value)))
}

/// List accounts
#[utoipa::path(get, path = "/v1/accounts", operation_id = "listAccounts", tag = "Accounts",
    security(("operator_key" = []), ("service_key" = ["accounts"])), params(PageQuery),
    responses((status = 200, description = "Newest first, without the system account.", body = Page<Account>)))]
async fn list(
    State(service): State<Service>,
    _: Operator,
    Query(page): Query<PageQuery>,
) -> ApiResult<Json<Page<Account>>> {
    Ok(Json(service.accounts(&page).await?))
}

/// Read an account
#[utoipa::path(get, path = "/v1/accounts/{account_id}", operation_id = "getAccount", tag = "Accounts",
    security(("operator_key" = []), ("service_key" = ["accounts"])), params(AccountPath),
    responses((status = 200, description = "The account.", body = Account)))]
async fn read(
    State(service): State<Service>,
    _: Operator,
    Path(path): Path<AccountPath>,
) -> ApiResult<Json<Account>> {
    Ok(Json(service.account(&path.account_id).await?))
}

/// Rename, meter, suspend or reactivate an account
///
/// Suspension ends its sessions, refuses its keys and download links, and holds its deliveries. Its events are still accepted.
#[utoipa::path(patch, path = "/v1/accounts/{account_id}", operation_id = "updateAccount", tag = "Accounts",
    security(("operator_key" = []), ("service_key" = ["accounts"])), params(AccountPath), request_body = AccountPatch,
    responses((status = 200, description = "The account as it is now.", body = Account),
        (status = 409, description = "Another account has that external id.")))]
async fn update(
    State(service): State<Service>,
    _: Operator,
    Path(path): Path<AccountPath>,
    JsonBody(patch): JsonBody<AccountPatch>,
) -> ApiResult<Json<Account>> {
    Ok(Json(service.update_account(&path.account_id, patch).await?))
}

/// Erase a suspended account and all that it owns
#[utoipa::path(delete, path = "/v1/accounts/{account_id}", operation_id = "deleteAccount", tag = "Accounts",
    security(("operator_key" = [])), params(AccountPath),
    responses((status = 204, description = "It is gone."), (status = 409, description = "It is not suspended, or is the system account.")))]
async fn erase(
    State(service): State<Service>,
    _: Operator,
    Path(path): Path<AccountPath>,
) -> ApiResult<StatusCode> {
    service.erase_account(&path.account_id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Create an API key for an account
#[utoipa::path(post, path = "/v1/accounts/{account_id}/keys", operation_id = "createAccountKey", tag = "Accounts",
    security(("operator_key" = [])), params(AccountPath), request_body = NewApiKey,
    responses((status = 201, description = "The key, with its secret.", body = ApiKeyWithSecret),
        (status = 409, description = "The account has ten active keys.")))]
async fn create_key(
    State(service): State<Service>,
    _: Operator,
    Path(path): Path<AccountPath>,
    JsonBody(request): JsonBody<NewApiKey>,
) -> ApiResult<(StatusCode, Json<ApiKeyWithSecret>)> {
    Ok((
        StatusCode::CREATED,
        Json(
            service
                .create_key(&service.account(&path.account_id).await?, request)
                .await?,
        ),
    ))
}
