//! The few deliveries of one destination that are in memory. The backlog stays in the store.

use std::collections::{HashSet, VecDeque};

use renderhook_model::{Delivery, Pace, Seq, Time};
use renderhook_store::{Result, Store};

#[derive(Clone, Copy)]
pub(crate) struct Capacity {
    deliveries: usize,
    bytes: usize,
}

impl Capacity {
    /// Only a destination that keeps up is worth reading ahead for.
    pub(crate) fn at(pace: &Pace) -> Self {
        match (pace.is_probing(), pace.is_proven()) {
            (true, _) => Self {
                deliveries: 1,
                bytes: 1,
            },
            (false, false) => Self {
                deliveries: 8,
                bytes: 64 << 10,
            },
            (false, true) => Self {
                deliveries: 256,
                bytes: 1 << 20,
            },
        }
    }

    fn is_reached_by(self, deliveries: usize, bytes: usize) -> bool {
        deliveries >= self.deliveries || bytes >= self.bytes
    }
}

pub(crate) struct Window {
    ready: VecDeque<Delivery>,
    ready_bytes: usize,
    /// Events that are ready, in flight, or waiting for their result to be stored: the store still lists them all.
    taken: HashSet<Seq>,
    /// When the store has something due that is not here. `None` if it has nothing.
    more_at: Option<Time>,
}

impl Window {
    pub(crate) fn new() -> Self {
        Self {
            ready: VecDeque::new(),
            ready_bytes: 0,
            taken: HashSet::new(),
            more_at: Some(Time::default()),
        }
    }

    /// Takes a new delivery straight from the writer, unless there is no room or older ones are due first.
    pub(crate) fn offer(&mut self, delivery: Delivery, capacity: Capacity) {
        if self.more_at == Some(Time::default())
            || capacity.is_reached_by(self.ready.len(), self.ready_bytes)
        {
            self.store_has_more();
        } else {
            self.push(delivery);
        }
    }

    fn push(&mut self, delivery: Delivery) {
        if self.taken.insert(delivery.event.seq()) {
            self.ready_bytes += delivery.body.len();
            self.ready.push_back(delivery);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<Delivery> {
        self.ready
            .pop_front()
            .inspect(|delivery| self.ready_bytes -= delivery.body.len())
    }

    pub(crate) fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// Attempts that have started and whose results are not stored yet.
    pub(crate) fn unrecorded(&self) -> usize {
        self.taken.len() - self.ready.len()
    }

    pub(crate) fn recorded(&mut self, event: Seq, retry_at: Option<Time>) {
        self.taken.remove(&event);
        self.more_at = self.more_at.into_iter().chain(retry_at).min();
    }

    pub(crate) fn store_has_more(&mut self) {
        self.more_at = Some(Time::default());
    }

    pub(crate) fn more_at(&self) -> Option<Time> {
        self.more_at
    }

    /// Stops taking new deliveries from the writer once a retry is due, so that they cannot starve it.
    pub(crate) fn note_time(&mut self, now: Time) {
        if self.more_at.is_some_and(|at| at <= now) {
            self.store_has_more();
        }
    }

    /// Leaves to the store what has not been started.
    pub(crate) fn give_back(&mut self) {
        while let Some(delivery) = self.pop() {
            self.taken.remove(&delivery.event.seq());
            self.store_has_more();
        }
    }

    /// The caller handles no signal meanwhile, so a row that is read just as its result is stored is still in `taken`.
    pub(crate) async fn refill(
        &mut self,
        store: &Store,
        webhook: Seq,
        capacity: Capacity,
    ) -> Result<()> {
        let waiting = store
            .waiting(webhook, self.taken.len() + capacity.deliveries + 1)
            .await?;
        let (mut due, mut bytes, mut more_at, now) = (Vec::new(), 0, None, store.clock().now());
        for row in waiting
            .into_iter()
            .filter(|row| !self.taken.contains(&row.event))
        {
            if row.due_at > now || capacity.is_reached_by(due.len(), bytes) {
                more_at = Some(row.due_at);
                break;
            }
            bytes += row.body_bytes;
            due.push(row);
        }
        if !due.is_empty() {
            store
                .with_bodies(&due)
                .await?
                .into_iter()
                .for_each(|delivery| self.push(delivery));
        }
        self.more_at = more_at;
        Ok(())
    }
}
