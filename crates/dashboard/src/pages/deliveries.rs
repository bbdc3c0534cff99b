//! One destination's deliveries, and the ways to test and repair it.

use std::time::Duration;

use askama::Template;
use axum::routing::{get, post};
use renderhook_api::{
    ApiResult,
    extract::{JsonBody, Path, Query},
};
use renderhook_model::{Attempt, AttemptOutcome, DisabledReason, RENDER_SUCCEEDED, Time};
use renderhook_service::{
    AttemptQuery, AttemptWithDelivery, ChartRange, ErrorKind, PageQuery, Recovery, TestOutcome,
    TestRequest, Undelivered, WebhookHealth,
};
use serde::Deserialize;

use super::Routes;
use crate::{
    chart::Bars,
    done::Done,
    filters,
    frame::{Page, Visit},
    wording::{self, counted},
};

const HOUR: Duration = Duration::from_secs(3600);
const RANGES: [(ChartRange, &str); 4] = [
    (ChartRange::Hour, "1 hour"),
    (ChartRange::Day, "24 hours"),
    (ChartRange::Week, "7 days"),
    (ChartRange::Month, "30 days"),
];

pub fn routes() -> Routes {
    Routes::new()
        .route("/webhooks/{id}", get(show))
        .route("/webhooks/{id}/test", post(test))
        .route("/webhooks/{id}/replay", post(replay))
        .route("/webhooks/{id}/recover", post(recover))
        .route("/webhooks/{id}/repair", post(repair))
}

#[derive(Deserialize)]
struct View {
    range: Option<ChartRange>,
    #[serde(default)]
    list: String,
    cursor: Option<String>,
}

#[derive(Template)]
#[template(path = "webhooks/deliveries.html")]
struct Deliveries {
    health: WebhookHealth,
    /// The types that a test can have.
    test_types: Vec<String>,
    is_portal: bool,
    range: ChartRange,
    bars: Bars,
    /// `attempts`, `errors`, `waiting` or `failed`.
    list: &'static str,
    attempts: Vec<AttemptWithDelivery>,
    undelivered: Vec<Undelivered>,
    next_cursor: Option<String>,
}

impl Deliveries {
    fn range_label(&self) -> &'static str {
        RANGES
            .iter()
            .find(|(range, _)| *range == self.range)
            .map_or("", |(_, label)| label)
    }

    /// A pause puts off whatever is due before it ends.
    fn next_attempt(&self, due_at: &Time) -> Time {
        self.health
            .webhook
            .paused_until
            .unwrap_or_default()
            .max(*due_at)
    }
}

async fn show(visit: Visit, Path(id): Path, Query(view): Query<View>) -> ApiResult<Page> {
    let service = &visit.service;
    let page = PageQuery {
        cursor: view.cursor,
        limit: Some(25),
    };
    let health = service.webhook_health(&visit.account, &id).await?;
    let webhook = &health.webhook;
    let types = service.catalogue(&visit.account, visit.is_portal()).await?;
    let test_types = types
        .into_iter()
        .map(|kind| kind.name)
        .filter(|name| webhook.takes(name))
        .collect();
    let now = service.now();
    let range = view.range.unwrap_or(if webhook.created_at + HOUR > now {
        ChartRange::Hour
    } else {
        ChartRange::Day
    });
    let (list, attempts, undelivered, next_cursor) = match &*view.list {
        "waiting" => (
            "waiting",
            Vec::new(),
            service.next_deliveries(webhook, &page).await?,
            None,
        ),
        "failed" => {
            let failed = service.failed_deliveries(webhook, &page).await?;
            ("failed", Vec::new(), failed.data, failed.next_cursor)
        }
        other => {
            let outcome = (other == "errors").then_some(AttemptOutcome::Failed);
            let PageQuery { cursor, limit } = page;
            let query = AttemptQuery {
                outcome,
                cursor,
                limit,
            };
            let attempts = service.attempts_with_deliveries(webhook, query).await?;
            let list = outcome.map_or("attempts", |_| "errors");
            (list, attempts.data, Vec::new(), attempts.next_cursor)
        }
    };
    let bars = service.chart(webhook, range).await?.into();
    let deliveries = Deliveries {
        test_types,
        is_portal: visit.is_portal(),
        health,
        range,
        bars,
        list,
        attempts,
        undelivered,
        next_cursor,
    };
    Ok(visit
        .page("Deliveries and test", &deliveries)?
        .with("deliveries.css")
        .live())
}

#[derive(Template)]
#[template(path = "webhooks/test.html")]
enum TestResult {
    #[template(block = "finished")]
    Finished { attempt: Box<Attempt> },
    #[template(block = "under_way")]
    InProgress,
}

async fn test(
    visit: Visit,
    Path(id): Path,
    JsonBody(request): JsonBody<TestRequest>,
) -> ApiResult<Done> {
    let result = match visit
        .service
        .send_test_event(&visit.account, &id, request)
        .await
    {
        Ok(TestOutcome::Finished(attempt)) => TestResult::Finished { attempt },
        Ok(TestOutcome::InProgress) => TestResult::InProgress,
        Err(mut error) => {
            if error.kind == ErrorKind::RateLimited
                && let Some(seconds) = error.retry_after_seconds
            {
                error.message =
                    format!("A destination can be tested once a minute. Try again in {seconds} s.")
                        .into();
            }
            return Err(error.into());
        }
    };
    visit.render(&result).map(Done::show)
}

async fn replay(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    let replayed = visit.service.replay_webhook(&visit.account, &id).await?;
    Ok(Done::say(format!(
        "Replayed {}.",
        failed_deliveries(replayed)
    )))
}

async fn recover(
    visit: Visit,
    Path(id): Path,
    JsonBody(request): JsonBody<Recovery>,
) -> ApiResult<Done> {
    Ok(Done::say(
        match visit
            .service
            .recover_webhook(&visit.account, &id, request)
            .await?
        {
            0 => "It has missed nothing since then.".into(),
            recovered => format!("Recovered {}.", missed_events(recovered)),
        },
    ))
}

async fn repair(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    let repair = visit.service.repair_webhook(&visit.account, &id).await?;
    Ok(Done::say(match repair.queued {
        0 => "It is enabled, and has missed nothing.".into(),
        queued => format!("Sending {} now.", counted(queued, "event", "events")),
    }))
}

fn failed_deliveries(count: u64) -> String {
    counted(count, "failed delivery", "failed deliveries")
}

fn missed_events(count: u64) -> String {
    counted(count, "missed event", "missed events")
}
