//! The support view: the operator finds an event and reads any account's deliveries, without signing in as it.

use askama::Template;
use axum::routing::{get, post};
use renderhook_api::{
    ApiResult,
    extract::{Path, Query},
};
use renderhook_model::{Account, Attempt, DeliveryState};
use renderhook_service::{
    AttemptQuery, EventQuery, EventSummary, EventWithDeliveries, FoundEvent, Page as Paged,
    ReferenceQuery, Resend, WebhookHealth,
};

use super::{Routes, Search, events::indent};
use crate::{
    done::Done,
    filters,
    frame::{OperatorVisit, Page},
    wording,
};

const PAGE_SIZE: Option<i64> = Some(25);

pub fn routes() -> Routes {
    Routes::new()
        .route("/event-search", get(search))
        .route("/accounts/{id}/events", get(events))
        .route("/accounts/{id}/events/{event}", get(event))
        .route(
            "/accounts/{id}/events/{event}/resend/{webhook}",
            post(resend),
        )
        .route("/accounts/{id}/webhooks/{webhook}", get(webhook))
        .route("/accounts/{id}/webhooks/{webhook}/repair", post(repair))
}

#[derive(Template)]
#[template(path = "support/search.html")]
struct Found<'a> {
    search: &'a str,
    /// `None` before a search.
    events: Option<Paged<FoundEvent>>,
}

async fn search(
    OperatorVisit(frame): OperatorVisit,
    Query(Search { q, cursor }): Query<Search>,
) -> ApiResult<Page> {
    let search = q.trim();
    let query = ReferenceQuery {
        reference: search.into(),
        cursor,
        limit: PAGE_SIZE,
    };
    let events = match search {
        "" => None,
        _ => Some(frame.service.events_with_reference(query).await?),
    };
    frame.page("Find an event", &Found { search, events })
}

#[derive(Template)]
#[template(path = "support/events.html")]
struct Events<'a> {
    account: Account,
    search: &'a str,
    events: Paged<EventSummary>,
}

async fn events(
    OperatorVisit(frame): OperatorVisit,
    Path(id): Path,
    Query(Search { q, cursor }): Query<Search>,
) -> ApiResult<Page> {
    let account = frame.service.account(&id).await?;
    let search = q.trim();
    let query = EventQuery {
        q: (!search.is_empty()).then(|| search.into()),
        cursor,
        limit: PAGE_SIZE,
        ..EventQuery::default()
    };
    let events = frame.service.recent_events(&account, query, None).await?;
    frame.page(
        "Events",
        &Events {
            account,
            search,
            events,
        },
    )
}

#[derive(Template)]
#[template(path = "support/event.html")]
struct Event {
    account: Account,
    found: EventWithDeliveries,
}

async fn event(
    OperatorVisit(frame): OperatorVisit,
    Path((id, event)): Path<(String, String)>,
) -> ApiResult<Page> {
    let account = frame.service.account(&id).await?;
    let found = frame.service.event(&account, &event).await?;
    Ok(frame.page("Event", &Event { account, found })?.live())
}

#[derive(Template)]
#[template(path = "support/webhook.html")]
struct Attempts {
    account: Account,
    health: WebhookHealth,
    attempts: Paged<Attempt>,
    is_filtered: bool,
}

async fn webhook(
    OperatorVisit(frame): OperatorVisit,
    Path((id, webhook)): Path<(String, String)>,
    Query(query): Query<AttemptQuery>,
) -> ApiResult<Page> {
    let account = frame.service.account(&id).await?;
    let health = frame.service.webhook_health(&account, &webhook).await?;
    let is_filtered = query.outcome.is_some();
    let attempts = frame.service.attempts(&health.webhook, query).await?;
    Ok(frame
        .page(
            "Attempts",
            &Attempts {
                account,
                health,
                attempts,
                is_filtered,
            },
        )?
        .live())
}

async fn resend(
    OperatorVisit(frame): OperatorVisit,
    Path((id, event, webhook_id)): Path<(String, String, String)>,
) -> ApiResult<Done> {
    let account = frame.service.account(&id).await?;
    frame
        .service
        .resend_event(&account, &event, Resend { webhook_id })
        .await?;
    Ok(Done::say("It is being sent."))
}

async fn repair(
    OperatorVisit(frame): OperatorVisit,
    Path((id, webhook)): Path<(String, String)>,
) -> ApiResult<Done> {
    let account = frame.service.account(&id).await?;
    let queued = frame
        .service
        .repair_webhook(&account, &webhook)
        .await?
        .queued;
    Ok(Done::say(format!("Enabled. Events queued: {queued}.")))
}
