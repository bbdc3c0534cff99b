//! A lane decides what one webhook is sent, and when.
//!
//! It is a pure state machine: [`Lane::handle`] takes an input, [`Lane::next_action`] says what to do next, and both
//! are given the time. `task.rs` does the I/O.

#[cfg(test)]
mod simulator;
#[cfg(test)]
mod tests;
mod window;

use std::{collections::VecDeque, time::Duration};

use renderhook_model::{Delivery, EventSeq, Outcome, Pace, Pause, Time};
use renderhook_store::{LaneSignal, Next, Waiting};
use window::{Capacity, Window};

use crate::{Settings, sockets::SocketClass};

/// The wait before asking again for a socket, or reading again from a store that failed.
const BACKOFF: Duration = Duration::from_millis(250);
/// Bounds what would be sent twice if the store went away and the node then died.
const MAX_UNRECORDED: usize = 512;

pub(crate) enum Input {
    Signal(LaneSignal),
    /// The result of [`Action::LoadWebhook`]. `None` if the webhook is deleted or its row is damaged.
    WebhookLoaded(Option<StoredState>),
    /// The result of [`Action::ListQueue`].
    QueueListed(Vec<Waiting>),
    /// The result of [`Action::LoadBodies`].
    BodiesLoaded(Vec<Delivery>),
    /// One of those three reads failed.
    ReadFailed,
    /// An [`Action::Send`] could not start.
    NoSocket(Attempt),
    AttemptEnded(Attempt, AttemptReport),
}

/// After a read, its result must be the next input. A row that is read just as its attempt is recorded is then still
/// known to be in progress, and is not sent twice.
pub(crate) enum Action {
    LoadWebhook,
    /// List the deliveries that are due soonest.
    ListQueue {
        limit: usize,
    },
    LoadBodies(Vec<Waiting>),
    Send(Attempt, SocketClass),
    Record(Verdict),
    /// Wait for an input, or until that time.
    Wait(Option<Time>),
    /// Nothing is queued or in progress, so the lane may end unless work arrives soon.
    Idle,
    /// Nothing is in progress and nothing may be sent, so the lane can end.
    Stop,
}

/// What the store holds about a webhook's delivery.
pub(crate) struct StoredState {
    pub(crate) is_held: bool,
    pub(crate) failure_count: i64,
    pub(crate) pause: Pause,
    pub(crate) test: Option<Delivery>,
}

pub(crate) struct Attempt {
    pub(crate) delivery: Delivery,
    purpose: Purpose,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Purpose {
    Normal,
    Probe,
    Test,
}

pub(crate) struct AttemptReport {
    pub(crate) outcome: Outcome,
    pub(crate) retry_after: Option<Duration>,
    /// A random number from 0 to 1, which spreads retries.
    pub(crate) jitter: f64,
}

/// An attempt's outcome and its consequences, to be stored together.
pub(crate) struct Verdict {
    pub(crate) delivery: Delivery,
    pub(crate) outcome: Outcome,
    pub(crate) next: Next,
    pub(crate) pause: Pause,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Active,
    /// The webhook is disabled, or its account is suspended. Only tests are sent.
    Held,
    /// Not loaded yet, deleted or damaged.
    Missing,
}

/// What must be read from the store before anything more is sent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reload {
    Nothing,
    Webhook,
    WebhookAndPace,
}

pub(crate) struct Lane {
    settings: Settings,
    status: Status,
    reload: Reload,
    pace: Pace,
    window: Window,
    in_flight: usize,
    /// The test event that has been sent and whose result is not stored yet.
    test: Option<EventSeq>,
    /// Actions that inputs have already decided.
    decided: VecDeque<Action>,
}

impl Lane {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            settings,
            status: Status::Missing,
            reload: Reload::WebhookAndPace,
            pace: Pace::new(0, Pause::default()),
            window: Window::new(),
            in_flight: 0,
            test: None,
            decided: VecDeque::new(),
        }
    }

    pub(crate) fn handle(&mut self, input: Input, now: Time) {
        match input {
            Input::Signal(signal) => self.on_signal(signal),
            Input::WebhookLoaded(stored) => self.on_webhook_loaded(stored),
            Input::QueueListed(rows) => {
                let due = self.window.choose(rows, Capacity::at(&self.pace), now);
                if !due.is_empty() {
                    self.decided.push_back(Action::LoadBodies(due));
                }
            }
            Input::BodiesLoaded(deliveries) => self.window.extend(deliveries),
            Input::ReadFailed => {
                self.window.store_has_more();
                self.decided.push_back(Action::Wait(Some(now + BACKOFF)));
            }
            Input::NoSocket(attempt) => {
                self.in_flight -= 1;
                self.window.put_back(attempt.delivery);
                self.decided.push_back(Action::Wait(Some(now + BACKOFF)));
            }
            Input::AttemptEnded(attempt, report) => self.on_attempt_ended(attempt, report, now),
        }
    }

    /// Whether an action is decided already. It must then be taken before any input but a read's result.
    pub(crate) fn has_decided(&self) -> bool {
        !self.decided.is_empty()
    }

    /// Whether the webhook is enabled, but has failed often enough to be sent only probes.
    pub(crate) fn is_probing(&self) -> bool {
        self.status == Status::Active && self.pace.is_probing()
    }

    /// `is_leased` says whether this node still holds the webhook's shard.
    pub(crate) fn next_action(&mut self, is_leased: bool, now: Time) -> Action {
        if let Some(action) = self.decided.pop_front() {
            return action;
        }
        if is_leased && self.reload != Reload::Nothing {
            return Action::LoadWebhook;
        }
        if !is_leased || self.status != Status::Active {
            self.window.release_ready();
            return self.when_quiet(Action::Stop);
        }
        self.window.advance_to(now);
        let may_start = self.may_start(now);
        if may_start && let Some(delivery) = self.window.pop() {
            return self.send(delivery);
        }
        let next_due = if self.window.has_ready() {
            Some(now)
        } else {
            self.window.more_at()
        };
        match next_due.map(|due| due.max(self.pace.pause.until)) {
            Some(due) if due > now => Action::Wait(Some(due)),
            Some(_) if may_start => Action::ListQueue {
                limit: self.window.list_limit(Capacity::at(&self.pace)),
            },
            // The end of an attempt, or its record, makes the next one possible.
            Some(_) => Action::Wait(None),
            None => self.when_quiet(Action::Idle),
        }
    }

    fn when_quiet(&self, action: Action) -> Action {
        if self.window.unrecorded() == 0 && self.test.is_none() {
            action
        } else {
            Action::Wait(None)
        }
    }

    fn may_start(&self, now: Time) -> bool {
        // A probe waits for the last result to be stored, since that result may disable the webhook.
        let max_unrecorded = if self.pace.is_probing() {
            1
        } else {
            MAX_UNRECORDED
        };
        self.in_flight < self.pace.allowed(now) && self.window.unrecorded() < max_unrecorded
    }

    fn send(&mut self, delivery: Delivery) -> Action {
        let purpose = if self.pace.is_probing() {
            Purpose::Probe
        } else {
            Purpose::Normal
        };
        let class = SocketClass::of(&self.pace, self.in_flight);
        self.in_flight += 1;
        Action::Send(Attempt { delivery, purpose }, class)
    }

    fn on_signal(&mut self, signal: LaneSignal) {
        match signal {
            LaneSignal::Queued(delivery) => self.window.offer(delivery, Capacity::at(&self.pace)),
            LaneSignal::Due => self.window.store_has_more(),
            LaneSignal::Changed => self.reload = self.reload.max(Reload::Webhook),
            LaneSignal::Resumed => {
                // A healthy lane keeps the concurrency that it has earned.
                let reload = if self.pace.is_failing() {
                    Reload::WebhookAndPace
                } else {
                    Reload::Webhook
                };
                self.reload = self.reload.max(reload);
                self.window.store_has_more();
            }
            LaneSignal::Recorded { event, .. } if self.test == Some(event) => self.test = None,
            LaneSignal::Recorded { event, retry_at } => self.window.recorded(event, retry_at),
        }
    }

    fn on_webhook_loaded(&mut self, stored: Option<StoredState>) {
        let reload = std::mem::replace(&mut self.reload, Reload::Nothing);
        let Some(stored) = stored else {
            self.status = Status::Missing;
            return;
        };
        self.status = if stored.is_held {
            Status::Held
        } else {
            Status::Active
        };
        if reload == Reload::WebhookAndPace {
            self.pace = Pace::new(stored.failure_count, stored.pause);
        }
        // A test is sent at once, whatever the pace, and to a disabled webhook too.
        if let Some(delivery) = stored.test
            && self.test.is_none()
        {
            self.test = Some(delivery.event.seq());
            self.in_flight += 1;
            let purpose = Purpose::Test;
            let attempt = Attempt { delivery, purpose };
            self.decided
                .push_back(Action::Send(attempt, SocketClass::Reserved));
        }
    }

    fn on_attempt_ended(&mut self, attempt: Attempt, report: AttemptReport, now: Time) {
        self.in_flight -= 1;
        let succeeded = report.outcome.reason.is_none();
        let next = match (attempt.purpose, succeeded) {
            (Purpose::Test, true) => {
                self.pace.pause = Pause::default();
                Next::TestOver
            }
            (Purpose::Test, false) => Next::TestOver,
            (_, true) => {
                self.pace.succeeded();
                Next::Delivered
            }
            (_, false) => self.on_failure(&attempt, &report, now),
        };
        self.decided.push_back(Action::Record(Verdict {
            delivery: attempt.delivery,
            outcome: report.outcome,
            next,
            pause: self.pace.pause,
        }));
    }

    fn on_failure(&mut self, attempt: &Attempt, report: &AttemptReport, now: Time) -> Next {
        let was_probe = attempt.purpose == Purpose::Probe;
        self.pace.failed(was_probe, self.settings.probe_pause, now);
        if self.pace.is_probing() {
            self.window.release_ready();
        }
        let retry_at = self.settings.retry_schedule.next(
            attempt.delivery.retry_count,
            report.retry_after,
            report.jitter,
            now,
        );
        retry_at.map_or(Next::GiveUp, Next::RetryAt)
    }
}
