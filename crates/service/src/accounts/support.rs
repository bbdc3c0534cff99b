//! What the operator looks up about customers, over all accounts.

use renderhook_model::{Account, AccountId, EventHead};
pub use renderhook_store::Usage;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Page, PageQuery, Result, Service, input::check_line};

/// As long as an idempotency key.
const MAX_SEARCH_LENGTH: usize = 255;
const USAGE_CAP: i64 = 100_000;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReferenceQuery {
    /// The exact reference or idempotency key.
    #[param(example = "INV-17")]
    pub reference: String,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
    /// Clamped to 1–100; 20 if left out.
    pub limit: Option<i64>,
}

/// An event, and whose it is.
#[derive(Serialize, ToSchema)]
pub struct FoundEvent {
    #[serde(flatten)]
    pub head: EventHead,
    pub account_id: AccountId,
    #[schema(required, example = "cus_123")]
    pub external_id: Option<String>,
    #[schema(example = "Acme")]
    pub account_name: String,
}

impl Service {
    /// Newest first.
    pub async fn events_with_reference(&self, query: ReferenceQuery) -> Result<Page<FoundEvent>> {
        let ReferenceQuery {
            reference,
            cursor,
            limit,
        } = query;
        check_line("reference", &reference, MAX_SEARCH_LENGTH)?;
        let reference = &reference;
        let fetch = |before, limit| async move {
            let events = self
                .store
                .events_with_reference(reference, before, limit)
                .await?;
            let found = events.into_iter().map(|event| FoundEvent {
                head: event.head,
                account_id: event.account_id,
                external_id: event.external_id,
                account_name: event.account_name,
            });
            renderhook_store::Result::Ok(found.collect())
        };
        let page = PageQuery { cursor, limit };
        page.newest_first(|event: &FoundEvent| event.head.id.seq(), fetch)
            .await
    }

    pub async fn usage(&self, account: &Account) -> Result<Usage> {
        Ok(self.store.usage(account, USAGE_CAP).await?)
    }
}
