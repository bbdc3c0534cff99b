//! Reads an account's events.

use std::time::Duration;

use renderhook_model::{
    Account, EventDelivery, EventId, EventSeq, Seq, Share, TextSearch, Time, cursor,
};
use renderhook_store::{EventFilter, EventSearch, Store, StoredEvent, Topic};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use crate::{
    Caller, Error, ErrorKind, Found, PageQuery, Result, Service,
    input::{check_line, parse_id},
    webhooks::event_types::check_type_name,
};

const MAX_WAIT_SECONDS: u64 = 25;
/// A page up to this size is part of what any connection may cost.
const SMALL_PAGE_BYTES: usize = 32 << 10;
const PAGE_MEMORY_TIMEOUT: Duration = Duration::from_secs(10);
/// As long as an idempotency key, which `reference` matches too.
const MAX_SEARCH_LENGTH: usize = 255;

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum EventOrder {
    #[default]
    Asc,
    Desc,
}

#[derive(Debug, Default, Deserialize, IntoParams, ToSchema)]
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
    /// Only events with exactly this reference or idempotency key.
    #[param(example = "INV-17")]
    pub reference: Option<String>,
    /// Only events with this text anywhere in their data, in any letter case. The log is scanned a part at a time,
    /// so continue while `has_more` is true, even after an empty page.
    #[param(example = "ada@example.com")]
    pub q: Option<String>,
    /// `asc`, the default, is oldest first. `desc` is newest first, and cannot be combined with `wait`.
    #[param(inline)]
    pub order: Option<EventOrder>,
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

#[derive(Serialize, ToSchema)]
pub struct EventPage {
    pub data: Vec<Event>,
    /// Where to continue from. Oldest first, it is always set, since the log has no last page. Newest first, it is
    /// null on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
    /// Whether to ask for the next page at once. If it is false, the end of the log was reached.
    pub has_more: bool,
    #[serde(skip)]
    _memory: Option<Share>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct EventWithDeliveries {
    #[serde(flatten)]
    pub event: Event,
    /// What it was published with, or its render's.
    #[schema(required, example = "INV-17")]
    pub reference: Option<String>,
    pub deliveries: Vec<EventDelivery>,
}

impl EventQuery {
    pub(super) fn page(&self) -> PageQuery {
        PageQuery {
            cursor: self.cursor.clone(),
            limit: self.limit,
        }
    }

    pub(super) async fn to_search(
        &self,
        store: &Store,
        account: &Account,
    ) -> Result<EventSearch<'_>> {
        if let Some(kind) = &self.kind {
            check_type_name("type", kind)?;
        }
        for (field, text) in [("reference", &self.reference), ("q", &self.q)] {
            if let Some(text) = text {
                check_line(field, text, MAX_SEARCH_LENGTH)?;
            }
        }
        let page = self.page();
        let position = page.position()?;
        let newest_first = self.order == Some(EventOrder::Desc);
        if newest_first && self.wait.is_some_and(|seconds| seconds > 0) {
            let message = "Only the oldest-first log can be waited on. Leave out wait or order.";
            return Err(Error::invalid_value("wait", message));
        }
        let since = match self.since {
            Some(since) => store.log_position_at(account.seq, since).await?,
            None => EventSeq::MIN,
        };
        let (after, before) = match newest_first {
            true => (since, position.unwrap_or(Seq::MAX)),
            false => (since.max(position.unwrap_or_default()), Seq::MAX),
        };
        Ok(EventSearch {
            after,
            before,
            newest_first,
            kind: self.kind.as_deref(),
            reference: self.reference.as_deref(),
            text: self.q.as_deref().map(TextSearch::new),
            limit: page.limit() as usize,
        })
    }
}

fn parse_body(stored: &StoredEvent) -> Result<Event> {
    serde_json::from_slice(&stored.body).map_err(|_| Error::internal("a stored event is not JSON"))
}

impl Service {
    /// A request that may wait is authenticated again, since its key may be revoked, or its account suspended, meanwhile.
    pub async fn events<Check: Future<Output = Result<Caller>>>(
        &self,
        account: &Account,
        mut query: EventQuery,
        authenticate: impl Fn() -> Check,
    ) -> Result<EventPage> {
        let wait = Duration::from_secs(query.wait.unwrap_or(0).min(MAX_WAIT_SECONDS));
        let deadline = tokio::time::Instant::now() + wait;
        let mut watcher = self.store.watch(Topic::Events(account.seq));
        loop {
            let page = self.event_page(account, &query).await?;
            // After the read, so that the page holds nothing that was published after a revocation.
            if !wait.is_zero() {
                authenticate().await?;
            }
            let left = deadline.saturating_duration_since(tokio::time::Instant::now());
            let is_final = !page.data.is_empty() || page.has_more || left.is_zero();
            if is_final || (self.workers.wait_up_to(left, watcher.changed()).await).is_none() {
                return Ok(page);
            }
            query.cursor = page.next_cursor;
        }
    }

    /// One page, without waiting.
    pub async fn event_page(&self, account: &Account, query: &EventQuery) -> Result<EventPage> {
        let search = query.to_search(&self.store, account).await?;
        let after = search.after;
        let newest_first = search.newest_first;
        let found = if newest_first || search.reference.is_some() || search.text.is_some() {
            self.store.search_events(account.seq, search).await?
        } else {
            let filter = EventFilter {
                after,
                kind: search.kind,
                limit: search.limit as i64,
            };
            self.store.events(account.seq, filter).await?
        };
        let next = match newest_first {
            true => found.reached.filter(|_| found.has_more),
            false => found.reached.or(Some(after)),
        };
        let memory = self.reserve_page_memory(account, found.bytes).await?;
        let events = self.store.events_by_seq(&found.events).await?;
        Ok(EventPage {
            data: events
                .into_iter()
                .map(|stored| parse_body(&stored))
                .collect::<Result<_>>()?,
            next_cursor: next.map(cursor::write),
            has_more: found.has_more,
            _memory: memory,
        })
    }

    /// A small request can ask for 25 MiB of events, so it waits here before they are read.
    async fn reserve_page_memory(&self, account: &Account, bytes: usize) -> Result<Option<Share>> {
        if bytes <= SMALL_PAGE_BYTES {
            return Ok(None);
        }
        let memory = tokio::time::timeout(
            PAGE_MEMORY_TIMEOUT,
            self.page_memory.take(account.seq, bytes),
        );
        let busy = |_| {
            Error::new(
                ErrorKind::Overloaded,
                "Too many large pages of events are being read. Read fewer at once, or lower limit.",
            )
        };
        memory.await.map(Some).map_err(busy)
    }

    pub async fn event(&self, account: &Account, id: &str) -> Result<EventWithDeliveries> {
        let event = parse_body(&self.visible_event(account, parse_id(id)?).await?)?;
        let seq = event.id.seq();
        Ok(EventWithDeliveries {
            reference: self.store.event_reference(seq).await?,
            deliveries: self.store.deliveries_of(account.seq, seq).await?,
            event,
        })
    }

    /// Its data, its waiting deliveries and its stored responses are gone when this returns.
    pub async fn erase_event(&self, account: &Account, id: &str) -> Result<()> {
        // It is the operator's record too, and holds the idempotency key that it was published with.
        if account.is_in_portal {
            return Err(Error::forbidden("A portal session cannot erase events."));
        }
        let erased = self.store.erase_event(account.seq, parse_id(id)?).await?;
        erased.then_some(()).or_not_found()
    }
}
