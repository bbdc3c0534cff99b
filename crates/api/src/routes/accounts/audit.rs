use axum::{Json, extract::State};
use renderhook_model::AuditEntry;
use renderhook_service::{AuditQuery, Caller, Page, Service};
use utoipa_axum::routes;

use super::Routes;
use crate::{ApiResult, auth::SignedIn, extract::Query};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list))
}

/// Read the audit log
///
/// Who changed an account, a key, a session, a destination or its secret, and when. The operator sees every entry, and
/// an account sees its own. Entries hold ids and the names of fields, never a value, and are retained for a year.
#[utoipa::path(get, path = "/v1/audit-log", operation_id = "listAuditLog", tag = "Audit log",
    security(("operator_key" = []), ("api_key" = []), ("session" = [])), params(AuditQuery),
    responses((status = 200, description = "Newest first.", body = Page<AuditEntry>)))]
async fn list(
    State(service): State<Service>,
    signed_in: SignedIn,
    Query(query): Query<AuditQuery>,
) -> ApiResult<Json<Page<AuditEntry>>> {
    let owner = match signed_in.caller {
        Caller::Account(account) | Caller::Acting(account) => Some(account),
        Caller::Operator | Caller::Service(_) => None,
    };
    Ok(Json(service.audit_log(owner.as_ref(), query).await?))
}
