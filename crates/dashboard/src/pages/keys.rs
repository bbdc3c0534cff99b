use askama::Template;
use axum::routing::{get, post};
use renderhook_api::{
    ApiResult,
    extract::{JsonBody, Path, Query},
};
use renderhook_model::{Account, ApiKey, KeyId, KeyStatus};
use renderhook_service::{NewApiKey, PageQuery};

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
    /// The one that this session was opened with.
    own_key: Option<KeyId>,
}

async fn list(visit: Visit, Query(page): Query<PageQuery>) -> ApiResult<Page> {
    let keys = Keys {
        keys: visit.service.keys(&visit.account, &page).await?,
        own_key: visit.service.key_of_session(&visit.session_token).await?,
    };
    visit.page("API keys", &keys)
}

async fn create(visit: Visit, JsonBody(request): JsonBody<NewApiKey>) -> ApiResult<Done> {
    create_for(visit.frame, visit.account, request).await
}

pub async fn create_for(frame: Frame, account: Account, request: NewApiKey) -> ApiResult<Done> {
    let once = frame.once();
    once.show_key(async move {
        let key = frame.service.create_key(&account, request).await?;
        show_key(&frame, &key.secret)
    })
    .await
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
