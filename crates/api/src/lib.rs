//! The HTTP API: a thin face over the operations.

pub mod auth;
mod envelope;
mod error;
pub mod extract;
mod holdings;
mod incoming;
mod listener;
mod openapi;
mod routes;

use axum::Router;
pub use error::{ApiError, ApiResult};
use holdings::Holdings;
pub use listener::serve;
pub use openapi::document as openapi;
use renderhook_service::Service;
pub use routes::renders::file_answer;

/// Everything that a node answers. `faces` are served beside the API, under the same limits, request ids and log.
pub fn app(service: Service, faces: Router<Service>) -> Router {
    let router = match service.config.roles.api {
        true => Router::from(routes::all()).merge(faces),
        false => routes::health::routes().into(),
    };
    let capacity = holdings::Capacity::new(service.config.sockets.incoming);
    router
        .layer(axum::middleware::from_fn_with_state(
            capacity,
            envelope::around_every_request,
        ))
        .with_state(service)
}
