//! A node's health and metrics.

use axum::{Json, extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use renderhook_service::Service;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::{ApiResult, auth::Operator};

pub(crate) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(live))
        .routes(routes!(ready))
        .routes(routes!(metrics))
}

#[derive(Serialize, ToSchema)]
struct Health {
    #[schema(example = "ok")]
    status: &'static str,
}

const OK: Json<Health> = Json(Health { status: "ok" });

/// Check that the process is alive
#[utoipa::path(get, path = "/healthz", operation_id = "getLiveness", tag = "Server",
    responses((status = 200, description = "It is.", body = Health)))]
async fn live() -> Json<Health> {
    OK
}

/// Check the store and the workers
#[utoipa::path(get, path = "/readyz", operation_id = "getReadiness", tag = "Server",
    responses((status = 200, description = "This node can take requests.", body = Health)))]
async fn ready(State(service): State<Service>) -> ApiResult<Json<Health>> {
    service.check_ready().await?;
    Ok(OK)
}

/// Read the metrics
#[utoipa::path(get, path = "/metrics", operation_id = "getMetrics", tag = "Server", security(("operator_key" = []), ("service_key" = ["metrics"])),
    responses((status = 200, description = "Prometheus text.", body = String, content_type = "application/openmetrics-text")))]
async fn metrics(State(service): State<Service>, _: Operator) -> ApiResult<impl IntoResponse> {
    Ok((
        [(
            CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        service.metrics().await?,
    ))
}
