//! The operator's page of service keys.

use askama::Template;
use axum::routing::{get, post};
use renderhook_api::{
    ApiResult,
    extract::{JsonBody, Path, Query},
};
use renderhook_model::{KeyStatus, Scope, ServiceKey};
use renderhook_service::{NewServiceKey, PageQuery};

use super::{Routes, Secret};
use crate::{
    done::Done,
    filters,
    frame::{OperatorVisit, Page},
};

const SCOPES: [(Scope, &str); 5] = [
    (Scope::Publish, "Publish events"),
    (
        Scope::Accounts,
        "Create and update accounts and event types, and open any account's portal",
    ),
    (
        Scope::Act,
        "Do anything that an account can, for any account",
    ),
    (Scope::Read, "Read any account's data"),
    (Scope::Metrics, "Read the metrics"),
];

pub fn routes() -> Routes {
    Routes::new()
        .route("/service-keys", get(list).post(create))
        .route("/service-keys/{id}/revoke", post(revoke))
}

#[derive(Template)]
#[template(path = "service-keys.html")]
struct List {
    keys: renderhook_service::Page<ServiceKey>,
}

async fn list(
    OperatorVisit(frame): OperatorVisit,
    Query(page): Query<PageQuery>,
) -> ApiResult<Page> {
    let keys = frame.service.service_keys(&page).await?;
    frame.page("Service keys", &List { keys })
}

async fn create(
    OperatorVisit(frame): OperatorVisit,
    JsonBody(request): JsonBody<NewServiceKey>,
) -> ApiResult<Done> {
    let once = frame.once();
    once.show_key(async move {
    let created = frame.service.create_service_key(request).await?;
    let dialog = Secret {
        title: "The new service key",
        advice: "Copy it now: it is not shown again. It reaches every account, so keep it on your own servers.",
        values: &[("Service key", &created.secret)],
    };
    frame.render(&dialog).map(Done::show)
    }).await
}

async fn revoke(OperatorVisit(frame): OperatorVisit, Path(id): Path) -> ApiResult<Done> {
    frame.service.revoke_service_key(&id).await?;
    Ok(Done::say("The key is revoked."))
}
