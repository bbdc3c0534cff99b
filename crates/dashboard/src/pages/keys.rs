use askama::Template;
use axum::routing::{get, post};
use renderhook_api::{
    ApiResult,
    extract::{JsonBody, Path, Query},
};
use renderhook_model::{ApiKey, KeyStatus};
use renderhook_service::{ApiKeyWithSecret, NewApiKey, PageQuery};

use super::{Routes, Secret};
use crate::{
    done::Done,
    filters,
    frame::{Frame, Page, Visit},
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/keys", get(list).post(create))
        .route("/keys/{id}/revoke", post(revoke))
}

#[derive(Template)]
#[template(path = "keys.html")]
struct Keys {
    keys: renderhook_service::Page<ApiKey>,
}

async fn list(visit: Visit, Query(page): Query<PageQuery>) -> ApiResult<Page> {
    visit.page(
        "API keys",
        &Keys {
            keys: visit.service.keys(&visit.account, &page).await?,
        },
    )
}

async fn create(visit: Visit, JsonBody(request): JsonBody<NewApiKey>) -> ApiResult<Done> {
    let ApiKeyWithSecret { secret, .. } = visit.service.create_key(&visit.account, request).await?;
    show_key(&visit, &secret)
}

pub fn show_key(frame: &Frame, key: &str) -> ApiResult<Done> {
    let advice =
        "Copy it now: it is not shown again. Keep it on a server, never in a web page or an app.";
    frame
        .render(&Secret {
            title: "The new API key",
            advice,
            values: &[("API key", key)],
        })
        .map(Done::show)
}

async fn revoke(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    visit.service.revoke_key(&visit.account, &id).await?;
    Ok(Done::say("The key is revoked."))
}
