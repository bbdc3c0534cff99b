//! Webhooks (an account's destinations), and the events that are delivered to them.

mod activity;
mod backlog;
mod charts;
mod curl;
mod deliveries;
mod event_log;
mod event_schemas;
mod event_types;
pub(crate) mod operational;
mod portal;
mod publish;
mod publish_batch;
mod secrets;
mod settings;
mod test_events;

pub use activity::*;
pub use charts::*;
pub use deliveries::*;
pub use event_log::*;
pub use event_types::*;
pub use publish::*;
pub use publish_batch::*;
pub use secrets::{Rotation, WebhookWithSecret};
pub use settings::*;
pub use test_events::*;

use renderhook_egress::{Refusal, Target};
use renderhook_model::{
    ALL_EVENTS, Account, DisabledReason, RENDER_EVENTS, Webhook, WebhookId, is_wildcard,
    json::object,
};
use renderhook_store::{Idempotent, WebhookRow};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    Base, Error, ErrorKind, Found, Result, Service,
    input::{Created, IdempotencyKey, parse_id, present},
};

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    /// HTTPS on port 443, with no credentials, at public addresses only.
    #[schema(format = "uri", max_length = 2048)]
    pub url: String,
    /// Distinct event types, or wildcards such as `invoice.*` and `*`, which cover later types too. Without it, the three render types.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, min_items = 1)]
    pub events: Option<Vec<String>>,
    #[serde(default, deserialize_with = "object")]
    pub settings: SettingsPatch,
    /// The secret that another Standard Webhooks sender signed with: `whsec_` and 24 to 64 bytes in base64.
    /// Without it, a new one is made.
    pub secret: Option<String>,
    /// Whether it starts disabled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disabled: bool,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookPatch {
    /// A new scheme, host or port removes the destination's extra headers.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, format = "uri", max_length = 2048)]
    pub url: Option<String>,
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, min_items = 1)]
    pub events: Option<Vec<String>>,
    #[serde(skip)]
    pub base: Base,
}

impl Service {
    pub async fn create_webhook(
        &self,
        account: &Account,
        new: NewWebhook,
        key: Option<IdempotencyKey>,
    ) -> Result<Created<WebhookWithSecret>> {
        let request = self.idempotent_request(format!("{}/webhooks", account.id), key, &new)?;
        let events = new
            .events
            .unwrap_or_else(|| RENDER_EVENTS.map(Into::into).into());
        let events = self.checked_events(account, events, &[]).await?;
        let url = self.checked_url(new.url).await?;
        let id = WebhookId::random();
        let (secret, sealed) = self.new_signing_secret(id, new.secret)?;
        let mut row = WebhookRow::new(account.seq, id, url, events, sealed);
        row.disabled_reason = new.disabled.then_some(DisabledReason::OwnerRequest);
        self.apply_settings(&mut row, new.settings)
            .map_err(|error| error.inside("settings"))?;
        row.settings.own_events_only |= self.hides_built_in_events(account).await?;
        match self.store.create_webhook(row, request.as_ref()).await? {
            Idempotent::Done(Some(webhook)) => Ok(secrets::with_new_secret(webhook, secret)),
            Idempotent::Done(None) => Err(Error::new(
                ErrorKind::WebhookLimitReached,
                "This account has ten destinations. Delete one first.",
            )),
            Idempotent::Repeat(earlier) => self.repeat_with_secret(request.as_ref(), earlier).await,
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
        let hides_built_in = self.hides_built_in_events(account).await?;
        let takes_all = |events: &[String]| events.iter().any(|entry| entry == ALL_EVENTS);
        let events = match patch.events {
            Some(events) => Some(
                self.checked_events(account, events, &webhook.events)
                    .await?,
            ),
            None => None,
        };
        let url = match patch.url {
            Some(url) => Some(self.checked_url(url).await?),
            None => None,
        };
        let editable = |row: &WebhookRow| json!({"url": row.url, "events": row.events});
        let change = |row: &mut WebhookRow| {
            let before = editable(row);
            if let Some(url) = url {
                // Header values are credentials for one server, and must reach no other.
                if origin_of(&url) != origin_of(&row.url) {
                    row.headers = None;
                }
                row.url = url;
            }
            if let Some(events) = events {
                row.settings.own_events_only |=
                    hides_built_in && takes_all(&events) && !takes_all(&row.events);
                row.events = events;
            }
            patch.base.check(&before, &editable(row))
        };
        self.store
            .try_update_webhook(&webhook, change)
            .await?
            .or_not_found()
    }

    pub async fn delete_webhook(&self, account: &Account, id: &str) -> Result<()> {
        Ok(self
            .store
            .delete_webhook(&self.webhook(account, id).await?)
            .await?)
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

    async fn checked_url(&self, url: String) -> Result<String> {
        let refused = |refusal: Refusal| Error::invalid("url", refusal.code(), refusal.to_string());
        let target = Target::parse(&url).map_err(refused)?;
        self.egress.check(&target).await.map_err(refused)?;
        target.as_uri(&url).map_err(refused)
    }

    /// An archived type may stay if it is among the `current` ones.
    async fn checked_events(
        &self,
        account: &Account,
        mut events: Vec<String>,
        current: &[String],
    ) -> Result<Vec<String>> {
        events.sort();
        if events.is_empty() || events.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Error::invalid_value(
                "events",
                "Name at least one event type, and each only once.",
            ));
        }
        let known = self.event_types(account).await?;
        let is_known = |name: &String| known.binary_search_by(|kind| kind.name.cmp(name)).is_ok();
        if !events
            .iter()
            .all(|entry| is_known(entry) || is_wildcard(entry) || current.contains(entry))
        {
            return Err(undeclared_type("events"));
        }
        self.refuse_hidden_types(account, &events).await?;
        Ok(events)
    }
}

fn origin_of(url: &str) -> Option<url::Origin> {
    url::Url::parse(url).ok().map(|url| url.origin())
}
