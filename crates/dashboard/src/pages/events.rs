//! The event log, and what became of one event.

use askama::Template;
use axum::{
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use renderhook_api::{
    ApiResult,
    extract::{Path, Query},
};
use renderhook_model::{
    DeliveryState, EventDelivery, EventHead, EventId, EventType, JobId, RENDER_EVENTS, Time,
    Webhook, WebhookId, json::parse_for_display,
};
use renderhook_service::{EventQuery, EventSummary, EventWithDeliveries, Resend};
use serde::Deserialize;

use super::Routes;
use crate::{
    done::Done,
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
        .route("/events/{id}/resend/{webhook}", post(resend))
        .route("/events/{id}/curl/{webhook}", post(curl))
        .route("/events/{id}/erase", post(erase))
}

#[derive(Deserialize)]
struct Filter {
    /// An event's id, a reference, or any text.
    q: Option<String>,
    /// Search the data for `q` even though it is a reference.
    #[serde(default)]
    in_data: bool,
    #[serde(rename = "type")]
    kind: Option<String>,
    until: Option<Time>,
    cursor: Option<String>,
}

#[derive(Template)]
#[template(path = "events/list.html")]
struct List {
    filter: Filter,
    /// Whether the events were found by their reference, rather than in their data.
    is_by_reference: bool,
    types: Vec<EventType>,
    is_portal: bool,
    events: renderhook_service::Page<EventSummary>,
}

async fn list(visit: Visit, Query(filter): Query<Filter>) -> ApiResult<Response> {
    let service = &visit.service;
    let search = filter.q.as_deref().map(str::trim).filter(|q| !q.is_empty());
    if let Some(Ok(id)) = search.map(str::parse::<EventId>) {
        return Ok(Redirect::to(&format!("/events/{id}")).into_response());
    }
    let mut query = EventQuery {
        kind: filter.kind.clone(),
        cursor: filter.cursor.clone(),
        limit: Some(25),
        ..EventQuery::default()
    };
    // A reference is found at once however old its event is, so that is tried first.
    if let Some(text) = search {
        let lookup = EventQuery {
            reference: Some(text.into()),
            limit: query.limit,
            ..EventQuery::default()
        };
        let found = service.recent_events(&visit.account, lookup, None).await?;
        match found.data.is_empty() || filter.in_data {
            true => query.q = Some(text.into()),
            false => query.reference = Some(text.into()),
        }
    }
    let is_scan = query.q.is_some();
    let list = List {
        is_portal: visit.is_portal(),
        is_by_reference: query.reference.is_some(),
        events: service
            .recent_events(&visit.account, query, filter.until)
            .await?,
        types: service.catalogue(&visit.account, visit.is_portal()).await?,
        filter,
    };
    let page = visit.page("Events", &list)?;
    Ok(if is_scan { page } else { page.live() }.into_response())
}

/// The render that it reports, or else the start of its `data`.
fn preview(event: &EventSummary) -> String {
    let body = parse_for_display(event.body_start.as_bytes()).unwrap_or_default();
    let job = &body["data"]["job"];
    if let (true, Some(id)) = (
        RENDER_EVENTS.contains(&&*event.head.kind),
        job["id"].as_str(),
    ) {
        // A newer event's reference has a place of its own.
        return job["reference"]
            .as_str()
            .filter(|_| event.reference.is_none())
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
    reference: Option<String>,
    body: String,
    deliveries: Vec<EventDelivery>,
    /// The destinations to which nothing can be sent now.
    disabled: Vec<WebhookId>,
    /// The destinations that it was never queued for.
    others: Vec<Webhook>,
    /// The render that it reports.
    job: Option<JobId>,
    is_portal: bool,
}

async fn show(visit: Visit, Path(id): Path) -> ApiResult<Page> {
    let EventWithDeliveries {
        event,
        reference,
        deliveries,
    } = visit.service.event(&visit.account, &id).await?;
    let head = EventHead {
        id: event.id,
        kind: event.kind,
        created_at: event.created_at,
    };
    let body = String::from_utf8_lossy(&head.body(event.data.get().as_bytes())).into();
    let mut others = visit.service.webhooks(&visit.account).await?;
    let disabled = others.iter().filter(|it| it.disabled_reason.is_some());
    let disabled = disabled.map(|webhook| webhook.id).collect();
    others.retain(|webhook| {
        deliveries
            .iter()
            .all(|delivery| delivery.webhook_id != webhook.id)
    });
    let data = parse_for_display(event.data.get().as_bytes()).unwrap_or_default();
    let job = visit
        .service
        .render(
            &visit.account,
            data["job"]["id"].as_str().unwrap_or_default(),
        )
        .await;
    let job = job
        .ok()
        .filter(|_| !visit.is_portal())
        .map(|found| found.job.id);
    let is_settled = deliveries
        .iter()
        .all(|delivery| delivery.state == DeliveryState::Delivered);
    let page = visit.page(
        &head.kind.clone(),
        &Event {
            head,
            reference,
            disabled,
            body,
            deliveries,
            others,
            job,
            is_portal: visit.is_portal(),
        },
    )?;
    Ok(if is_settled { page } else { page.live() })
}

#[derive(Deserialize)]
struct ResendOptions {
    #[serde(default)]
    enable: bool,
}

async fn resend(
    visit: Visit,
    Path((id, webhook_id)): Path<(String, String)>,
    Query(options): Query<ResendOptions>,
) -> ApiResult<Done> {
    if options.enable {
        visit
            .service
            .enable_webhook(&visit.account, &webhook_id)
            .await?;
    }
    let request = Resend { webhook_id };
    visit
        .service
        .resend_event(&visit.account, &id, request)
        .await?;
    Ok(Done::say("Sending it now."))
}

#[derive(Template)]
#[template(path = "events/curl.html")]
struct Curl {
    command: String,
}

async fn curl(visit: Visit, Path((id, webhook)): Path<(String, String)>) -> ApiResult<Done> {
    let command = visit
        .service
        .curl_command(&visit.account, &id, &webhook)
        .await?;
    visit.render(&Curl { command }).map(Done::show)
}

async fn erase(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    visit.service.erase_event(&visit.account, &id).await?;
    Ok(Done::say("The event is erased.").then_go("/events"))
}

/// Changes only white space: parsing would reorder keys and round long numbers.
pub(super) fn indent(json: &str) -> String {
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
