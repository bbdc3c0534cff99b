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
mod import_map;
mod manual;
mod once;
mod pages;
mod portal;
mod wording;

use axum::{Router, middleware::from_fn_with_state, routing::get};
use renderhook_api::ApiError;
use renderhook_service::{Error, Service};

pub fn routes(service: &Service) -> Router<Service> {
    pages::routes()
        .merge(manual::routes())
        .merge(portal::routes())
        .route("/assets/{version}/{name}", get(assets::serve))
        .fallback(async || ApiError(Error::not_found()))
        .layer(from_fn_with_state(
            service.clone(),
            guard::around_every_page,
        ))
}
