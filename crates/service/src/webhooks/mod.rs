//! Webhooks (an account's destinations), and the events that are delivered to them.

mod activity;
mod charts;
mod event_log;
mod event_types;
mod publish;
mod test_events;

pub use activity::*;
pub use charts::*;
pub use event_log::*;
pub use event_types::*;
pub use publish::*;
pub use test_events::*;

use renderhook_egress::{Refusal, Target};
use renderhook_model::{Account, Attempt, RENDER_EVENTS, Time, Webhook, WebhookId};
use renderhook_store::{SealedSecret, WebhookRow};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Error, ErrorKind, Found, Page, PageQuery, Result, Service,
    accounts::auth::{display_prefix, random_secret},
    input::{parse_id, present},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    /// HTTPS on port 443, with no credentials, at public addresses only.
    #[schema(format = "uri", max_length = 2048)]
    pub url: String,
    /// Distinct event types. Without it, the three render types.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, min_items = 1)]
    pub events: Option<Vec<String>>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookPatch {
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, format = "uri", max_length = 2048)]
    pub url: Option<String>,
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, min_items = 1)]
    pub events: Option<Vec<String>>,
}

#[derive(Serialize, ToSchema)]
pub struct WebhookWithSecret {
    #[serde(flatten)]
    pub webhook: Webhook,
    /// Shown this once.
    #[schema(pattern = "^thirds_whsec_[0-9a-f]{64}$")]
    pub secret: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Recovery {
    /// Events made at or after this time are looked at.
    pub since: Time,
}

impl Service {
    pub async fn create_webhook(
        &self,
        account: &Account,
        request: NewWebhook,
    ) -> Result<WebhookWithSecret> {
        let events = self
            .checked_events(
                request
                    .events
                    .unwrap_or_else(|| RENDER_EVENTS.map(Into::into).into()),
            )
            .await?;
        let url = self.checked_url(request.url).await?;
        let id = WebhookId::random();
        let (secret, sealed) = self.new_signing_secret(id);
        let row = WebhookRow::new(account.seq, id, url, events, sealed);
        match self.store.create_webhook(row).await? {
            Some(webhook) => Ok(WebhookWithSecret { webhook, secret }),
            None => Err(Error::new(
                ErrorKind::WebhookLimitReached,
                "This account has ten destinations. Delete one first.",
            )),
        }
    }

    /// Newest first.
    pub async fn webhooks(&self, account: &Account) -> Result<Vec<Webhook>> {
        Ok(self.store.webhooks(account.seq).await?)
    }

    pub async fn webhook(&self, account: &Account, id: &str) -> Result<Webhook> {
        self.store
            .webhook(account.seq, parse_id(id)?)
            .await?
            .or_not_found()
    }

    /// Keeps the secret and what is waiting.
    pub async fn update_webhook(
        &self,
        account: &Account,
        id: &str,
        patch: WebhookPatch,
    ) -> Result<Webhook> {
        let webhook = self.webhook(account, id).await?;
        let events = match patch.events {
            Some(events) => Some(self.checked_events(events).await?),
            None => None,
        };
        let url = match patch.url {
            Some(url) => Some(self.checked_url(url).await?),
            None => None,
        };
        let change = |row: &mut WebhookRow| {
            if let Some(url) = url {
                row.url = url;
            }
            if let Some(events) = events {
                row.events = events;
            }
        };
        self.store
            .update_webhook(&webhook, change)
            .await?
            .or_not_found()
    }

    pub async fn delete_webhook(&self, account: &Account, id: &str) -> Result<()> {
        Ok(self
            .store
            .delete_webhook(&self.webhook(account, id).await?)
            .await?)
    }

    pub async fn rotate_webhook_secret(
        &self,
        account: &Account,
        id: &str,
    ) -> Result<WebhookWithSecret> {
        let webhook = self.webhook(account, id).await?;
        let (secret, sealed) = self.new_signing_secret(webhook.id);
        Ok(WebhookWithSecret {
            webhook: self
                .store
                .rotate_webhook_secret(&webhook, sealed)
                .await?
                .or_not_found()?,
            secret,
        })
    }

    pub async fn disable_webhook(&self, account: &Account, id: &str) -> Result<Webhook> {
        self.store
            .disable_webhook(&self.webhook(account, id).await?)
            .await?
            .or_not_found()
    }

    pub async fn enable_webhook(&self, account: &Account, id: &str) -> Result<Webhook> {
        self.store
            .enable_webhook(&self.webhook(account, id).await?)
            .await?
            .or_not_found()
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
        Ok(self
            .store
            .recover(&webhook, request.since.max(self.retention_cutoff()))
            .await?)
    }

    /// Newest first.
    pub async fn attempts(&self, webhook: &Webhook, page: &PageQuery) -> Result<Page<Attempt>> {
        let fetch = |before, limit| {
            self.store
                .attempts(webhook.seq, self.retention_cutoff(), before, limit)
        };
        page.newest_first(|attempt: &Attempt| attempt.seq, fetch)
            .await
    }

    fn new_signing_secret(&self, webhook: WebhookId) -> (String, SealedSecret) {
        let secret = random_secret("thirds_whsec_");
        let ciphertext = self
            .master_key
            .seal(&webhook.to_string(), secret.as_bytes());
        let sealed = SealedSecret {
            ciphertext,
            display_prefix: display_prefix(&secret).into(),
        };
        (secret, sealed)
    }

    async fn checked_url(&self, url: String) -> Result<String> {
        let refused = |refusal: Refusal| Error::invalid("url", refusal.code(), refusal.to_string());
        let target = Target::parse(&url).map_err(refused)?;
        self.egress.check(&target).await.map_err(refused)?;
        target.as_uri(&url).map_err(refused)
    }

    async fn checked_events(&self, mut events: Vec<String>) -> Result<Vec<String>> {
        events.sort();
        if events.is_empty() || events.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Error::invalid_value(
                "events",
                "Name at least one event type, and each only once.",
            ));
        }
        let known = self.event_types().await?;
        if events
            .iter()
            .any(|name| known.binary_search_by(|kind| kind.name.cmp(name)).is_err())
        {
            return Err(undeclared_type("events"));
        }
        Ok(events)
    }
}
