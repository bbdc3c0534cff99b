//! The consent page of OAuth, and the assistants that it has connected.

use askama::Template;
use axum::{
    http::Uri,
    routing::{get, post},
};
use renderhook_api::{
    ApiResult,
    extract::{Path, Query},
};
use renderhook_model::Grant;
use renderhook_service::{AuthorizationRequest, Consent};

use super::Routes;
use crate::{
    done::Done,
    filters,
    frame::{Page, Visit},
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/assistants", get(list))
        .route("/assistants/{id}/revoke", post(revoke))
        .route("/oauth/authorize", get(ask))
        .route("/oauth/authorize/allow", post(allow))
        .route("/oauth/authorize/deny", post(deny))
}

#[derive(Template)]
#[template(path = "assistants/list.html")]
struct List {
    grants: Vec<Grant>,
}

async fn list(visit: Visit) -> ApiResult<Page> {
    let grants = visit.service.assistants(&visit.account).await?;
    visit.page("Assistants", &List { grants })
}

async fn revoke(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    visit.service.revoke_assistant(&visit.account, &id).await?;
    Ok(Done::say("The assistant is disconnected."))
}

#[derive(Template)]
#[template(path = "assistants/consent.html")]
struct ConsentPage<'a> {
    consent: Consent,
    account_name: &'a str,
    /// The request, which the decision repeats so that it is checked again.
    query: &'a str,
}

async fn ask(
    visit: Visit,
    uri: Uri,
    Query(request): Query<AuthorizationRequest>,
) -> ApiResult<Page> {
    let page = ConsentPage {
        consent: visit.service.check_authorization(request).await?,
        account_name: &visit.account.name,
        query: uri.query().unwrap_or_default(),
    };
    visit.page("Connect an assistant", &page)
}

async fn allow(visit: Visit, Query(request): Query<AuthorizationRequest>) -> ApiResult<Done> {
    let consent = visit.service.check_authorization(request).await?;
    let url = visit
        .service
        .approve(&visit.account, &visit.session_token, consent)
        .await?;
    Ok(Done::default().then_go(url))
}

async fn deny(visit: Visit, Query(request): Query<AuthorizationRequest>) -> ApiResult<Done> {
    let consent = visit.service.check_authorization(request).await?;
    Ok(Done::default().then_go(visit.service.deny(consent)))
}
