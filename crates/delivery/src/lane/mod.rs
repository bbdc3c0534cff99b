//! A lane decides what one webhook is sent, and when.
//!
//! It is a pure state machine: [`Lane::handle`] takes an input, [`Lane::next_action`] says what to do next, and both
//! are given the time. `task.rs` does the I/O.

mod inputs;
mod probe;
mod protocol;
#[cfg(test)]
mod simulator;
#[cfg(test)]
mod tests;
mod window;

use std::collections::VecDeque;

use probe::ProbeSearch;
pub(crate) use protocol::*;
use renderhook_model::{
    Delivery, EventSeq, MAX_IN_FLIGHT, Pace, Pause, Probe, Purpose, Throttle, Time,
};
use window::{Capacity, Window};

use crate::{Settings, sockets::SocketClass};

/// Bounds what would be sent twice if the store went away and the node then died.
const MAX_UNRECORDED: usize = 512;
/// For a webhook that refuses some events. Their retries are likely to fail too, and all count towards the fifty.
const MAX_RETRIES_IN_FLIGHT: usize = 8;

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

/// The end of the queue that is read from. Refused events can pile up at the old end, so a lane that keeps running
/// into them takes each end in turn.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    Oldest,
    /// The same, after a run of refusals. After the next run, it is the other end's turn.
    OldestAfterRefusals,
    NewestUntried,
}

#[derive(Default)]
struct InFlight {
    attempts: usize,
    retries: usize,
    bytes: usize,
}

impl InFlight {
    fn add(&mut self, delivery: &Delivery) {
        self.attempts += 1;
        self.retries += usize::from(delivery.retry_count > 0);
        self.bytes += delivery.body.len();
    }

    fn remove(&mut self, delivery: &Delivery) {
        self.attempts -= 1;
        self.retries -= usize::from(delivery.retry_count > 0);
        self.bytes -= delivery.body.len();
    }
}

pub(crate) struct Lane {
    settings: Settings,
    status: Status,
    reload: Reload,
    pace: Pace,
    throttle: Throttle,
    search: ProbeSearch,
    order: Order,
    /// No untried delivery became due before this, so a search need not pass the retries that did.
    untried_since: Time,
    window: Window,
    in_flight: InFlight,
    /// Events that the owner has asked to send now.
    resends: Vec<EventSeq>,
    /// The test event that has been sent and whose result is not stored yet.
    test: Option<EventSeq>,
    awaits_memory: bool,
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
            throttle: Throttle::default(),
            search: ProbeSearch::default(),
            order: Order::Oldest,
            untried_since: Time::default(),
            window: Window::new(),
            in_flight: InFlight::default(),
            resends: Vec::new(),
            test: None,
            awaits_memory: false,
            decided: VecDeque::new(),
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

    /// The size of the bodies that are ready or in flight.
    pub(crate) fn bytes_held(&self) -> usize {
        self.window.ready_bytes() + self.in_flight.bytes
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
            self.resends.clear();
            return self.when_quiet(Action::Stop);
        }
        self.window.advance_to(now);
        if let Some(action) = self.next_resend(now) {
            action
        } else if self.pace.is_probing() {
            self.next_probe(now)
        } else {
            self.next_delivery(now)
        }
    }

    /// A resend skips the queue and any pause. Only the owner's rate limit delays it.
    fn next_resend(&mut self, now: Time) -> Option<Action> {
        if self.resends.is_empty() || self.in_flight.attempts >= MAX_IN_FLIGHT {
            return None;
        }
        let is_resend = |delivery: &Delivery| self.resends.contains(&delivery.event.seq());
        if self.window.move_to_front(is_resend) {
            let at = self.throttle.within_limit_at();
            return Some(match at > now {
                true => Action::Wait(Some(at)),
                false => self.send(Purpose::Resend, now),
            });
        }
        let mut events = self.resends.iter().copied();
        let event = events.find(|event| !self.window.is_claimed(*event))?;
        Some(self.read(Action::FindDelivery(event)))
    }

    fn next_delivery(&mut self, now: Time) -> Action {
        let next_due = match self.window.peek() {
            Some(_) => now,
            None => match self.window.more_at() {
                Some(at) => at,
                None => return self.when_quiet(Action::Idle),
            },
        };
        let at = next_due.max(self.throttle.ready_at());
        if at > now {
            return Action::Wait(Some(at));
        }
        // The end of an attempt, or its record, makes the next one possible.
        if self.in_flight.attempts >= self.pace.max_in_flight()
            || self.window.unrecorded() >= MAX_UNRECORDED
        {
            return Action::Wait(None);
        }
        let retries_must_wait =
            self.in_flight.retries >= MAX_RETRIES_IN_FLIGHT && self.pace.refuses_some_events();
        match self.window.peek() {
            Some(next) if next.retry_count > 0 && retries_must_wait => Action::Wait(None),
            Some(_) => self.send(Purpose::Normal, now),
            None if self.order == Order::NewestUntried => self.read(self.list_newest()),
            None => self.read(self.list_oldest()),
        }
    }

    fn next_probe(&mut self, now: Time) -> Action {
        // The last result must be stored first, since it may disable the webhook.
        if self.in_flight.attempts > 0 || self.window.unrecorded() > 0 {
            return Action::Wait(None);
        }
        if let Some(next) = self.window.peek() {
            match self.pace.probe(now) {
                _ if self.throttle.ready_at() > now => self.window.release_ready(),
                Some(Probe::Scheduled) => return self.send(Purpose::ScheduledProbe, now),
                Some(_) if next.retry_count == 0 => return self.send(Purpose::EarlyProbe, now),
                _ => self.window.release_ready(),
            }
        }
        let Some(next_due) = self.window.more_at() else {
            return self.when_quiet(Action::Idle);
        };
        let scheduled_at = next_due.max(self.pace.pause.until);
        let early_at = self.search.early_search_at(&self.pace, now);
        let at = early_at
            .map_or(scheduled_at, |early_at| early_at.min(scheduled_at))
            .max(self.throttle.ready_at());
        match at > now {
            true => Action::Wait(Some(at)),
            false => self.read(self.list_newest()),
        }
    }

    fn list_oldest(&self) -> Action {
        let limit = self.window.list_limit(Capacity::at(&self.pace));
        Action::ListOldest { limit }
    }

    fn list_newest(&self) -> Action {
        let limit = self.newest_limit();
        Action::ListNewest {
            since: self.untried_since,
            limit,
        }
    }

    fn newest_limit(&self) -> usize {
        self.window.unrecorded() + ProbeSearch::candidates(&self.pace)
    }

    fn read(&self, action: Action) -> Action {
        match self.awaits_memory {
            true => Action::Wait(None),
            false => action,
        }
    }

    fn when_quiet(&self, action: Action) -> Action {
        if self.window.unrecorded() == 0 && self.test.is_none() {
            action
        } else {
            Action::Wait(None)
        }
    }

    /// Starts the delivery at the front of the window.
    fn send(&mut self, purpose: Purpose, now: Time) -> Action {
        let delivery = self.window.pop().expect("the caller has seen it");
        let class = match purpose {
            Purpose::Resend => SocketClass::Reserved,
            _ => SocketClass::of(&self.pace, self.in_flight.attempts),
        };
        self.resends.retain(|event| *event != delivery.event.seq());
        self.start(delivery, purpose, class, now)
    }

    fn start(
        &mut self,
        delivery: Delivery,
        purpose: Purpose,
        class: SocketClass,
        now: Time,
    ) -> Action {
        self.in_flight.add(&delivery);
        self.throttle.request_started(now);
        Action::Send(Attempt { delivery, purpose }, class)
    }
}
