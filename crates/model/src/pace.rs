//! How many attempts a webhook gets at once, and when, so that an hour's outage cannot use up its fifty failures.
//!
//! After five failures in a row it gets only probes. Scheduled probes come after pauses that double, twelve of them in
//! the first hour. If the failures may be about the events rather than the receiver, the failures that are left to
//! spare pay for early probes, which look for an event that it accepts.

use std::time::Duration;

use crate::Time;

pub const MAX_IN_FLIGHT: usize = 32;
const INITIAL_IN_FLIGHT: usize = 4;
const FAILURES_BEFORE_PROBING: i64 = 5;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// Failures other than scheduled probes. With an hour's twelve of those, they stay under fifty.
const SPARE_FAILURES: i64 = 36;
/// The last of them are saved for a type that has not been refused.
const SAVED_FOR_OTHER_TYPES: i64 = 2;

/// The part of a webhook's pace that outlives a restart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Pause {
    pub until: Time,
    pub failed_probes: i64,
}

/// What a failed attempt says about the next event's chances.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    /// The receiver read this event and refused it.
    Refusal,
    /// A bug that one event triggers looks the same as a broken receiver.
    Unclear,
    /// Any other event would have failed too.
    Outage,
}

impl FailureKind {
    pub fn of(status_code: Option<i64>) -> Self {
        match status_code {
            Some(404 | 403 | 500) => Self::Unclear,
            Some(401 | 405 | 407 | 408 | 410 | 421 | 429) => Self::Outage,
            Some(400..500) => Self::Refusal,
            _ => Self::Outage,
        }
    }

    /// Up to how many failures in a row early probes follow at once, and how many more may follow after that.
    /// An unclear failure gets fewer, since each one shortens the outage that a webhook survives.
    fn early_probes(self) -> (i64, i64) {
        match self {
            Self::Refusal => (13, SPARE_FAILURES),
            Self::Unclear => (8, 10),
            Self::Outage => (0, 0),
        }
    }
}

/// Why an attempt is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Normal,
    ScheduledProbe,
    EarlyProbe,
    /// The owner asked for this event to be sent now.
    Resend,
    Test,
}

/// Which events a probe may use now. Each includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Probe {
    /// An untried event of a type that has not been refused.
    OtherType,
    /// One that was published since the last probe.
    NewEvent,
    AnyUntried,
    /// The pause is over, so a retry will do if nothing is untried.
    Scheduled,
}

#[derive(Debug, Clone, Copy)]
pub struct Pace {
    concurrency: usize,
    failures_in_a_row: i64,
    /// It is not reset by a success.
    last_failure: FailureKind,
    last_failed_at: Time,
    /// Early probes that failed, other than those that followed at once.
    late_early_probes: i64,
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
            last_failure: FailureKind::Outage,
            last_failed_at: Time::default(),
            late_early_probes: 0,
            pause,
        }
    }

    pub fn is_failing(&self) -> bool {
        self.failures_in_a_row > 0
    }

    pub fn is_probing(&self) -> bool {
        self.failures_in_a_row >= FAILURES_BEFORE_PROBING
    }

    /// Whether it has succeeded recently, and so is unlikely to tie up a socket.
    pub fn is_proven(&self) -> bool {
        self.concurrency > INITIAL_IN_FLIGHT
    }

    /// Whether its latest failure may have been about that event alone.
    pub fn refuses_some_events(&self) -> bool {
        self.last_failure != FailureKind::Outage
    }

    /// Each failure in a row takes one away, so the onset of an outage costs no more failures than there were
    /// attempts in flight.
    pub fn max_in_flight(&self) -> usize {
        let failures = self.failures_in_a_row as usize;
        self.concurrency.saturating_sub(failures).max(1)
    }

    /// What a probe may use at `now`. `None` if there may be no probe.
    pub fn probe(&self, now: Time) -> Option<Probe> {
        let (at_once, _) = self.last_failure.early_probes();
        if now >= self.pause.until {
            Some(Probe::Scheduled)
        } else if self.failures_in_a_row < at_once {
            Some(Probe::AnyUntried)
        } else if self.new_event_probe_at().is_some_and(|at| at <= now) {
            Some(Probe::NewEvent)
        } else {
            (self.early_probes_left() > 0).then_some(Probe::OtherType)
        }
    }

    /// When a newly published event may be tried early. The wait grows by a second each time, so that a stream of
    /// refused events takes minutes to use up the spare failures.
    pub fn new_event_probe_at(&self) -> Option<Time> {
        let wait = FIRST_PAUSE * (self.late_early_probes as u32 + 1);
        (self.early_probes_left() > SAVED_FOR_OTHER_TYPES).then_some(self.last_failed_at + wait)
    }

    fn early_probes_left(&self) -> i64 {
        let (_, later) = self.last_failure.early_probes();
        let spent = self.failures_in_a_row - self.pause.failed_probes;
        (SPARE_FAILURES - spent).min(later - self.late_early_probes)
    }

    pub fn succeeded(&mut self) {
        self.concurrency = (self.concurrency + 1).min(MAX_IN_FLIGHT);
        self.failures_in_a_row = 0;
        self.late_early_probes = 0;
        self.pause = Pause::default();
    }

    pub fn failed(&mut self, kind: FailureKind, purpose: Purpose, max_pause: Duration, now: Time) {
        let was_probing = self.is_probing();
        let (at_once, _) = self.last_failure.early_probes();
        if purpose == Purpose::EarlyProbe && self.failures_in_a_row >= at_once {
            self.late_early_probes += 1;
        }
        self.failures_in_a_row += 1;
        self.last_failure = kind;
        self.last_failed_at = now;
        let is_extra = was_probing && matches!(purpose, Purpose::EarlyProbe | Purpose::Resend);
        if self.is_probing() && !is_extra {
            self.concurrency = INITIAL_IN_FLIGHT;
            self.pause.failed_probes += i64::from(purpose == Purpose::ScheduledProbe);
            let doubled = FIRST_PAUSE * (1 << self.pause.failed_probes.min(31));
            self.pause.until = now + doubled.min(max_pause);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{FailureKind::*, *};
    use crate::FAILURES_THAT_DISABLE;

    const MAX_PAUSE: Duration = Duration::from_secs(15 * 60);

    fn after_successes(count: usize) -> Pace {
        let mut pace = Pace::new(0, Pause::default());
        (0..count).for_each(|_| pace.succeeded());
        pace
    }

    #[test]
    fn successes_earn_attempts_up_to_the_cap() {
        assert_eq!(
            [0, 1, 500].map(|count| after_successes(count).max_in_flight()),
            [4, 5, 32]
        );
    }

    #[test]
    fn pauses_start_at_a_second_and_double_up_to_the_longest() {
        let mut pace = Pace::new(4, Pause::default());
        let pauses = [(); 6].map(|()| {
            let purpose = match pace.is_probing() {
                true => Purpose::ScheduledProbe,
                false => Purpose::Normal,
            };
            pace.failed(Outage, purpose, Duration::from_secs(10), Time(0));
            assert_eq!(pace.probe(Time(0)), None);
            assert_eq!(pace.probe(pace.pause.until), Some(Probe::Scheduled));
            Time(0).until(pace.pause.until).as_secs()
        });
        assert_eq!(pauses, [1, 2, 4, 8, 10, 10]);
    }

    /// How long it takes to fail fifty times in the worst case: every attempt that is allowed is made, and fails at once.
    fn time_until_disabled(mut pace: Pace, kind: FailureKind) -> Duration {
        let mut now = Time(0);
        let mut in_flight = 0;
        while pace.failures_in_a_row < FAILURES_THAT_DISABLE {
            if !pace.is_probing() {
                in_flight = in_flight.max(pace.max_in_flight());
            }
            let purpose = match pace.probe(now) {
                _ if in_flight > 0 => Purpose::Normal,
                Some(Probe::Scheduled) => Purpose::ScheduledProbe,
                Some(_) => Purpose::EarlyProbe,
                None => {
                    now = pace.pause.until;
                    continue;
                }
            };
            in_flight = in_flight.saturating_sub(1);
            pace.failed(kind, purpose, MAX_PAUSE, now);
        }
        Time(0).until(now)
    }

    #[test]
    fn an_hour_of_failures_of_any_kind_disables_nothing_from_any_pace() {
        for successes in 0..=MAX_IN_FLIGHT {
            for kind in [Refusal, Unclear, Outage] {
                let time = time_until_disabled(after_successes(successes), kind);
                assert!(
                    time.as_secs() > 3600,
                    "{kind:?} after {successes}: {time:?}"
                );
            }
        }
    }

    #[test]
    fn early_probes_shorten_no_real_outage_and_an_unclear_one_only_somewhat() {
        let hours = |kind| time_until_disabled(after_successes(0), kind).as_secs() / 3600;
        assert_eq!([hours(Outage), hours(Unclear)], [9, 5]);
    }
}
