//! One module a resource. A handler names its caller, calls one operation, and picks the status.

mod accounts;
mod brand_kits;
mod deliveries;
mod events;
pub(crate) mod health;
mod keys;
pub(crate) mod renders;
mod sessions;
mod templates;
mod webhooks;

use renderhook_service::Service;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

type Routes = OpenApiRouter<Service>;

/// A list that is short enough to need no pages.
#[derive(Serialize, ToSchema)]
struct List<T> {
    data: Vec<T>,
}

#[rustfmt::skip]
pub(crate) fn all() -> Routes {
    Routes::new()
        .merge(accounts::routes())
        .merge(brand_kits::routes())
        .merge(deliveries::routes())
        .merge(events::routes())
        .merge(health::routes())
        .merge(keys::routes())
        .merge(renders::routes())
        .merge(sessions::routes())
        .merge(templates::routes())
        .merge(webhooks::routes())
        .routes(routes!(crate::openapi::serve_document))
}
