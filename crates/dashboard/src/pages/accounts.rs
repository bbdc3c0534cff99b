//! The operator's pages of accounts.

use askama::Template;
use axum::routing::{get, post};
use renderhook_api::{
    ApiResult,
    extract::{Idempotency, JsonBody, Path, Query},
};
use renderhook_model::{
    Account, AccountStatus, ApiKey, Credits, KeyStatus, OpenSession, SYSTEM_ACCOUNT,
};
use renderhook_service::{
    AccountPatch, Edit, Error, NewAccount, NewApiKey, PageQuery, SignInLinkRequest, Usage,
    WebhookHealth,
};

use super::{
    Routes, Search, Secret,
    keys::{self, show_key},
};
use crate::{
    done::Done,
    filters,
    frame::{Frame, OperatorVisit, Page},
    wording,
};

const UNMETERED: Option<i64> = None;

pub fn routes() -> Routes {
    Routes::new()
        .route("/accounts", get(list).post(create))
        .route("/accounts/{id}", get(show).post(update))
        .route("/accounts/{id}/suspend", post(suspend))
        .route("/accounts/{id}/activate", post(activate))
        .route("/accounts/{id}/erase", post(erase))
        .route("/accounts/{id}/keys", post(create_key))
        .route("/accounts/{id}/keys/{key}/revoke", post(revoke_key))
        .route("/accounts/{id}/end-sessions", post(end_sessions))
        .route("/accounts/{id}/sign-in-links", post(create_link))
}

#[derive(Template)]
#[template(path = "accounts/list.html")]
struct List<'a> {
    search: &'a str,
    accounts: renderhook_service::Page<Account>,
}

async fn list(
    OperatorVisit(frame): OperatorVisit,
    Query(Search { q, cursor }): Query<Search>,
) -> ApiResult<Page> {
    let search = q.trim();
    let page = PageQuery {
        cursor,
        limit: Some(25),
    };
    let accounts = match search {
        "" => frame.service.accounts(&page).await?,
        _ => frame.service.search_accounts(search, &page).await?,
    };
    frame.page("Accounts", &List { search, accounts })
}

#[derive(Template)]
#[template(path = "accounts/account.html")]
struct Details<'a> {
    account: &'a Account,
    webhooks: Vec<WebhookHealth>,
    usage: Usage,
    credits: Option<Credits>,
    keys: Vec<ApiKey>,
    sessions: Vec<OpenSession>,
}

async fn show(OperatorVisit(frame): OperatorVisit, Path(id): Path) -> ApiResult<Page> {
    let account = &frame.service.account(&id).await?;
    let newest = PageQuery {
        cursor: None,
        limit: Some(100),
    };
    frame.page(
        &account.name,
        &Details {
            account,
            webhooks: frame.service.webhooks_health(account).await?,
            usage: frame.service.usage(account).await?,
            credits: frame.service.credits(account).await?,
            keys: frame.service.keys(account, &newest).await?.data,
            sessions: frame.service.sessions(account).await?,
        },
    )
}

async fn create(
    OperatorVisit(frame): OperatorVisit,
    Idempotency(key): Idempotency,
    JsonBody(request): JsonBody<NewAccount>,
) -> ApiResult<Done> {
    let created = frame.service.create_account(request, key).await?.value;
    if created.existed {
        let message = "Another account has this external id.";
        return Err(Error::invalid_value("external_id", message).into());
    }
    let done = match &created.api_key {
        Some(key) => show_key(&frame, key)?,
        None => Done::say(
            "The account was created by your earlier try. Its key cannot be shown again, so create a new one.",
        ),
    };
    Ok(done.then_go(format!("/accounts/{}", created.account.id)))
}

async fn update(
    OperatorVisit(frame): OperatorVisit,
    Path(id): Path,
    JsonBody(Edit { changes, base }): JsonBody<Edit<AccountPatch>>,
) -> ApiResult<Done> {
    let patch = AccountPatch { base, ..changes };
    frame.service.update_account(&id, patch).await?;
    Ok(Done::say("Saved."))
}

async fn suspend(OperatorVisit(frame): OperatorVisit, Path(id): Path) -> ApiResult<Done> {
    set_status(&frame, &id, AccountStatus::Suspended).await
}

async fn activate(OperatorVisit(frame): OperatorVisit, Path(id): Path) -> ApiResult<Done> {
    set_status(&frame, &id, AccountStatus::Active).await
}

async fn set_status(frame: &Frame, id: &str, status: AccountStatus) -> ApiResult<Done> {
    frame
        .service
        .update_account(
            id,
            AccountPatch {
                status: Some(status),
                ..AccountPatch::default()
            },
        )
        .await?;
    Ok(Done::say(format!("The account is {status}.")))
}

async fn erase(OperatorVisit(frame): OperatorVisit, Path(id): Path) -> ApiResult<Done> {
    frame.service.erase_account(&id).await?;
    Ok(Done::say("The account is erased.").then_go("/accounts"))
}

async fn create_key(
    OperatorVisit(frame): OperatorVisit,
    Path(id): Path,
    JsonBody(request): JsonBody<NewApiKey>,
) -> ApiResult<Done> {
    let account = frame.service.account(&id).await?;
    keys::create_for(frame, account, request).await
}

async fn create_link(
    OperatorVisit(frame): OperatorVisit,
    Path(id): Path,
    JsonBody(request): JsonBody<SignInLinkRequest>,
) -> ApiResult<Done> {
    let link = frame
        .service
        .create_sign_in_link(&id, request, None)
        .await?;
    let advice = "It works once, within ten minutes. \
                  To use it yourself and stay signed in here, open it in a private window.";
    frame
        .render(&Secret {
            title: "A sign-in link",
            advice,
            values: &[("Link", &link.url)],
        })
        .map(Done::show)
}

async fn revoke_key(
    OperatorVisit(frame): OperatorVisit,
    Path((id, key)): Path<(String, String)>,
) -> ApiResult<Done> {
    let account = frame.service.account(&id).await?;
    frame.service.revoke_key(&account, &key).await?;
    Ok(Done::say("The key is revoked."))
}

async fn end_sessions(OperatorVisit(frame): OperatorVisit, Path(id): Path) -> ApiResult<Done> {
    frame
        .service
        .end_sessions(&frame.service.account(&id).await?)
        .await?;
    Ok(Done::say("Its sessions and links have ended."))
}
