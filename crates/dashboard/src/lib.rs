//! The dashboard: pages over the operations.
//!
//! A page is a template from `templates/` in the common frame. A write is a JSON `POST` that responds with a
//! [`Done`](done::Done), which `assets/actions.js` acts on. Both fail with the API's errors.

mod assets;
mod chart;
mod done;
mod filters;
mod frame;
mod guard;
mod pages;
mod wording;

use axum::{Router, middleware::from_fn, routing::get};
use renderhook_api::ApiError;
use renderhook_service::{Error, Service};

pub fn routes() -> Router<Service> {
    pages::routes()
        .route("/assets/{version}/{name}", get(assets::serve))
        .fallback(async || ApiError(Error::not_found()))
        .layer(from_fn(guard::around_every_page))
}
