//! The state of destinations and events, for the dashboard. No query here gets slower as the store grows.

use std::{collections::HashSet, time::Duration};

use renderhook_model::{Account, Attempt, EventSeq, Seq, Time, Webhook, cursor};
pub use renderhook_store::{BacklogSize, Capped, EventSummary, QueueSize, Undelivered};

use crate::{
    Page, PageQuery, Recovery, Result, Service, accounts::MAX_NAME_LENGTH, input::check_line,
    webhooks::event_types::check_type_name,
};

/// Where counting stops, for one figure and for each of a list.
const COUNT_CAP: i64 = 10_000;
const LIST_COUNT_CAP: i64 = 1000;
const FAILING_SHOWN: i64 = 20;
/// More than nodes' clocks differ by.
const CLOCK_MARGIN: Duration = Duration::from_secs(60);

pub struct WebhookHealth {
    pub webhook: Webhook,
    pub queue: QueueSize,
    pub last_attempt: Option<Attempt>,
}

pub struct AttemptWithDelivery {
    pub attempt: Attempt,
    /// Its delivery, if that has not arrived and this was its latest attempt.
    pub undelivered: Option<Undelivered>,
}

pub struct Overview {
    pub backlog: BacklogSize,
    pub failing_count: i64,
    /// The worst few.
    pub failing: Vec<(Account, WebhookHealth)>,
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

    async fn health_of(&self, webhook: Webhook, cap: i64) -> Result<WebhookHealth> {
        let last_attempt = self
            .store
            .attempts(webhook.seq, self.retention_cutoff(), Seq::MAX, 1)
            .await?
            .pop();
        Ok(WebhookHealth {
            queue: self.store.queue_size(webhook.seq, cap).await?,
            last_attempt,
            webhook,
        })
    }

    /// Newest first.
    pub async fn attempts_with_deliveries(
        &self,
        webhook: &Webhook,
        page: &PageQuery,
    ) -> Result<Page<AttemptWithDelivery>> {
        let Page { data, next_cursor } = self.attempts(webhook, page).await?;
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

    /// Enables a destination, replays what failed, and recovers what it missed while it was disabled.
    /// Returns how many were replayed and how many recovered.
    pub async fn repair_webhook(&self, account: &Account, id: &str) -> Result<(u64, u64)> {
        let webhook = self.webhook(account, id).await?;
        let started = self.now();
        // That event was queued, so the destination was still enabled when it was made.
        let since = self
            .store
            .last_attempted_event(webhook.seq)
            .await?
            .unwrap_or(webhook.created_at);
        let replayed = self.replay_webhook(account, id).await?;
        let mut recovered = self
            .recover_webhook(account, id, Recovery { since })
            .await?;
        // Late, so that a repair that is cut short leaves it disabled, to be repaired again.
        self.enable_webhook(account, id).await?;
        recovered += self
            .recover_webhook(
                account,
                id,
                Recovery {
                    since: since.max(started - CLOCK_MARGIN),
                },
            )
            .await?;
        Ok((replayed, recovered))
    }

    /// Newest first. With a `kind`, a page may be short or empty and still have a next one.
    pub async fn recent_events(
        &self,
        account: &Account,
        kind: Option<&str>,
        until: Option<Time>,
        page: &PageQuery,
    ) -> Result<Page<EventSummary>> {
        if let Some(kind) = &kind {
            check_type_name("type", kind)?;
        }
        let before = page
            .position()?
            .or(until.map(|until| EventSeq(until.0)))
            .unwrap_or(Seq::MAX);
        let (data, next) = self
            .store
            .events_before(account.seq, before, kind, page.limit())
            .await?;
        Ok(Page {
            data,
            next_cursor: next.map(cursor::write),
        })
    }

    /// For the operator.
    pub async fn overview(&self) -> Result<Overview> {
        let (webhooks, failing_count) = self.store.failing_webhooks(FAILING_SHOWN).await?;
        let mut failing = Vec::new();
        for (account, webhook) in webhooks {
            failing.push((account, self.health_of(webhook, LIST_COUNT_CAP).await?));
        }
        Ok(Overview {
            backlog: self.store.backlog_size(COUNT_CAP).await?,
            failing_count,
            failing,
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
