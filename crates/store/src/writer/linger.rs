//! When the writer holds a batch back so that it can fill.
//!
//! Publishers that wait for each response fall into two groups: one is being committed while the other queues, so each
//! request lasts two commits. Where a commit is slow however little it holds, as across a network, it pays to wait for
//! the first group to come back and to commit both together.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

/// If any batch has been quicker, the time goes on work, which two groups overlap better than one.
const SLOW_COMMIT: Duration = Duration::from_millis(2);
/// Fewer events than this are no crowd, and are never held back.
const MIN_EVENTS: usize = 4;
/// A batch this large already shares its round trips well.
const MAX_EVENTS: usize = 256;

#[derive(Default)]
pub(super) struct Linger {
    quickest_batch: Option<Duration>,
    expected: usize,
    deadline: Option<Instant>,
}

impl Linger {
    /// A batch with `events` was written during `time`, and `waiting` requests have queued meanwhile.
    pub(super) fn after_batch(&mut self, events: usize, waiting: usize, time: Range<Instant>) {
        let took = time.end - time.start;
        let quickest = took.min(self.quickest_batch.unwrap_or(took));
        self.quickest_batch = Some(quickest);
        self.expected = MAX_EVENTS.min(events + waiting);
        let pays = quickest >= SLOW_COMMIT && events > 0 && self.expected >= MIN_EVENTS;
        self.deadline = pays.then(|| time.end + took.min(2 * quickest));
    }

    /// `None` if the next batch is to be written now.
    pub(super) fn until(&self, waiting: usize, now: Instant) -> Option<Instant> {
        self.deadline
            .filter(|deadline| waiting < self.expected && now < *deadline)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_crowd_on_a_slow_store_waits_and_only_until_it_is_back() {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let mut linger = Linger::default();
        linger.after_batch(30, 34, at(0)..at(4));
        assert_eq!(linger.until(63, at(5)), Some(at(8)));
        assert_eq!(linger.until(64, at(5)), None);
        assert_eq!(linger.until(34, at(8)), None);

        // One stalled commit does not make the wait long.
        linger.after_batch(30, 34, at(0)..at(900));
        assert_eq!(linger.until(34, at(900)), Some(at(908)));
        linger.after_batch(1, 1, at(0)..at(4));
        assert_eq!(linger.until(1, at(4)), None);

        linger.after_batch(1, 0, at(0)..at(1));
        linger.after_batch(30, 34, at(0)..at(4));
        assert_eq!(linger.until(34, at(4)), None);
    }
}
