//! Reads the log of attempts.

use renderhook_model::{
    Attempt, AttemptId, AttemptOutcome, AttemptSeq, EventId, EventSeq, Time, WebhookSeq,
};
use serde::Deserialize;

use crate::{
    db::{Value, params},
    error::Result,
    store::Store,
};

#[derive(Deserialize)]
struct AttemptRow {
    seq: AttemptSeq,
    webhook: WebhookSeq,
    created_at: Time,
    /// `None` for a test.
    event: Option<EventSeq>,
    /// `None` once the event has expired.
    salt: Option<i64>,
    r#type: String,
    status_code: Option<i64>,
    reason: Option<String>,
    duration_ms: i64,
    retry_count: i64,
    url: String,
    response: Option<String>,
}

impl From<AttemptRow> for Attempt {
    fn from(row: AttemptRow) -> Self {
        Self {
            seq: row.seq,
            webhook: row.webhook,
            id: AttemptId::new(row.seq, row.webhook),
            created_at: row.created_at,
            is_test: row.event.is_none(),
            event: row
                .event
                .zip(row.salt)
                .map(|(seq, salt)| EventId::new(seq, salt)),
            kind: row.r#type,
            status_code: row.status_code,
            reason: row.reason,
            duration_ms: row.duration_ms,
            retry_count: row.retry_count,
            url: row.url,
            response: row.response,
        }
    }
}

impl Store {
    /// A webhook's attempts after `since` and before the one given, newest first.
    pub async fn attempts(
        &self,
        webhook: WebhookSeq,
        outcome: Option<AttemptOutcome>,
        since: Time,
        before: AttemptSeq,
        limit: i64,
    ) -> Result<Vec<Attempt>> {
        let outcome = match outcome {
            Some(AttemptOutcome::Succeeded) => "AND t.reason IS NULL",
            Some(AttemptOutcome::Failed) => "AND t.reason IS NOT NULL",
            None => "",
        };
        let filter = format!(
            "WHERE t.webhook = $1 AND t.seq > $2 AND t.seq < $3 {outcome} ORDER BY t.seq DESC LIMIT $4"
        );
        self.select_attempts(&filter, &params![webhook, since, before, limit])
            .await
    }

    /// The attempt of the test that was queued at `queued`, once it has ended.
    pub async fn test_attempt(
        &self,
        webhook: WebhookSeq,
        queued: AttemptSeq,
    ) -> Result<Option<Attempt>> {
        let filter =
            "WHERE t.webhook = $1 AND t.seq > $2 AND t.event IS NULL ORDER BY t.seq LIMIT 1";
        Ok(self
            .select_attempts(filter, &params![webhook, queued])
            .await?
            .pop())
    }

    /// Reads the attempts that `filter` selects. The table is called `t`.
    pub(super) async fn select_attempts(
        &self,
        filter: &str,
        params: &[Value<'_>],
    ) -> Result<Vec<Attempt>> {
        let sql = format!(
            "SELECT t.*, t.seq - t.key_lead AS created_at, (SELECT salt FROM events WHERE seq = t.event) AS salt,
                    coalesce((SELECT url FROM past_urls WHERE webhook = t.webhook AND version = t.url_version),
                             (SELECT url FROM webhooks WHERE seq = t.webhook), '') AS url
             FROM attempts t {filter}"
        );
        let rows: Vec<AttemptRow> = self.read().await?.query(&sql, params).await?;
        Ok(rows.into_iter().map(Attempt::from).collect())
    }
}
