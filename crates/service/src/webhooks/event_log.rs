//! Reads an account's events.

use std::time::Duration;

use renderhook_model::{Account, EventDelivery, EventId, EventSeq, Time, cursor};
use renderhook_store::{EventFilter, StoredEvent, Topic};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use crate::{
    Caller, Error, Found, PageQuery, Result, Service, input::parse_id,
    webhooks::event_types::check_type_name,
};

const MAX_WAIT_SECONDS: u64 = 25;

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventQuery {
    /// The `next_cursor` of the previous response.
    pub cursor: Option<String>,
    /// Only events made at or after this time.
    pub since: Option<Time>,
    /// Only events of this type.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// Clamped to 1–100; 20 if left out.
    pub limit: Option<i64>,
    /// Seconds to wait for an event when there is none yet, 25 at most.
    pub wait: Option<u64>,
}

/// The body that destinations receive.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Event {
    pub id: EventId,
    #[serde(rename = "type")]
    pub kind: String,
    pub created_at: Time,
    #[schema(value_type = Object)]
    pub data: Box<RawValue>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct EventPage {
    /// Oldest first.
    pub data: Vec<Event>,
    /// Where to continue from. It is there even when `data` is empty, since the log has no last page.
    pub next_cursor: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct EventWithDeliveries {
    #[serde(flatten)]
    pub event: Event,
    pub deliveries: Vec<EventDelivery>,
}

fn parse_body(stored: &StoredEvent) -> Result<Event> {
    serde_json::from_slice(&stored.body).map_err(|_| Error::internal("a stored event is not JSON"))
}

impl Service {
    /// `authenticate` is called again after each wait, since a key may be revoked, or its account suspended, meanwhile.
    pub async fn events<Check: Future<Output = Result<Caller>>>(
        &self,
        account: &Account,
        query: EventQuery,
        authenticate: impl Fn() -> Check,
    ) -> Result<EventPage> {
        let EventQuery {
            cursor,
            since,
            kind,
            limit,
            wait,
        } = query;
        if let Some(kind) = &kind {
            check_type_name("type", kind)?;
        }
        let page = PageQuery { cursor, limit };
        let mut after = page
            .position::<EventSeq>()?
            .unwrap_or_default()
            .max(EventSeq(since.map_or(0, |since| since.0 - 1)));
        let deadline = tokio::time::Instant::now()
            + Duration::from_secs(wait.unwrap_or(0).min(MAX_WAIT_SECONDS));
        let mut watcher = self.store.watch(Topic::Events(account.seq));
        loop {
            let events;
            (events, after) = self
                .store
                .events(
                    account.seq,
                    EventFilter {
                        after,
                        kind: kind.as_deref(),
                        limit: page.limit(),
                    },
                )
                .await?;
            let left = deadline.saturating_duration_since(tokio::time::Instant::now());
            if !events.is_empty()
                || left.is_zero()
                || self
                    .workers
                    .wait_up_to(left, watcher.changed())
                    .await
                    .is_none()
            {
                let data = events.iter().map(parse_body).collect::<Result<_>>()?;
                return Ok(EventPage {
                    data,
                    next_cursor: cursor::write(after),
                });
            }
            authenticate().await?;
        }
    }

    pub async fn event(&self, account: &Account, id: &str) -> Result<EventWithDeliveries> {
        let event = parse_body(
            &self
                .store
                .event(account.seq, parse_id(id)?)
                .await?
                .or_not_found()?,
        )?;
        Ok(EventWithDeliveries {
            deliveries: self
                .store
                .deliveries_of(account.seq, event.id.seq())
                .await?,
            event,
        })
    }
}
