//! Records attempts: the log entry, the delivery's next state and the failure count, together.

use std::collections::{HashMap, HashSet};

use renderhook_model::{
    AccountSeq, Alerts, AttemptSeq, Delivery, DisabledReason, EventSeq, FAILURES_THAT_DISABLE,
    NodeId, OperationalEvent, Outcome, Pause, Time, WebhookSeq,
};
use serde::Deserialize;

use crate::{
    cluster::{
        lease::Lease,
        notifications::{LaneSignal, Topic},
    },
    db::{Pending, params},
    error::Result,
    tx::Tx,
};

/// What follows an attempt.
#[derive(Debug, Clone, Copy)]
pub enum Next {
    Delivered,
    RetryAt(Time),
    GiveUp,
    /// It was a test, which is never retried and leaves the failure count alone.
    TestOver,
}

pub struct AttemptResult {
    lease: Lease,
    account: AccountSeq,
    webhook: WebhookSeq,
    delivery: Delivery,
    outcome: Outcome,
    next: Next,
    pause: Pause,
    /// Set after a failed write, since a commit whose response was lost may have happened.
    pub(crate) may_be_recorded: bool,
}

impl AttemptResult {
    /// `pause` is the webhook's, after this attempt.
    pub fn new(
        lease: Lease,
        account: AccountSeq,
        webhook: WebhookSeq,
        mut delivery: Delivery,
        outcome: Outcome,
        next: Next,
        pause: Pause,
    ) -> Self {
        delivery.body = Default::default();
        Self {
            lease,
            account,
            webhook,
            delivery,
            outcome,
            next,
            pause,
            may_be_recorded: false,
        }
    }

    pub(crate) fn account(&self) -> AccountSeq {
        self.account
    }

    pub(crate) fn is_success(&self) -> bool {
        matches!(self.next, Next::Delivered)
    }

    /// The delivery as it is until this result is recorded.
    fn before(&self) -> Unrecorded {
        Unrecorded {
            event: self.delivery.event.seq(),
            webhook: self.webhook,
            retry_count: self.delivery.retry_count,
        }
    }
}

pub(crate) struct ResultReads {
    live_nodes: Pending<NodeId>,
    health: Pending<Health>,
    unrecorded: Pending<Unrecorded>,
}

#[derive(PartialEq, Eq, Hash, Deserialize)]
struct Unrecorded {
    event: EventSeq,
    webhook: WebhookSeq,
    retry_count: i64,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
struct Health {
    seq: WebhookSeq,
    disabled_reason: Option<DisabledReason>,
    failure_count: i64,
    paused_until: Time,
    failed_probes: i64,
    alerts: Alerts,
}

impl Health {
    /// Returns what the operator is to be told.
    fn count(&mut self, result: &AttemptResult, now: Time) -> Vec<OperationalEvent> {
        self.paused_until = result.pause.until;
        self.failed_probes = result.pause.failed_probes;
        let mut reports = Vec::new();
        match result.next {
            Next::TestOver => {}
            Next::Delivered => {
                self.failure_count = 0;
                if self.disabled_reason.is_none() {
                    reports.extend(self.alerts.after_success());
                }
            }
            Next::RetryAt(_) | Next::GiveUp => {
                self.failure_count += 1;
                reports.extend(self.alerts.after_failure(self.failure_count, now));
                if let Next::GiveUp = result.next {
                    reports.extend(self.alerts.after_giving_up(now));
                }
                if self.failure_count >= FAILURES_THAT_DISABLE && self.disabled_reason.is_none() {
                    self.disabled_reason = Some(DisabledReason::DeliveryFailure);
                    reports.push(self.alerts.after_disabling());
                }
            }
        }
        reports
    }
}

impl Tx<'_> {
    /// The transaction must have their accounts' locks.
    pub(crate) fn read_for_results(&mut self, results: &[AttemptResult]) -> Result<ResultReads> {
        let nodes: HashSet<_> = results.iter().map(|result| result.lease.node()).collect();
        let nodes: Vec<_> = nodes.into_iter().map(|node| params![node]).collect();
        let webhooks: HashSet<_> = results.iter().map(|result| result.webhook).collect();
        let webhooks: Vec<_> = webhooks
            .into_iter()
            .map(|webhook| params![webhook])
            .collect();
        let doubtful = results.iter().filter(|result| result.may_be_recorded);
        let doubtful: Vec<_> = doubtful
            .map(|result| params![result.delivery.event.seq(), result.webhook])
            .collect();
        // The fence: an evicted node records nothing, and no node is evicted while it is recording.
        let live_nodes = "SELECT id FROM nodes WHERE id IN {rows} /* postgres: FOR KEY SHARE */";
        let health = "SELECT seq, disabled_reason, failure_count, paused_until, failed_probes, is_failing, failing_at, exhausted_at
                      FROM webhooks WHERE seq IN {rows}";
        let unrecorded =
            "SELECT event, webhook, retry_count FROM deliveries WHERE (event, webhook) IN {rows}";
        Ok(ResultReads {
            live_nodes: self.defer_query_rows(live_nodes, &nodes)?,
            health: self.defer_query_rows(health, &webhooks)?,
            unrecorded: self.defer_query_rows(unrecorded, &doubtful)?,
        })
    }

    pub(crate) async fn record_results(
        &mut self,
        results: &[AttemptResult],
        reads: ResultReads,
    ) -> Result<()> {
        let live_nodes = self.receive(reads.live_nodes).await?;
        let is_live = |result: &&AttemptResult| live_nodes.contains(&result.lease.node());
        let results: Vec<_> = results.iter().filter(is_live).collect();
        let unrecorded = HashSet::<_>::from_iter(self.receive(reads.unrecorded).await?);
        let before = self.receive(reads.health).await?.into_iter();
        let before: HashMap<_, _> = before.map(|row| (row.seq, row)).collect();
        let mut after = before.clone();
        let mut attempts = Vec::new();
        let mut responses = Vec::new();
        let mut delivered = Vec::new();
        let mut undelivered = Vec::new();
        for result in &results {
            let &&AttemptResult {
                webhook,
                ref delivery,
                ref outcome,
                next,
                ..
            } = result;
            // A webhook that is missing was deleted while the attempt was in flight.
            let Some(health) = after.get_mut(&webhook) else {
                continue;
            };
            let event = delivery.event.seq();
            let retry_count = delivery.retry_count;
            match next {
                Next::TestOver if !self.end_test(result).await? => continue,
                Next::TestOver => {}
                _ if result.may_be_recorded && !unrecorded.contains(&result.before()) => continue,
                Next::Delivered => delivered.push(params![event, webhook]),
                Next::RetryAt(due_at) => {
                    undelivered.push(params![event, webhook, retry_count + 1, "pending", due_at])
                }
                Next::GiveUp => undelivered.push(params![
                    event,
                    webhook,
                    retry_count + 1,
                    "failed",
                    None::<Time>
                ]),
            }
            for event in health.count(result, self.now) {
                self.report_health(webhook, event).await?;
            }
            let event = (!matches!(next, Next::TestOver)).then_some(event);
            let seq: AttemptSeq = self.new_seq().await?;
            let kind = &*delivery.kind;
            let duration_ms = outcome.duration.as_millis() as i64;
            attempts.push(params![
                seq,
                seq.0 - self.now.0,
                webhook,
                event,
                kind,
                outcome.status_code,
                outcome.reason,
                duration_ms,
                retry_count,
                outcome.url_version
            ]);
            responses.extend(outcome.response.as_ref().map(|text| params![seq, text]));
        }
        let sql = "INSERT INTO attempts (seq, key_lead, webhook, event, type, status_code, reason, duration_ms, retry_count, url_version) {rows}";
        self.defer_rows(sql, &attempts)?;
        // A response may quote its event, so none is kept of an event that was erased during the attempt.
        let sql = "UPDATE attempts SET response = r.column2 FROM ({rows}) AS r WHERE seq = r.column1
                   AND (event IS NULL OR EXISTS (SELECT 1 FROM events e WHERE e.seq = attempts.event))";
        self.defer_rows(sql, &responses)?;
        self.defer_rows(
            "DELETE FROM deliveries WHERE (event, webhook) IN {rows}",
            &delivered,
        )?;
        // One that was requeued during the attempt has a count of zero again, and stays due.
        let sql =
            "UPDATE deliveries SET retry_count = r.column3, state = r.column4, due_at = r.column5 FROM ({rows}) AS r
                   WHERE event = r.column1 AND webhook = r.column2 AND retry_count = r.column3 - 1";
        self.defer_rows(sql, &undelivered)?;
        // Before the `Recorded` signals below: a lane must know that it is disabled before it continues.
        self.save_health(&before, after).await?;
        for result in results {
            let retry_at = if let Next::RetryAt(due_at) = result.next {
                Some(due_at)
            } else {
                None
            };
            self.signal(
                result.webhook,
                LaneSignal::Recorded {
                    event: result.delivery.event.seq(),
                    retry_at,
                },
            );
        }
        Ok(())
    }

    async fn save_health(
        &mut self,
        before: &HashMap<WebhookSeq, Health>,
        after: HashMap<WebhookSeq, Health>,
    ) -> Result<()> {
        let mut rows = Vec::new();
        for (webhook, health) in after {
            if health.disabled_reason != before[&webhook].disabled_reason {
                self.start_skipping(webhook)?;
                Box::pin(self.audit_disabling(webhook)).await?;
                self.routes.is_outdated = true;
                self.signal(webhook, LaneSignal::Changed);
            }
            if health != before[&webhook] {
                let reason = health.disabled_reason.map(DisabledReason::as_str);
                rows.push(params![
                    webhook,
                    reason,
                    health.failure_count,
                    health.paused_until,
                    health.failed_probes,
                    health.alerts.is_failing,
                    health.alerts.failing_at,
                    health.alerts.exhausted_at
                ]);
            }
        }
        let sql =
            "UPDATE webhooks SET disabled_reason = r.column2, failure_count = r.column3, paused_until = r.column4,
                   failed_probes = r.column5, is_failing = r.column6, failing_at = r.column7, exhausted_at = r.column8
                   FROM ({rows}) AS r WHERE seq = r.column1";
        self.defer_rows(sql, &rows)
    }

    /// False if that test had already ended.
    async fn end_test(&mut self, result: &AttemptResult) -> Result<bool> {
        self.notify(Topic::Test(result.webhook));
        self.signal(result.webhook, LaneSignal::Changed);
        let sql = "UPDATE webhooks SET test_event = NULL, test_body = NULL, test_finished_at = $3
                   WHERE seq = $1 AND test_event = $2";
        let params = params![result.webhook, result.delivery.event, self.now];
        Ok(self.execute(sql, &params).await? == 1)
    }
}
