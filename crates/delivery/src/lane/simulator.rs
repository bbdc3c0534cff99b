//! Runs a lane against a simulated store, receiver and clock, and checks its invariants at every step.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    num::NonZeroU32,
    time::Duration,
};

use renderhook_model::{EventId, FAILURES_THAT_DISABLE, Outcome, RetrySchedule};
use renderhook_store::{Candidate, LaneSignal, Next, Waiting};

use super::*;

pub(super) const MILLISECOND: Duration = Duration::from_millis(1);
pub(super) const SECOND: Duration = Duration::from_secs(1);
pub(super) const MINUTE: Duration = Duration::from_secs(60);
pub(super) const HOUR: Duration = Duration::from_secs(3600);
const START: Time = Time(1_000_000_000_000_000);
const BODY: &[u8] = &[b' '; 400];

/// The server's defaults.
pub(super) fn default_settings() -> Settings {
    let waits = [10, 120, 1800, 3 * 3600, 5 * 3600, 7 * 3600, 8 * 3600];
    Settings {
        retry_schedule: RetrySchedule(waits.map(Duration::from_secs)),
        probe_pause: 15 * MINUTE,
    }
}

/// A request, as the receiver sees it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Request {
    /// Events are numbered from zero, in the order of publishing.
    pub(super) event: usize,
    pub(super) kind: &'static str,
    /// Since the simulation began.
    pub(super) at: Duration,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Reply {
    pub(super) status: i64,
    pub(super) retry_after: Option<Duration>,
    pub(super) takes: Duration,
}

impl Reply {
    pub(super) fn status(status: i64) -> Self {
        Self {
            status,
            retry_after: None,
            takes: 20 * MILLISECOND,
        }
    }
}

/// One event's delivery, in the simulated store.
pub(super) struct Row {
    pub(super) kind: &'static str,
    pub(super) published_at: Duration,
    pub(super) delivered_at: Option<Duration>,
    pub(super) attempts: i64,
    /// `None` once it is delivered or out of attempts.
    due_at: Option<Time>,
}

enum Step {
    Publish(&'static str),
    Respond(Attempt, Reply),
    Commit(Verdict),
    GrantMemory,
    Wake,
}

pub(super) struct Simulator {
    pub(super) rows: Vec<Row>,
    pub(super) requests: Vec<Request>,
    pub(super) peak_in_flight: usize,
    pub(super) is_disabled: bool,
    pub(super) is_leased: bool,
    pub(super) commit_takes: Duration,
    pub(super) rate_limit: Option<NonZeroU32>,
    /// So many of the next reads fail, and so many of the next requests for a socket or for memory.
    pub(super) missing_memory: usize,
    pub(super) failing_reads: usize,
    pub(super) missing_sockets: usize,
    lane: Lane,
    receiver: Box<dyn FnMut(Request) -> Reply>,
    now: Time,
    /// By time, then by the order of scheduling.
    steps: BTreeMap<(Time, u64), Step>,
    scheduled: u64,
    wake_at: Option<Time>,
    queue: BTreeSet<(Time, usize)>,
    failure_count: i64,
    pause: Pause,
    awaits_memory: bool,
    in_flight: usize,
    unrecorded: HashSet<usize>,
}

fn number(delivery: &Delivery) -> usize {
    delivery.event.seq().0 as usize
}

impl Simulator {
    pub(super) fn new(receiver: impl FnMut(Request) -> Reply + 'static) -> Self {
        Self {
            rows: Vec::new(),
            requests: Vec::new(),
            peak_in_flight: 0,
            is_disabled: false,
            is_leased: true,
            commit_takes: 2 * MILLISECOND,
            rate_limit: None,
            missing_memory: 0,
            failing_reads: 0,
            missing_sockets: 0,
            lane: Lane::new(default_settings()),
            receiver: Box::new(receiver),
            now: START,
            steps: BTreeMap::new(),
            scheduled: 0,
            wake_at: None,
            queue: Default::default(),
            failure_count: 0,
            pause: Pause::default(),
            awaits_memory: false,
            in_flight: 0,
            unrecorded: HashSet::new(),
        }
    }

    /// Schedules `count` events, the first of them now.
    pub(super) fn publish(&mut self, count: u32, interval: Duration) {
        self.publish_as("invoice.paid", count, interval);
    }

    pub(super) fn publish_as(&mut self, kind: &'static str, count: u32, interval: Duration) {
        for index in 0..count {
            self.schedule(self.now + interval * index, Step::Publish(kind));
        }
    }

    pub(super) fn run_for(&mut self, duration: Duration) {
        let end = self.now + duration;
        self.work();
        while let Some(entry) = self.steps.first_entry()
            && entry.key().0 <= end
        {
            self.now = entry.key().0;
            match entry.remove() {
                Step::Publish(kind) => self.append(kind),
                Step::GrantMemory => {
                    self.awaits_memory = false;
                    self.lane.handle(Input::MemoryGranted, self.now);
                }
                Step::Respond(attempt, reply) => self.respond(attempt, reply),
                Step::Commit(verdict) => self.commit(verdict),
                Step::Wake => self.wake_at = None,
            }
            self.work();
        }
        self.now = end;
    }

    pub(super) fn disable(&mut self) {
        self.is_disabled = true;
        self.signal(LaneSignal::Changed);
    }

    pub(super) fn enable(&mut self) {
        self.is_disabled = false;
        self.failure_count = 0;
        self.pause = Pause::default();
        self.signal(LaneSignal::Resumed);
    }

    pub(super) fn resend(&mut self, event: usize) {
        self.requeue(event);
        self.signal(LaneSignal::Resend(EventSeq(event as i64)));
    }

    pub(super) fn repair(&mut self) {
        for event in 0..self.rows.len() {
            if self.rows[event].attempts > 0 && self.rows[event].delivered_at.is_none() {
                self.requeue(event);
            }
        }
        self.enable();
    }

    fn requeue(&mut self, event: usize) {
        self.rows[event].attempts = 0;
        self.rows[event].delivered_at = None;
        self.set_due(event, Some(self.now));
    }

    /// The longest that any of these events took to arrive.
    pub(super) fn slowest(&self, is_counted: impl Fn(usize, &Row) -> bool) -> Duration {
        let rows = self.rows.iter().enumerate();
        let counted = rows.filter(|(event, row)| is_counted(*event, row));
        let took =
            |(_, row): (_, &Row)| row.delivered_at.unwrap_or(Duration::MAX) - row.published_at;
        counted.map(took).max().expect("some event is counted")
    }

    /// Stops gracefully, and goes on with a new lane.
    pub(super) fn restart(&mut self) {
        self.is_leased = false;
        while !self.unrecorded.is_empty() || self.awaits_memory {
            self.run_for(10 * MILLISECOND);
        }
        self.lane = Lane::new(default_settings());
        self.is_leased = true;
    }

    pub(super) fn elapsed(&self) -> Duration {
        START.until(self.now)
    }

    pub(super) fn delivered(&self) -> usize {
        let rows = self.rows.iter();
        rows.filter(|row| row.delivered_at.is_some()).count()
    }

    fn schedule(&mut self, at: Time, step: Step) {
        self.scheduled += 1;
        self.steps.insert((at, self.scheduled), step);
    }

    fn signal(&mut self, signal: LaneSignal) {
        self.lane.handle(Input::Signal(signal), self.now);
    }

    fn delivery(&self, event: usize) -> Delivery {
        Delivery {
            trace: None,
            event: EventId::new(EventSeq(event as i64), 0),
            kind: self.rows[event].kind.into(),
            created_at: Time(0),
            body: BODY.into(),
            retry_count: self.rows[event].attempts,
        }
    }

    fn set_due(&mut self, event: usize, due_at: Option<Time>) {
        if let Some(before) = std::mem::replace(&mut self.rows[event].due_at, due_at) {
            self.queue.remove(&(before, event));
        }
        self.queue.extend(due_at.map(|due_at| (due_at, event)));
    }

    fn append(&mut self, kind: &'static str) {
        let event = self.rows.len();
        self.rows.push(Row {
            kind,
            published_at: self.elapsed(),
            delivered_at: None,
            attempts: 0,
            due_at: None,
        });
        self.set_due(event, Some(self.now));
        self.signal(LaneSignal::Queued(self.delivery(event)));
    }

    /// What `LaneTask::work` does.
    fn work(&mut self) {
        for _ in 0..10_000 {
            let input = match self.lane.next_action(self.is_leased, self.now) {
                Action::Send(attempt, _) if self.missing_sockets > 0 => {
                    self.missing_sockets -= 1;
                    Input::NoSocket(attempt)
                }
                Action::Send(attempt, _) => {
                    self.send(attempt);
                    continue;
                }
                Action::Record(verdict) => {
                    self.schedule(self.now + self.commit_takes, Step::Commit(verdict));
                    continue;
                }
                Action::Wait(Some(time)) => return self.wake(time),
                Action::Wait(None) => {
                    return assert!(
                        self.awaits_memory || !self.unrecorded.is_empty(),
                        "nothing will wake the lane"
                    );
                }
                Action::Idle => return assert!(self.queue.is_empty(), "idle with a backlog"),
                Action::Stop => return assert!(self.unrecorded.is_empty(), "stopped too soon"),
                _ if self.failing_reads > 0 => {
                    self.failing_reads -= 1;
                    Input::ReadFailed
                }
                Action::LoadWebhook => Input::WebhookLoaded(Some(self.stored_state())),
                Action::ListOldest { limit } => {
                    let rows = self.queue.iter().take(limit);
                    Input::OldestListed(rows.map(|row| self.waiting(*row)).collect())
                }
                Action::ListNewest { since, limit } => {
                    Input::NewestListed(self.list_newest(since, limit))
                }
                Action::FindDelivery(seq) => {
                    let event = seq.0 as usize;
                    let due_at = self.rows[event].due_at;
                    Input::DeliveryFound(seq, due_at.map(|at| self.waiting((at, event))))
                }
                Action::LoadBodies(_) if self.missing_memory > 0 => {
                    self.missing_memory -= 1;
                    self.awaits_memory = true;
                    self.schedule(self.now + SECOND, Step::GrantMemory);
                    Input::NoMemory
                }
                Action::LoadBodies(rows) => {
                    let load = |row: &Waiting| self.delivery(row.event.0 as usize);
                    Input::BodiesLoaded {
                        deliveries: rows.iter().map(load).collect(),
                        is_complete: true,
                    }
                }
            };
            self.lane.handle(input, self.now);
        }
        panic!("the lane spins");
    }

    fn wake(&mut self, time: Time) {
        assert!(time > self.now, "the lane waits for the past");
        if self.wake_at.is_none_or(|wake_at| time < wake_at) {
            self.wake_at = Some(time);
            self.schedule(time, Step::Wake);
        }
    }

    fn stored_state(&self) -> StoredState {
        StoredState {
            is_held: self.is_disabled,
            failure_count: self.failure_count,
            pause: self.pause,
            rate_limit: self.rate_limit,
            test: None,
        }
    }

    fn waiting(&self, (due_at, event): (Time, usize)) -> Waiting {
        Waiting {
            event: EventSeq(event as i64),
            retry_count: self.rows[event].attempts,
            due_at,
            body_bytes: BODY.len(),
        }
    }

    fn list_newest(&self, since: Time, limit: usize) -> Vec<Candidate> {
        let due = self.queue.range((since, 0)..);
        let due = due.filter(|row| self.rows[row.1].attempts == 0);
        let candidate = |row: &(Time, usize)| Candidate {
            delivery: self.waiting(*row),
            r#type: self.rows[row.1].kind.into(),
        };
        due.rev().take(limit).map(candidate).collect()
    }

    fn send(&mut self, attempt: Attempt) {
        let event = number(&attempt.delivery);
        let row = &self.rows[event];
        assert!(self.is_leased && !self.is_disabled, "sent while stopped");
        let is_resend = attempt.purpose == Purpose::Resend;
        assert!(
            row.due_at.is_some_and(|due| due <= self.now || is_resend),
            "not due"
        );
        assert_eq!(attempt.delivery.retry_count, row.attempts);
        assert!(self.unrecorded.insert(event), "sent twice at once");
        self.in_flight += 1;
        assert!(self.in_flight <= MAX_IN_FLIGHT);
        self.peak_in_flight = self.peak_in_flight.max(self.in_flight);
        let at = self.elapsed();
        let request = Request {
            event,
            kind: row.kind,
            at,
        };
        self.requests.push(request);
        let reply = (self.receiver)(request);
        self.schedule(self.now + reply.takes, Step::Respond(attempt, reply));
    }

    fn respond(&mut self, attempt: Attempt, reply: Reply) {
        self.in_flight -= 1;
        let report = AttemptReport {
            outcome: Outcome {
                status_code: Some(reply.status),
                reason: (reply.status != 200).then_some("http_status"),
                duration: reply.takes,
                ..Outcome::default()
            },
            retry_after: reply.retry_after,
            jitter: (self.scheduled % 11) as f64 / 10.0,
        };
        self.lane
            .handle(Input::AttemptEnded(attempt, report), self.now);
    }

    /// What the store's `record_results` does.
    fn commit(&mut self, verdict: Verdict) {
        let event = number(&verdict.delivery);
        self.unrecorded.remove(&event);
        self.pause = verdict.pause;
        let retry_at = match verdict.next {
            Next::RetryAt(time) => Some(time),
            _ => None,
        };
        let is_delivered = matches!(verdict.next, Next::Delivered);
        if is_delivered || self.rows[event].attempts == verdict.delivery.retry_count {
            self.rows[event].attempts += 1;
            self.set_due(event, retry_at);
        }
        if is_delivered {
            self.rows[event].delivered_at = Some(self.elapsed());
            self.failure_count = 0;
        } else {
            self.failure_count += 1;
        }
        if self.failure_count >= FAILURES_THAT_DISABLE {
            self.disable();
        }
        let event = verdict.delivery.event.seq();
        self.signal(LaneSignal::Recorded { event, retry_at });
    }
}
