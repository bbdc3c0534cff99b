//! The event log, and what became of one event.

use askama::Template;
use axum::{
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use renderhook_api::{
    ApiResult,
    extract::{Path, Query},
};
use renderhook_model::{
    DeliveryState, EventDelivery, EventHead, EventId, EventType, JobId, RENDER_EVENTS, Time,
    Webhook,
};
use renderhook_service::{EventSummary, EventWithDeliveries, PageQuery};
use serde::Deserialize;
use serde_json::Value;

use super::Routes;
use crate::{
    filters,
    frame::{Page, Visit},
    wording,
};

/// Indenting deep JSON makes it many times larger.
const MAX_INDENTED_BYTES: usize = 32 * 1024;

pub fn routes() -> Routes {
    Routes::new()
        .route("/events", get(list))
        .route("/events/{id}", get(show))
}

#[derive(Deserialize)]
struct Filter {
    id: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    until: Option<Time>,
    cursor: Option<String>,
}

#[derive(Template)]
#[template(path = "events/list.html")]
struct List {
    filter: Filter,
    types: Vec<EventType>,
    events: renderhook_service::Page<EventSummary>,
}

async fn list(visit: Visit, Query(filter): Query<Filter>) -> ApiResult<Response> {
    if let Some(Ok(id)) = filter.id.as_ref().map(|id| id.trim().parse::<EventId>()) {
        return Ok(Redirect::to(&format!("/events/{id}")).into_response());
    }
    let page = PageQuery {
        cursor: filter.cursor.clone(),
        limit: Some(25),
    };
    let events = visit
        .service
        .recent_events(&visit.account, filter.kind.as_deref(), filter.until, &page)
        .await?;
    let list = List {
        filter,
        types: visit.service.event_types().await?,
        events,
    };
    Ok(visit.page("Events", &list)?.live().into_response())
}

/// The render that it reports, or else the start of its `data`.
fn preview(event: &EventSummary) -> String {
    let body = serde_json::from_str::<Value>(&event.body_start).unwrap_or_default();
    let job = &body["data"]["job"];
    if let (true, Some(id)) = (
        RENDER_EVENTS.contains(&&*event.head.kind),
        job["id"].as_str(),
    ) {
        return job["reference"]
            .as_str()
            .map_or_else(|| id.into(), |reference| format!("{reference} · {id}"));
    }
    let data = event
        .body_start
        .split_once(r#","data":"#)
        .map_or("", |(_, data)| data);
    data.strip_suffix('}').unwrap_or(data).into()
}

#[derive(Template)]
#[template(path = "events/event.html")]
struct Event {
    head: EventHead,
    body: String,
    deliveries: Vec<EventDelivery>,
    /// The destinations that it was never queued for.
    others: Vec<Webhook>,
    /// The render that it reports.
    job: Option<JobId>,
}

async fn show(visit: Visit, Path(id): Path) -> ApiResult<Page> {
    let EventWithDeliveries { event, deliveries } =
        visit.service.event(&visit.account, &id).await?;
    let head = EventHead {
        id: event.id,
        kind: event.kind,
        created_at: event.created_at,
    };
    let body = String::from_utf8_lossy(&head.body(event.data.get().as_bytes())).into();
    let mut others = visit.service.webhooks(&visit.account).await?;
    others.retain(|webhook| {
        deliveries
            .iter()
            .all(|delivery| delivery.webhook_id != webhook.id)
    });
    let data = serde_json::from_str::<Value>(event.data.get()).unwrap_or_default();
    let job = visit
        .service
        .render(
            &visit.account,
            data["job"]["id"].as_str().unwrap_or_default(),
        )
        .await;
    let job = job.ok().map(|found| found.job.id);
    let is_settled = deliveries
        .iter()
        .all(|delivery| delivery.state == DeliveryState::Delivered);
    let page = visit.page(
        &head.kind.clone(),
        &Event {
            head,
            body,
            deliveries,
            others,
            job,
        },
    )?;
    Ok(if is_settled { page } else { page.live() })
}

/// Changes only white space: parsing would reorder keys and round long numbers.
fn indent(json: &str) -> String {
    if json.len() > MAX_INDENTED_BYTES {
        return json.into();
    }
    let mut text = String::new();
    let mut depth = 0;
    let mut in_string = false;
    let mut is_escaped = false;
    let mut previous = ' ';
    for character in json.chars() {
        if in_string {
            in_string = is_escaped || character != '"';
            is_escaped = !is_escaped && character == '\\';
        } else if character.is_whitespace() {
            continue;
        } else {
            let follows_opening = matches!(previous, '{' | '[');
            let closes = matches!(character, '}' | ']');
            depth = depth + usize::from(follows_opening) - usize::from(closes);
            if previous == ',' || follows_opening != closes {
                text.push('\n');
                text.push_str(&"  ".repeat(depth));
            } else if previous == ':' {
                text.push(' ');
            }
            (in_string, previous) = (character == '"', character);
        }
        text.push(character);
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn indenting_leaves_strings_numbers_and_order_alone() {
        let json = r#"{"z":"a,\\\"{ :", "e" : [ ],"n":[1.10,100000000000000000001,{}]}"#;
        let expected = r#"{
  "z": "a,\\\"{ :",
  "e": [],
  "n": [
    1.10,
    100000000000000000001,
    {}
  ]
}"#;
        assert_eq!(super::indent(json), expected);
    }
}
