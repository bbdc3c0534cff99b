//! The routes, in the same areas as the operations. A handler names its caller, calls one operation, and picks the status.

mod accounts;
mod batches;
pub(crate) mod cluster;
mod designs;
pub(crate) mod not_built;
pub(crate) mod renders;
mod webhooks;

use renderhook_service::Service;
pub(crate) use renders::JOB_HEADER;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

type Routes = OpenApiRouter<Service>;

/// A list that is short enough to need no pages.
#[derive(Serialize, ToSchema)]
struct List<T> {
    data: Vec<T>,
}

pub(crate) fn all() -> Routes {
    Routes::new()
        .merge(accounts::routes())
        .merge(batches::routes())
        .merge(cluster::routes())
        .merge(designs::routes())
        .merge(renders::routes())
        .merge(webhooks::routes())
        .routes(routes!(crate::openapi::serve_document))
}
