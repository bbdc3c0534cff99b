//! Which customers are in trouble, for the operator.

use renderhook_model::{Account, BacklogView, TextSearch};
use renderhook_store::BacklogEntry;

use super::activity::{BacklogSize, COUNT_CAP, LIST_COUNT_CAP, WebhookHealth};
use crate::{Page, PageQuery, Result, Service};

impl Service {
    pub async fn backlog_size(&self) -> Result<BacklogSize> {
        Ok(self.store.backlog_size(COUNT_CAP).await?)
    }

    /// Outages that are going on come first. `text` is part of a URL, or of an account's name or ids.
    pub async fn backlog_webhooks(
        &self,
        view: BacklogView,
        text: &str,
        page: &PageQuery,
    ) -> Result<Page<(Account, WebhookHealth)>> {
        let fetch = |before, limit: i64| async move {
            let to_read = if text.is_empty() { limit } else { i64::MAX };
            let mut entries = self.store.backlog_entries(view, before, to_read).await?;
            let search = TextSearch::new(text);
            entries.retain(|entry| search.is_in(&entry.search_text));
            renderhook_store::Result::Ok(entries)
        };
        let entries = page
            .newest_first(|entry: &BacklogEntry| entry.position, fetch)
            .await?;
        let mut data = Vec::new();
        for entry in entries.data {
            let account = self.store.account_by_seq(entry.account).await?;
            let webhook = self.store.webhook(entry.account, entry.webhook_id).await?;
            if let Some((account, webhook)) = account.zip(webhook) {
                data.push((account, self.health_of(webhook, LIST_COUNT_CAP).await?));
            }
        }
        Ok(Page {
            data,
            next_cursor: entries.next_cursor,
        })
    }
}
