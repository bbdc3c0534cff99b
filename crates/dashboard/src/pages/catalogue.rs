//! The event catalogue: each type's schema and example, and code that verifies a request.

use askama::Template;
use axum::routing::{get, post};
use renderhook_api::{ApiResult, extract::Path};
use renderhook_model::{EventType, is_built_in_event};
use renderhook_service::EventTypePatch;

use super::{Routes, events::indent};
use crate::{
    done::Done,
    frame::{Frame, OperatorVisit, Page},
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/event-types", get(show))
        .route("/event-types/{name}/archive", post(archive))
        .route("/event-types/{name}/restore", post(restore))
}

#[derive(Template)]
#[template(path = "catalogue.html")]
struct Catalogue {
    types: Vec<EventType>,
    is_operator: bool,
}

async fn show(frame: Frame) -> ApiResult<Page> {
    let types = match &frame.viewer {
        Some(account) => frame.service.catalogue(account, frame.is_portal()).await?,
        None => frame.service.all_event_types(true).await?,
    };
    let is_operator = frame.viewer.is_none();
    frame.page("Event catalogue", &Catalogue { types, is_operator })
}

async fn archive(OperatorVisit(frame): OperatorVisit, Path(name): Path) -> ApiResult<Done> {
    set_archived(&frame, &name, true).await?;
    Ok(Done::say("Archived. Destinations that have it keep it."))
}

async fn restore(OperatorVisit(frame): OperatorVisit, Path(name): Path) -> ApiResult<Done> {
    set_archived(&frame, &name, false).await?;
    Ok(Done::say("Restored."))
}

async fn set_archived(frame: &Frame, name: &str, archived: bool) -> ApiResult<EventType> {
    let patch = EventTypePatch {
        archived: Some(archived),
        ..EventTypePatch::default()
    };
    Ok(frame.service.update_event_type(name, patch).await?)
}
