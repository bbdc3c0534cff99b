//! Sends a sample event to one destination, through its ordinary lane.

use std::time::Duration;

use renderhook_model::{ATTEMPT_TIMEOUT, Account, Attempt, JobId, JobStatus, job_event_data};
use renderhook_store::{TestQueued, Topic};

use crate::{Error, ErrorKind, Found, Result, Service};

pub enum TestOutcome {
    Finished(Attempt),
    InProgress,
}

impl Service {
    pub async fn send_test_event(&self, account: &Account, id: &str) -> Result<TestOutcome> {
        let webhook = self.webhook(account, id).await?;
        let mut watcher = self.store.watch(Topic::Test(webhook.seq));
        let data = job_event_data(
            &self.public_url(),
            JobId::SAMPLE,
            JobStatus::Succeeded,
            None,
        );
        let queued = match self
            .store
            .queue_test(&webhook, &data)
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
                    return Ok(TestOutcome::Finished(attempt));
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
