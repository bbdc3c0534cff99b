//! The HTTP API: a thin layer over the operations.

pub mod auth;
mod envelope;
mod error;
mod examples;
pub mod extract;
mod generators;

mod limits;
mod listener;
mod observing;
mod openapi;
mod routes;

use axum::Router;
pub use error::{ApiError, ApiResult, ShownError, status_and_code};
use limits::{AccountLimits, Reservation};
pub use listener::serve;
pub use openapi::document as openapi;
use renderhook_service::Service;
pub use routes::renders::file_response;

/// Everything that a node serves. `front_ends` are served beside the API, under the same limits, request ids and log.
pub fn app(service: Service, front_ends: Router<Service>) -> Router {
    let router = match service.config.roles.api {
        true => Router::from(routes::all())
            .merge(routes::not_built::routes())
            .merge(front_ends),
        false => routes::cluster::routes().into(),
    };
    observing::start_counters_at_zero(&service);
    let limits = AccountLimits::new(&service.config);
    router
        .layer(axum::middleware::from_fn_with_state(
            (service.clone(), limits),
            envelope::around_every_request,
        ))
        .with_state(service)
}
