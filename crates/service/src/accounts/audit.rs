//! Reads the audit log. The store writes it, with each change.

use renderhook_model::{Account, AuditAction, AuditEntry};
use renderhook_store::AuditFilter;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{Error, Page, PageQuery, Result, Service, input::check_line};

const MAX_ID_LENGTH: usize = 256;

#[derive(Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AuditQuery {
    /// For the operator: only this account's entries. An id works even after its account has been erased; an external id does not.
    #[param(example = "cus_123")]
    pub account_id: Option<String>,
    /// Only changes to the account, key, session or destination with this id.
    #[param(example = "wh_0b7f3c1e5a2d4e6f8a9b0c1d2e3f4a5b")]
    pub target_id: Option<String>,
    /// Only this kind of change.
    #[param(inline)]
    pub action: Option<AuditAction>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
    /// Clamped to 1–100; 20 if left out.
    pub limit: Option<i64>,
}

impl Service {
    /// Newest first. `owner` is the account that is asking, or `None` for the operator.
    pub async fn audit_log(
        &self,
        owner: Option<&Account>,
        query: AuditQuery,
    ) -> Result<Page<AuditEntry>> {
        let account = match (owner, &query.account_id) {
            (Some(_), Some(_)) => {
                let message = "An account sees only its own entries. Leave account_id out.";
                return Err(Error::invalid_value("account_id", message));
            }
            (None, Some(id)) => Some(self.resolve_account_id(id).await?),
            (owner, None) => owner.map(|owner| owner.id),
        };
        if let Some(id) = &query.target_id {
            check_line("target_id", id, MAX_ID_LENGTH)?;
        }
        let filter = AuditFilter {
            account,
            target_id: query.target_id.as_deref(),
            action: query.action,
        };
        let page = PageQuery {
            cursor: query.cursor,
            limit: query.limit,
        };
        page.newest_first(
            |entry: &AuditEntry| entry.seq,
            |before, limit| self.store.audit_entries(filter, before, limit),
        )
        .await
    }
}
