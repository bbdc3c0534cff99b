//! A webhook's attempts, and the ways to send events again.

use renderhook_model::{Account, Attempt, AttemptOutcome, EventId, Time, Webhook, WebhookId};
use renderhook_store::Resent;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Error, ErrorKind, Page, PageQuery, Result, Service, input::parse_id};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Recovery {
    /// Events made at or after this time are looked at.
    pub since: Time,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Resend {
    /// The destination to send it to. It need not take the event's type.
    #[schema(value_type = WebhookId, example = "wh_1f8b3c7d5e2a49061f8b3c7d5e2a4906")]
    pub webhook_id: String,
}

#[derive(Serialize, ToSchema)]
pub struct QueuedResend {
    pub event_id: EventId,
    pub webhook_id: WebhookId,
}

#[derive(Serialize, ToSchema)]
pub struct Repair {
    /// How many events are now due: those that were held, waiting, failed or skipped.
    #[schema(example = 64)]
    pub queued: u64,
}

#[derive(Default, Deserialize, IntoParams, ToSchema)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AttemptQuery {
    /// Only attempts that ended this way.
    #[param(inline)]
    pub outcome: Option<AttemptOutcome>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
    /// Clamped to 1–100; 20 if left out.
    pub limit: Option<i64>,
}

impl Service {
    /// Newest first.
    pub async fn attempts(&self, webhook: &Webhook, query: AttemptQuery) -> Result<Page<Attempt>> {
        let AttemptQuery {
            outcome,
            cursor,
            limit,
        } = query;
        let since = self.retention_cutoff();
        let fetch = |before, limit| {
            self.store
                .attempts(webhook.seq, outcome, since, before, limit)
        };
        let page = PageQuery { cursor, limit };
        page.newest_first(|attempt: &Attempt| attempt.seq, fetch)
            .await
    }

    /// Sends one event to one destination now, whatever became of it there.
    pub async fn resend_event(
        &self,
        account: &Account,
        id: &str,
        request: Resend,
    ) -> Result<QueuedResend> {
        let event_id = parse_id(id)?;
        let webhook = self.webhook(account, &request.webhook_id).await?;
        self.visible_event(account, event_id).await?;
        match self.store.resend(&webhook, event_id).await? {
            Resent::Queued => Ok(QueuedResend {
                event_id,
                webhook_id: webhook.id,
            }),
            Resent::WebhookDisabled => Err(Error::new(
                ErrorKind::WebhookDisabled,
                "This destination is disabled. Enable or repair it first.",
            )),
            Resent::NotFound => Err(Error::not_found()),
        }
    }

    /// Returns how many failed deliveries went back to the queue.
    pub async fn replay_webhook(&self, account: &Account, id: &str) -> Result<u64> {
        Ok(self.store.replay(&self.webhook(account, id).await?).await?)
    }

    /// Returns how many missed events were queued.
    pub async fn recover_webhook(
        &self,
        account: &Account,
        id: &str,
        request: Recovery,
    ) -> Result<u64> {
        let webhook = self.webhook(account, id).await?;
        // The attempts of an older event may have expired, so whether it arrived is unknown.
        let since = request.since.max(self.retention_cutoff());
        Ok(self.store.recover(&webhook, since).await?)
    }

    /// Enables it, and sends now everything that is held, waiting or failed, or was skipped while it was disabled.
    pub async fn repair_webhook(&self, account: &Account, id: &str) -> Result<Repair> {
        let webhook = self.webhook(account, id).await?;
        let queued = self.store.repair(&webhook, self.retention_cutoff()).await?;
        Ok(Repair { queued })
    }

    /// A shell command that makes the request that the next attempt would.
    pub async fn curl_command(
        &self,
        account: &Account,
        event: &str,
        webhook: &str,
    ) -> Result<String> {
        let webhook = self.webhook(account, webhook).await?;
        let event = self.visible_event(account, parse_id(event)?).await?;
        let headers = self.webhook_settings(&webhook).await?.headers;
        Ok(super::curl::command(&webhook, &event, headers.keys()))
    }
}
