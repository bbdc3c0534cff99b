//! The state of destinations and events, for the dashboard. No query here gets slower as the store grows.

use std::collections::HashSet;

use renderhook_model::{Account, Attempt, EventSeq, Seq, Time, Webhook, cursor};
pub use renderhook_store::{BacklogSize, Capped, EventSummary, QueueSize, Undelivered};

use crate::{
    AttemptQuery, EventOrder, EventQuery, Page, PageQuery, Result, Service,
    accounts::MAX_NAME_LENGTH, input::check_line,
};

/// Where counting stops, for one figure and for each of a list.
pub(super) const COUNT_CAP: i64 = 10_000;
pub(super) const LIST_COUNT_CAP: i64 = 1000;
const MAX_READS_PER_PAGE: usize = 10;
const EVENTS_PER_REFILL: usize = 200;

pub struct WebhookHealth {
    pub webhook: Webhook,
    pub queue: QueueSize,
    /// Events of its types that were published while it was disabled, and have not been queued since.
    pub skipped: Capped,
    pub last_attempt: Option<Attempt>,
}

pub struct AttemptWithDelivery {
    pub attempt: Attempt,
    /// Its delivery, if that has not arrived and this was its latest attempt.
    pub undelivered: Option<Undelivered>,
}

impl Service {
    pub async fn webhook_health(&self, account: &Account, id: &str) -> Result<WebhookHealth> {
        self.health_of(self.webhook(account, id).await?, COUNT_CAP)
            .await
    }

    /// Newest first.
    pub async fn webhooks_health(&self, account: &Account) -> Result<Vec<WebhookHealth>> {
        let mut all = Vec::new();
        for webhook in self.webhooks(account).await? {
            all.push(self.health_of(webhook, LIST_COUNT_CAP).await?);
        }
        Ok(all)
    }

    pub(super) async fn health_of(&self, webhook: Webhook, cap: i64) -> Result<WebhookHealth> {
        let last_attempt = self
            .store
            .attempts(webhook.seq, None, self.retention_cutoff(), Seq::MAX, 1)
            .await?
            .pop();
        Ok(WebhookHealth {
            queue: self.store.queue_size(webhook.seq, cap).await?,
            skipped: self
                .store
                .count_skipped(&webhook, self.retention_cutoff(), cap)
                .await?,
            last_attempt,
            webhook,
        })
    }

    /// Newest first.
    pub async fn attempts_with_deliveries(
        &self,
        webhook: &Webhook,
        query: AttemptQuery,
    ) -> Result<Page<AttemptWithDelivery>> {
        let Page { data, next_cursor } = self.attempts(webhook, query).await?;
        let events: HashSet<_> = data
            .iter()
            .filter_map(|attempt| Some(attempt.event?.seq()))
            .collect();
        let mut undelivered = self
            .store
            .undelivered_among(webhook.seq, &Vec::from_iter(events))
            .await?;
        let with_delivery = |attempt: Attempt| {
            let delivery = attempt
                .event
                .and_then(|event| undelivered.remove(&event.seq()));
            let undelivered = delivery
                .filter(|delivery| [0, attempt.retry_count + 1].contains(&delivery.attempts));
            AttemptWithDelivery {
                attempt,
                undelivered,
            }
        };
        Ok(Page {
            data: data.into_iter().map(with_delivery).collect(),
            next_cursor,
        })
    }

    /// The first page of what is waiting, the soonest due first.
    pub async fn next_deliveries(
        &self,
        webhook: &Webhook,
        page: &PageQuery,
    ) -> Result<Vec<Undelivered>> {
        Ok(self
            .store
            .next_deliveries(webhook.seq, page.limit())
            .await?)
    }

    /// Those that are out of attempts, newest first.
    pub async fn failed_deliveries(
        &self,
        webhook: &Webhook,
        page: &PageQuery,
    ) -> Result<Page<Undelivered>> {
        let fetch = |before, limit| self.store.failed_deliveries(webhook.seq, before, limit);
        page.newest_first(|delivery: &Undelivered| delivery.event.id.seq(), fetch)
            .await
    }

    /// Newest first, from before `until`. A page of a scan may be short or empty and still have a next one.
    pub async fn recent_events(
        &self,
        account: &Account,
        mut query: EventQuery,
        until: Option<Time>,
    ) -> Result<Page<EventSummary>> {
        query.order = Some(EventOrder::Desc);
        let limit = query.page().limit() as usize;
        let hidden = self.hidden_types(account).await?;
        let mut next = match until {
            Some(until) => Some(EventSeq(
                self.store.log_position_at(account.seq, until).await?.0 + 1,
            )),
            None => None,
        };
        let mut data = Vec::new();
        // Hidden events leave gaps in the page, which further reads fill.
        for read in 0..MAX_READS_PER_PAGE {
            let mut search = query.to_search(&self.store, account).await?;
            search.before = search.before.min(next.unwrap_or(Seq::MAX));
            search.limit = if read == 0 { limit } else { EVENTS_PER_REFILL };
            let found = self.store.search_events(account.seq, search).await?;
            let mut events = self.store.event_summaries(&found.events).await?;
            let has_gaps = (events.iter()).any(|event| hidden.contains(&&*event.head.kind));
            events.retain(|event| !hidden.contains(&&*event.head.kind));
            data.append(&mut events);
            next = found.reached.filter(|_| found.has_more);
            if data.len() > limit {
                data.truncate(limit);
                next = data.last().map(|event| event.head.id.seq());
            }
            if data.len() == limit || next.is_none() || !has_gaps {
                break;
            }
        }
        Ok(Page {
            data,
            next_cursor: next.map(cursor::write),
        })
    }

    /// By id, or by a part of the name. Newest first.
    pub async fn search_accounts(&self, text: &str, page: &PageQuery) -> Result<Page<Account>> {
        check_line("q", text, MAX_NAME_LENGTH)?;
        let fetch = |before, limit| self.store.search_accounts(text, before, limit);
        page.newest_first(|account: &Account| account.seq, fetch)
            .await
    }
}
