//! The few deliveries of one webhook that are in memory. The backlog stays in the store.

use std::collections::{HashSet, VecDeque};

use renderhook_model::{Delivery, EventSeq, Pace, Time};
use renderhook_store::Waiting;

/// The value of `more_at` once the store has deliveries that are due.
const OVERDUE: Time = Time(0);

#[derive(Clone, Copy)]
pub(super) struct Capacity {
    deliveries: usize,
    bytes: usize,
}

impl Capacity {
    const PROBING: Self = Self {
        deliveries: 1,
        bytes: 1,
    };
    const UNPROVEN: Self = Self {
        deliveries: 8,
        bytes: 64 << 10,
    };
    const PROVEN: Self = Self {
        deliveries: 256,
        bytes: 1 << 20,
    };

    /// Only a webhook that keeps up is worth reading ahead for.
    pub(super) fn at(pace: &Pace) -> Self {
        if pace.is_probing() {
            Self::PROBING
        } else if pace.is_proven() {
            Self::PROVEN
        } else {
            Self::UNPROVEN
        }
    }

    fn is_reached_by(self, deliveries: usize, bytes: usize) -> bool {
        deliveries >= self.deliveries || bytes >= self.bytes
    }
}

pub(super) struct Window {
    ready: VecDeque<Delivery>,
    ready_bytes: usize,
    /// Events that are ready, in flight, or waiting for their result to be stored. The store still lists them all.
    claimed: HashSet<EventSeq>,
    /// Retries that failed. A repair may have requeued them meanwhile, and then their result does not reschedule them.
    maybe_requeued: HashSet<EventSeq>,
    /// When the first delivery that is only in the store is due. `None` if there is none.
    more_at: Option<Time>,
}

impl Window {
    pub(super) fn new() -> Self {
        Self {
            ready: VecDeque::new(),
            ready_bytes: 0,
            claimed: HashSet::new(),
            maybe_requeued: HashSet::new(),
            more_at: Some(OVERDUE),
        }
    }

    /// Takes a new delivery straight from the writer, unless the window is full or older deliveries are due.
    pub(super) fn offer(&mut self, delivery: Delivery, capacity: Capacity) {
        let is_full = capacity.is_reached_by(self.ready.len(), self.ready_bytes);
        if is_full || self.more_at == Some(OVERDUE) {
            self.store_has_more();
        } else {
            self.extend([delivery]);
        }
    }

    pub(super) fn extend(&mut self, deliveries: impl IntoIterator<Item = Delivery>) {
        for delivery in deliveries {
            if self.claimed.insert(delivery.event.seq()) {
                self.ready_bytes += delivery.body.len();
                self.ready.push_back(delivery);
            }
        }
    }

    pub(super) fn pop(&mut self) -> Option<Delivery> {
        self.ready
            .pop_front()
            .inspect(|delivery| self.ready_bytes -= delivery.body.len())
    }

    /// Undoes [`Window::pop`].
    pub(super) fn put_back(&mut self, delivery: Delivery) {
        self.ready_bytes += delivery.body.len();
        self.ready.push_front(delivery);
    }

    pub(super) fn peek(&self) -> Option<&Delivery> {
        self.ready.front()
    }

    /// False if no ready delivery is wanted.
    pub(super) fn move_to_front(&mut self, is_wanted: impl Fn(&Delivery) -> bool) -> bool {
        let position = self.ready.iter().position(is_wanted);
        position.inspect(|at| self.ready.swap(0, *at)).is_some()
    }

    pub(super) fn ready_bytes(&self) -> usize {
        self.ready_bytes
    }

    pub(super) fn is_claimed(&self, event: EventSeq) -> bool {
        self.claimed.contains(&event)
    }

    pub(super) fn may_be_requeued(&mut self, event: EventSeq) {
        self.maybe_requeued.insert(event);
    }

    /// Attempts that have started and whose results are not stored yet.
    pub(super) fn unrecorded(&self) -> usize {
        self.claimed.len() - self.ready.len()
    }

    pub(super) fn recorded(&mut self, event: EventSeq, retry_at: Option<Time>) {
        self.claimed.remove(&event);
        self.more_at = self.more_at.into_iter().chain(retry_at).min();
        if self.maybe_requeued.remove(&event) {
            self.store_has_more();
        }
    }

    pub(super) fn store_has_more(&mut self) {
        self.more_at = Some(OVERDUE);
    }

    pub(super) fn more_at(&self) -> Option<Time> {
        self.more_at
    }

    /// Stops taking new deliveries from the writer once a retry is due, so that they cannot starve it.
    pub(super) fn advance_to(&mut self, now: Time) {
        if self.more_at.is_some_and(|at| at <= now) {
            self.store_has_more();
        }
    }

    /// Drops the deliveries that have not started. They are read from the store again later.
    pub(super) fn release_ready(&mut self) {
        while let Some(delivery) = self.pop() {
            self.claimed.remove(&delivery.event.seq());
            self.store_has_more();
        }
    }

    /// Enough rows to pass the claimed ones, fill the window, and see when the next is due.
    pub(super) fn list_limit(&self, capacity: Capacity) -> usize {
        self.claimed.len() + capacity.deliveries + 1
    }

    /// Picks the rows to load from a listing of the soonest due, and notes when the first of the others is due.
    pub(super) fn choose_oldest(
        &mut self,
        mut rows: Vec<Waiting>,
        capacity: Capacity,
        now: Time,
    ) -> Vec<Waiting> {
        rows.retain(|row| !self.is_claimed(row.event));
        let due = rows.iter().copied().take_while(|row| row.due_at <= now);
        let chosen = self.choose(due, capacity);
        self.more_at = rows.get(chosen.len()).map(|row| row.due_at);
        chosen
    }

    /// The first of `rows` that are not claimed, up to the capacity.
    pub(super) fn choose(
        &self,
        rows: impl Iterator<Item = Waiting>,
        capacity: Capacity,
    ) -> Vec<Waiting> {
        let mut chosen = Vec::new();
        let mut bytes = 0;
        for row in rows.filter(|row| !self.is_claimed(row.event)) {
            if capacity.is_reached_by(chosen.len(), bytes) {
                break;
            }
            bytes += row.body_bytes;
            chosen.push(row);
        }
        chosen
    }
}
