//! The steps that tests of delivery share.

use std::{collections::HashSet, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::sync::watch;

use super::*;

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(24 * 3600);

/// No retry comes unless the test moves the clock.
pub const HOURLY_RETRIES: &str = "--retry-schedule=1h,1h,1h,1h,1h,1h,1h";
/// A destination at which nothing is ever published.
pub const UNUSED_URL: &str = "https://127.0.0.1/unused";

impl TestApp {
    /// A server whose first account has one destination, at a new receiver.
    pub async fn with_receiver(flags: &[&str]) -> (Self, Receiver, TestWebhook) {
        let app = Self::with(flags).await;
        let receiver = Receiver::start().await;
        let webhook = app.register(&receiver.url).await;
        (app, receiver, webhook)
    }

    /// Sets the first account's status.
    pub async fn set_status(&self, status: &str) {
        self.operator
            .patch(
                &format!("/v1/accounts/{}", self.id),
                json!({"status": status}),
            )
            .await
            .expect(200);
    }

    /// Moves the clock, and has the first account's lanes look at it. That ends no pause and resets no count.
    pub async fn skip(&self, time: Duration) {
        self.clock.advance(time);
        self.set_status("active").await;
    }
}

impl TestWebhook {
    /// `/v1/webhooks/{id}/{action}`
    pub fn route(&self, action: &str) -> String {
        format!("{}/{action}", self.path)
    }
}

impl TestAccount {
    pub async fn publish_as(&self, kind: &str, data: Value) -> TestResponse {
        let event = json!({"account_id": self.id, "type": kind, "data": data});
        self.with_key(Some(PUBLISH_KEY))
            .post("/v1/events", event)
            .await
    }

    /// Several at a time, so their order in the log is not known.
    pub async fn publish_many(&self, count: usize) -> Vec<String> {
        stream::iter(0..count)
            .map(|n| self.publish(json!({"n": n})))
            .buffered(16)
            .collect()
            .await
    }

    /// The ids in the event log, oldest first.
    pub async fn logged_events(&self) -> Vec<String> {
        let mut ids = Vec::new();
        let mut query = String::new();
        loop {
            let page = self
                .get(&format!("/v1/events?limit=100{query}"))
                .await
                .expect(200);
            match page["data"].as_array().unwrap() {
                events if events.is_empty() => return ids,
                events => ids.extend(events.iter().map(|event| text(&event["id"]))),
            }
            query = format!("&cursor={}", text(&page["next_cursor"]));
        }
    }

    /// What became of the event at that destination. Null if it was not queued there.
    pub async fn delivery(&self, event: &str, webhook: &TestWebhook) -> Value {
        let view = self.get(&format!("/v1/events/{event}")).await.expect(200);
        let found = view["deliveries"]
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["webhook_id"] == *webhook.id);
        found.cloned().unwrap_or_default()
    }

    pub async fn wait_for_state(&self, event: &str, webhook: &TestWebhook, state: &str) -> Value {
        let what = format!("the delivery is {state}");
        eventually(&what, async || {
            Some(self.delivery(event, webhook).await).filter(|found| found["state"] == state)
        })
        .await
    }

    /// Waits until at least `count` attempts are recorded, and returns the delivery.
    pub async fn wait_for_attempts(
        &self,
        event: &str,
        webhook: &TestWebhook,
        count: usize,
    ) -> Value {
        let has_enough = async || {
            self.delivery(event, webhook).await["attempts"]
                .get(count - 1)
                .map(drop)
        };
        eventually("the attempts are recorded", has_enough).await;
        // The state is read before the attempts, so only now is it sure to be as new as they are.
        self.delivery(event, webhook).await
    }

    /// Waits until a field of the destination has this value, and returns the destination.
    pub async fn wait_for_field(&self, webhook: &TestWebhook, field: &str, value: Value) -> Value {
        let probe = async || {
            Some(self.get(&webhook.path).await.expect(200)).filter(|found| found[field] == value)
        };
        eventually(&format!("{field} is {value}"), probe).await
    }

    /// The destination's latest attempts, newest first.
    pub async fn attempt_log(&self, webhook: &TestWebhook) -> Value {
        self.get(&webhook.route("deliveries")).await.expect(200)["data"].take()
    }
}

/// Holds back a receiver's responses until it is dropped.
pub struct Gate {
    _closed: watch::Sender<()>,
}

impl Receiver {
    /// Responds with `status` once the gate is dropped.
    pub fn hold(&self, status: u16) -> Gate {
        let (closed, gate) = watch::channel(());
        self.respond_with(move |_| {
            let mut gate = gate.clone();
            async move {
                gate.changed().await.ok();
                axum::http::StatusCode::from_u16(status).unwrap()
            }
        });
        Gate { _closed: closed }
    }

    /// Waits until each of these events has come.
    pub async fn wait_for_events(&self, events: &[String]) -> Vec<Received> {
        self.wait_until(|received| {
            let arrived: HashSet<_> = received
                .iter()
                .map(|request| request.header("webhook-id"))
                .collect();
            events.iter().all(|event| arrived.contains(event.as_str()))
        })
        .await
    }
}
