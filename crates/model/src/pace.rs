//! How many attempts a webhook gets at once, and when, so that a short outage cannot use up its fifty failures.

use std::time::Duration;

use crate::Time;

pub const MAX_IN_FLIGHT: usize = 32;
const INITIAL_IN_FLIGHT: usize = 4;
const FAILURES_BEFORE_PROBING: i64 = 5;
const FIRST_PAUSE: Duration = Duration::from_secs(1);

/// The part of a webhook's pace that outlives a restart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Pause {
    pub until: Time,
    pub failed_probes: i64,
}

#[derive(Debug, Clone, Copy)]
pub struct Pace {
    concurrency: usize,
    failures_in_a_row: i64,
    pub pause: Pause,
}

impl Pace {
    pub fn new(failures_in_a_row: i64, pause: Pause) -> Self {
        let pause = if failures_in_a_row >= FAILURES_BEFORE_PROBING {
            pause
        } else {
            Pause::default()
        };
        Self {
            concurrency: INITIAL_IN_FLIGHT,
            failures_in_a_row,
            pause,
        }
    }

    pub fn is_failing(&self) -> bool {
        self.failures_in_a_row > 0
    }

    /// An attempt that starts while this holds is a probe.
    pub fn is_probing(&self) -> bool {
        self.failures_in_a_row >= FAILURES_BEFORE_PROBING
    }

    /// Whether it has succeeded recently, and so is unlikely to tie up a socket.
    pub fn is_proven(&self) -> bool {
        self.concurrency > INITIAL_IN_FLIGHT
    }

    /// How many attempts may be in flight at `now`. Each failure in a row takes one away,
    /// so the onset of an outage costs no more failures than there were attempts in flight.
    pub fn allowed(&self, now: Time) -> usize {
        match self.is_probing() {
            true => usize::from(now >= self.pause.until),
            false => self
                .concurrency
                .saturating_sub(self.failures_in_a_row as usize)
                .max(1),
        }
    }

    pub fn succeeded(&mut self) {
        *self = Self {
            concurrency: (self.concurrency + 1).min(MAX_IN_FLIGHT),
            failures_in_a_row: 0,
            pause: Pause::default(),
        };
    }

    pub fn failed(&mut self, was_probe: bool, max_pause: Duration, now: Time) {
        self.failures_in_a_row += 1;
        if self.is_probing() {
            self.concurrency = INITIAL_IN_FLIGHT;
            self.pause.failed_probes += i64::from(was_probe);
            let doubled = FIRST_PAUSE * (1 << self.pause.failed_probes.min(31));
            self.pause.until = now + doubled.min(max_pause);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FAILURES_THAT_DISABLE;

    const LONGEST: Duration = Duration::from_secs(15 * 60);

    fn after_successes(count: usize) -> Pace {
        let mut pace = Pace::new(0, Pause::default());
        (0..count).for_each(|_| pace.succeeded());
        pace
    }

    #[test]
    fn successes_earn_attempts_up_to_the_cap() {
        assert_eq!(
            [0, 1, 500].map(|count| after_successes(count).allowed(Time(0))),
            [4, 5, 32]
        );
    }

    #[test]
    fn pauses_start_at_a_second_and_double_up_to_the_longest() {
        let mut pace = Pace::new(4, Pause::default());
        let pauses = [(); 6].map(|()| {
            pace.failed(pace.is_probing(), Duration::from_secs(10), Time(0));
            assert_eq!(
                (pace.allowed(Time(0)), pace.allowed(pace.pause.until)),
                (0, 1)
            );
            Time(0).until(pace.pause.until).as_secs()
        });
        assert_eq!(pauses, [1, 2, 4, 8, 10, 10]);
    }

    /// The worst case: an endless backlog, and every attempt fails at once.
    #[test]
    fn an_hour_of_outage_disables_nothing_from_any_pace() {
        for successes in 0..=MAX_IN_FLIGHT {
            let mut pace = after_successes(successes);
            let mut now = Time(0);
            let mut failures = 0;
            let mut in_flight = Vec::new();
            while now < Time(0) + Duration::from_secs(3600) {
                while in_flight.len() < pace.allowed(now) {
                    in_flight.push(pace.is_probing());
                }
                match in_flight.pop() {
                    Some(was_probe) => {
                        pace.failed(was_probe, LONGEST, now);
                        failures += 1;
                    }
                    None => now = pace.pause.until,
                }
            }
            assert!(
                failures < FAILURES_THAT_DISABLE,
                "{failures} failures after {successes} successes"
            );
        }
    }
}
