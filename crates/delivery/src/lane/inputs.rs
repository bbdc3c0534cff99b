//! How each input changes a lane.

use std::time::Duration;

use renderhook_model::{FailureKind, Pace, Pause, Purpose, Time};
use renderhook_store::{Candidate, LaneSignal, Next, Waiting};

use super::{
    Action, Attempt, AttemptReport, Input, Lane, Order, Reload, Status, StoredState, Verdict,
    probe::ProbeSearch, window::Capacity,
};
use crate::sockets::SocketClass;

/// The wait before asking again for a socket, or reading again from a store that failed.
const BACKOFF: Duration = Duration::from_millis(250);
/// A delivery is due from when its transaction began, which may be this long before it can be read.
const COMMIT_DELAY: Duration = Duration::from_secs(5);
/// Any more are due in the store all the same, and are sent in their turn.
const MAX_RESENDS: usize = 64;

impl Lane {
    pub(crate) fn handle(&mut self, input: Input, now: Time) {
        match input {
            Input::Signal(signal) => self.on_signal(signal),
            Input::WebhookLoaded(stored) => self.on_webhook_loaded(stored, now),
            Input::OldestListed(rows) => self.on_oldest_listed(rows, now),
            Input::NewestListed(rows) => self.on_newest_listed(&rows, now),
            Input::DeliveryFound(_, Some(row)) => self.load(vec![row]),
            Input::DeliveryFound(event, None) => self.resends.retain(|other| *other != event),
            Input::BodiesLoaded {
                deliveries,
                is_complete,
            } => {
                self.window.extend(deliveries);
                if !is_complete {
                    self.window.store_has_more();
                }
            }
            Input::NoMemory => {
                self.awaits_memory = true;
                self.window.store_has_more();
            }
            Input::MemoryGranted => self.awaits_memory = false,
            Input::ReadFailed => {
                self.window.store_has_more();
                self.decided.push_back(Action::Wait(Some(now + BACKOFF)));
            }
            Input::NoSocket(attempt) => {
                self.in_flight.remove(&attempt.delivery);
                self.window.put_back(attempt.delivery);
                self.decided.push_back(Action::Wait(Some(now + BACKOFF)));
            }
            Input::AttemptEnded(attempt, report) => self.on_attempt_ended(attempt, report, now),
        }
    }

    fn on_signal(&mut self, signal: LaneSignal) {
        match signal {
            LaneSignal::Queued(delivery) if self.pace.is_probing() => {
                self.search.event_queued(Some(&delivery.kind), &self.pace);
                self.window.store_has_more();
            }
            LaneSignal::Queued(delivery) => self.window.offer(delivery, Capacity::at(&self.pace)),
            LaneSignal::Due => {
                self.search.event_queued(None, &self.pace);
                self.window.store_has_more();
            }
            LaneSignal::Resend(event) => {
                if self.resends.len() < MAX_RESENDS {
                    self.resends.push(event);
                }
                self.window.release_ready();
                self.window.store_has_more();
            }
            LaneSignal::Changed => self.reload = self.reload.max(Reload::Webhook),
            LaneSignal::Resumed => {
                // A healthy lane keeps the concurrency that it has earned.
                let reload = match self.pace.is_failing() {
                    true => Reload::WebhookAndPace,
                    false => Reload::Webhook,
                };
                self.reload = self.reload.max(reload);
                self.throttle.reset();
                self.window.store_has_more();
            }
            LaneSignal::Recorded { event, .. } if self.test == Some(event) => self.test = None,
            LaneSignal::Recorded { event, retry_at } => self.window.recorded(event, retry_at),
        }
    }

    fn on_webhook_loaded(&mut self, stored: Option<StoredState>, now: Time) {
        let reload = std::mem::replace(&mut self.reload, Reload::Nothing);
        // They may have been erased or requeued.
        self.window.release_ready();
        let Some(stored) = stored else {
            self.status = Status::Missing;
            return;
        };
        self.status = match stored.is_held {
            true => Status::Held,
            false => Status::Active,
        };
        self.throttle.set_limit(stored.rate_limit);
        if reload == Reload::WebhookAndPace {
            self.pace = Pace::new(stored.failure_count, stored.pause);
            self.search = ProbeSearch::default();
        }
        // A test is sent at once, whatever the pace, and to a disabled webhook too.
        if let Some(delivery) = stored.test
            && self.test.is_none()
        {
            self.test = Some(delivery.event.seq());
            let send = self.start(delivery, Purpose::Test, SocketClass::Reserved, now);
            self.decided.push_back(send);
        }
    }

    fn on_oldest_listed(&mut self, rows: Vec<Waiting>, now: Time) {
        let due = self
            .window
            .choose_oldest(rows, Capacity::at(&self.pace), now);
        if due.is_empty() {
            self.order = Order::Oldest;
        }
        self.load(due);
    }

    fn on_newest_listed(&mut self, rows: &[Candidate], now: Time) {
        if rows.len() < self.newest_limit() {
            let oldest = rows.last().map_or(now, |row| row.delivery.due_at);
            self.untried_since = oldest.min(now - COMMIT_DELAY);
        }
        if self.pace.is_probing() {
            match self.search.choose(rows, &self.pace, now) {
                Some(row) => self.load(vec![row]),
                // With nothing untried, a scheduled probe is the oldest retry.
                None if now >= self.pace.pause.until => self.decided.push_back(self.list_oldest()),
                None => {}
            }
            return;
        }
        let untried = rows.iter();
        let chosen = self
            .window
            .choose(untried.map(|row| row.delivery), Capacity::at(&self.pace));
        if chosen.is_empty() {
            self.order = Order::OldestAfterRefusals;
        }
        self.load(chosen);
    }

    fn load(&mut self, rows: Vec<Waiting>) {
        if !rows.is_empty() {
            self.decided.push_back(Action::LoadBodies(rows));
        }
    }

    fn on_attempt_ended(&mut self, attempt: Attempt, report: AttemptReport, now: Time) {
        self.in_flight.remove(&attempt.delivery);
        let succeeded = report.outcome.reason.is_none();
        let next = match (attempt.purpose, succeeded) {
            (Purpose::Test, true) => {
                self.pace.pause = Pause::default();
                self.throttle.reset();
                Next::TestOver
            }
            (Purpose::Test, false) => Next::TestOver,
            (_, true) => self.on_success(now),
            (_, false) => self.on_failure(&attempt, &report, now),
        };
        // Stored with the pause, so that the API can say when the next attempt is.
        let until = self.pace.pause.until.max(self.throttle.blocked_until());
        self.decided.push_back(Action::Record(Verdict {
            delivery: attempt.delivery,
            outcome: report.outcome,
            next,
            pause: Pause {
                until,
                ..self.pace.pause
            },
        }));
    }

    fn on_success(&mut self, now: Time) -> Next {
        if self.pace.is_probing() && self.pace.refuses_some_events() {
            self.order = match self.order {
                Order::OldestAfterRefusals => Order::NewestUntried,
                Order::Oldest | Order::NewestUntried => Order::OldestAfterRefusals,
            };
        }
        if self.pace.is_failing() {
            self.search = ProbeSearch::default();
        }
        self.pace.succeeded();
        self.throttle.request_accepted(now);
        Next::Delivered
    }

    fn on_failure(&mut self, attempt: &Attempt, report: &AttemptReport, now: Time) -> Next {
        let delivery = &attempt.delivery;
        let max_pause = self.settings.probe_pause;
        let kind = FailureKind::of(report.outcome.status_code);
        self.pace.failed(kind, attempt.purpose, max_pause, now);
        if kind != FailureKind::Outage {
            self.search.event_refused(&delivery.kind);
        }
        if report.is_throttled() {
            self.throttle
                .request_throttled(report.retry_after, max_pause, now);
        }
        if self.pace.is_probing() {
            self.window.release_ready();
        }
        if delivery.retry_count > 0 {
            self.window.may_be_requeued(delivery.event.seq());
        }
        let schedule = &self.settings.retry_schedule;
        let wait = match report.is_throttled() && self.throttle.is_accepting(now) {
            true => schedule.wait_when_busy(delivery.retry_count, report.jitter),
            false => schedule.wait(delivery.retry_count, report.jitter),
        };
        match wait {
            Some(wait) => Next::RetryAt(now + wait.max(report.retry_after.unwrap_or_default())),
            None => Next::GiveUp,
        }
    }
}
