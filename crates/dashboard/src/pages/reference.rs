//! The API reference: Swagger UI, showing the server's own OpenAPI document.

use askama::Template;
use axum::routing::get;
use renderhook_api::ApiResult;

use super::Routes;
use crate::{
    filters,
    frame::{Frame, Page},
};

pub fn routes() -> Routes {
    Routes::new().route("/reference", get(show))
}

#[derive(Template)]
#[template(path = "reference.html")]
struct Reference;

async fn show(frame: Frame) -> ApiResult<Page> {
    let page = frame.page("API reference", &Reference)?;
    Ok(page.with("swagger-ui.css").with("reference.css"))
}
