//! How many requests a second a webhook gets: no more than its owner allows, nor than its receiver accepts.
//!
//! A throttled response (a 429, or a 503 with `Retry-After`) blocks the webhook for a while. Sending then resumes at
//! the rate at which requests were accepted before. That rate rises again, slowly at first, as in TCP's CUBIC.

use std::{num::NonZeroU32, time::Duration};

use crate::Time;

const SECOND: Duration = Duration::from_secs(1);
/// Timers fire late. So much of a delay is made up for, or high rates could not be reached.
const SLACK: Duration = Duration::from_millis(10);
/// A learned rate has doubled after this long without a throttled response, and is forgotten after `FORGET_AFTER`.
const DOUBLES_AFTER: Duration = Duration::from_secs(12);
const FORGET_AFTER: Duration = Duration::from_secs(60);
/// A webhook that was nearly idle says little about what it accepts, so the first estimate is at least this.
const MIN_FIRST_RATE: f64 = 1.0;
const MIN_RATE: f64 = 1.0 / 30.0;
/// Successes further apart than this are not measured together.
const RECENT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, Default)]
pub struct Throttle {
    /// The owner's `rate_limit`.
    limit: Option<NonZeroU32>,
    next_by_limit: Time,
    learned: Option<LearnedRate>,
    next_by_learned: Time,
    /// Set by a throttled response, until the first request after it.
    blocked_until: Option<Time>,
    accepted: Accepted,
}

#[derive(Debug, Clone, Copy)]
struct LearnedRate {
    per_second: f64,
    since: Time,
}

#[derive(Debug, Clone, Copy, Default)]
struct Accepted {
    count: u32,
    since: Time,
    last_at: Time,
}

impl Throttle {
    pub fn set_limit(&mut self, limit: Option<NonZeroU32>) {
        if limit != self.limit {
            self.limit = limit;
            self.next_by_limit = Time::default();
        }
    }

    /// Drops all but the owner's limit, for when the receiver is said to be repaired.
    pub fn reset(&mut self) {
        *self = Self {
            limit: self.limit,
            next_by_limit: self.next_by_limit,
            ..Self::default()
        };
    }

    /// When the next request may start.
    pub fn ready_at(&self) -> Time {
        let by_receiver = self.next_by_learned.max(self.blocked_until());
        self.next_by_limit.max(by_receiver)
    }

    /// The same, going by the owner's limit alone.
    pub fn within_limit_at(&self) -> Time {
        self.next_by_limit
    }

    pub fn blocked_until(&self) -> Time {
        self.blocked_until.unwrap_or_default()
    }

    /// Whether the receiver accepted a request a moment ago, and so is busy rather than down.
    pub fn is_accepting(&self, now: Time) -> bool {
        self.accepted.last_at.until(now) < RECENT
    }

    pub fn request_started(&mut self, now: Time) {
        if let Some(limit) = self.limit {
            // Stretched by the slack, so that no second holds more than the limit even while catching up.
            let gap = (SECOND + SLACK) / limit.get() + Duration::from_micros(1);
            self.next_by_limit = next_slot(self.next_by_limit, gap, now);
        }
        if let Some(until) = self.blocked_until.take_if(|until| *until <= now) {
            self.learn(until, now);
        }
        self.learned
            .take_if(|rate| rate.since.until(now) > FORGET_AFTER);
        if let Some(rate) = self.learned {
            let age = rate.since.until(now).div_duration_f64(DOUBLES_AFTER);
            let gap = SECOND.div_f64(rate.per_second * (1.0 + age.powi(3)));
            self.next_by_learned = next_slot(self.next_by_learned, gap, now);
        }
    }

    pub fn request_accepted(&mut self, now: Time) {
        if self.learned.is_none() && self.blocked_until.is_none() {
            let measured = self.accepted.since.until(now);
            if !self.is_accepting(now) {
                self.accepted.count = 0;
                self.accepted.since = now;
            } else if measured > 2 * RECENT {
                self.accepted.count /= 2;
                self.accepted.since = now - measured / 2;
            }
        }
        self.accepted.count = self.accepted.count.saturating_add(1);
        self.accepted.last_at = now;
    }

    /// Blocks the webhook for `retry_after`: at least a second, and at most `max_pause`.
    pub fn request_throttled(
        &mut self,
        retry_after: Option<Duration>,
        max_pause: Duration,
        now: Time,
    ) {
        if self.learned.is_none() && !self.is_accepting(now) {
            self.accepted.count = 0;
            self.accepted.since = now;
        }
        let wait = retry_after.unwrap_or_default().max(SECOND).min(max_pause);
        self.blocked_until = Some(self.blocked_until().max(now + wait));
    }

    /// The block counts as part of the time, since the receiver needed it to recover.
    fn learn(&mut self, blocked_until: Time, now: Time) {
        let seconds = self.accepted.since.until(blocked_until).as_secs_f64();
        let measured = f64::from(self.accepted.count) / seconds.max(0.001);
        let floor = self
            .learned
            .map_or(MIN_FIRST_RATE, |rate| (rate.per_second / 2.0).max(MIN_RATE));
        // With nothing accepted there is no rate to learn: that is an outage.
        self.learned = (self.accepted.count > 0).then_some(LearnedRate {
            per_second: measured.max(floor),
            since: now,
        });
        self.accepted.count = 0;
        self.accepted.since = now;
    }
}

fn next_slot(slot: Time, gap: Duration, now: Time) -> Time {
    slot.max(now - SLACK) + gap
}
