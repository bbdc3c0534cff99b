//! Sends a sample event to one destination, through its ordinary lane.

use std::time::Duration;

use renderhook_model::{ATTEMPT_TIMEOUT, Account, Attempt, RENDER_SUCCEEDED};
use renderhook_store::{TestQueued, Topic};
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{event_types::undeclared_type, portal::outside_catalogue};
use crate::{Error, ErrorKind, Found, Result, Service};

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TestRequest {
    /// The event type whose example to send, with empty data if it has none. `render.succeeded` if left out.
    #[serde(rename = "type")]
    #[schema(example = "invoice.paid")]
    pub kind: Option<String>,
}

pub enum TestOutcome {
    Finished(Box<Attempt>),
    InProgress,
}

impl Service {
    pub async fn send_test_event(
        &self,
        account: &Account,
        id: &str,
        request: TestRequest,
    ) -> Result<TestOutcome> {
        let webhook = self.webhook(account, id).await?;
        let mut watcher = self.store.watch(Topic::Test(webhook.seq));
        let kind = request.kind.as_deref().unwrap_or(RENDER_SUCCEEDED);
        let types = self.event_types(account).await?;
        let found = types.iter().find(|known| known.name == kind);
        let example = &found.ok_or_else(|| undeclared_type("type"))?.example;
        if self.hidden_types(account).await?.contains(&kind) {
            return Err(outside_catalogue());
        }
        let data = example.as_deref().map_or("{}", RawValue::get);
        let queued = match self
            .store
            .queue_test(&webhook, kind, data.as_bytes())
            .await?
            .or_not_found()?
        {
            TestQueued::Now(queued) => queued,
            TestQueued::Already => return Ok(TestOutcome::InProgress),
            TestQueued::NotBefore(time) => {
                let error = Error::new(
                    ErrorKind::RateLimited,
                    "A destination can be tested once a minute. Wait, and try again.",
                );
                return Err(error.retry_after(self.now().until(time).as_secs() + 1));
            }
        };
        let finished = async {
            loop {
                watcher.changed().await;
                if let Some(attempt) = self.store.test_attempt(webhook.seq, queued).await? {
                    return Ok(TestOutcome::Finished(attempt.into()));
                }
                // Gives a 404 if it was deleted meanwhile.
                self.webhook(account, id).await?;
            }
        };
        self.workers
            .wait_up_to(ATTEMPT_TIMEOUT + Duration::from_secs(2), finished)
            .await
            .unwrap_or(Ok(TestOutcome::InProgress))
    }
}
