//! The forms for a destination's description, limits and extra headers.

use std::collections::BTreeMap;

use axum::routing::post;
use base64::{Engine, prelude::BASE64_STANDARD};
use renderhook_api::{
    ApiResult,
    extract::{JsonBody, Path},
};
use renderhook_service::{Edit, Error, SettingsPatch};
use serde::Deserialize;

use super::Routes;
use crate::{done::Done, frame::Visit};

pub fn routes() -> Routes {
    Routes::new()
        .route("/webhooks/{id}/options", post(update))
        .route("/webhooks/{id}/headers", post(set_header))
        .route("/webhooks/{id}/basic-auth", post(set_basic_auth))
        .route("/webhooks/{id}/headers/{name}/remove", post(remove_header))
}

async fn update(
    visit: Visit,
    Path(id): Path,
    JsonBody(Edit { changes, base }): JsonBody<Edit<SettingsPatch>>,
) -> ApiResult<Done> {
    let patch = SettingsPatch { base, ..changes };
    let service = &visit.service;
    service
        .update_webhook_settings(&visit.account, &id, patch)
        .await?;
    Ok(Done::say("Saved."))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    name: String,
    value: String,
}

async fn set_header(
    visit: Visit,
    Path(id): Path,
    JsonBody(header): JsonBody<Header>,
) -> ApiResult<Done> {
    change_header(&visit, &id, header.name, Some(header.value)).await?;
    Ok(Done::say("The header is saved."))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BasicAuth {
    user: String,
    password: String,
}

async fn set_basic_auth(
    visit: Visit,
    Path(id): Path,
    JsonBody(BasicAuth { user, password }): JsonBody<BasicAuth>,
) -> ApiResult<Done> {
    if user.contains(':') {
        return Err(Error::invalid_value("user", "A user name cannot hold a colon.").into());
    }
    let credentials = BASE64_STANDARD.encode(format!("{user}:{password}"));
    let value = Some(format!("Basic {credentials}"));
    change_header(&visit, &id, "Authorization".into(), value).await?;
    Ok(Done::say(
        "Basic auth is saved, as the Authorization header.",
    ))
}

async fn remove_header(visit: Visit, Path((id, name)): Path<(String, String)>) -> ApiResult<Done> {
    change_header(&visit, &id, name, None).await?;
    Ok(Done::say("The header is removed."))
}

async fn change_header(
    visit: &Visit,
    id: &str,
    name: String,
    value: Option<String>,
) -> ApiResult<()> {
    let patch = SettingsPatch {
        headers: Some(BTreeMap::from([(name, value)])),
        ..SettingsPatch::default()
    };
    let service = &visit.service;
    service
        .update_webhook_settings(&visit.account, id, patch)
        .await?;
    Ok(())
}
