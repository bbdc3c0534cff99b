//! When a failed delivery is tried again.

use std::time::Duration;

use crate::Time;

const MAX_RETRY_AFTER: Duration = Duration::from_secs(8 * 3600);
const MAX_JITTER: f64 = 0.1;

/// The seven waits between eight attempts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RetrySchedule(pub [Duration; 7]);

impl Default for RetrySchedule {
    fn default() -> Self {
        const HOUR: u64 = 3600;
        Self([10, 120, 1800, 3 * HOUR, 5 * HOUR, 7 * HOUR, 8 * HOUR].map(Duration::from_secs))
    }
}

impl RetrySchedule {
    /// When to follow the failed attempt numbered `retry_count`, or `None` if it was the last.
    /// `jitter` is a random number from 0 to 1.
    pub fn next(
        &self,
        retry_count: i64,
        retry_after: Option<Duration>,
        jitter: f64,
        now: Time,
    ) -> Option<Time> {
        let wait = self
            .0
            .get(usize::try_from(retry_count).ok()?)?
            .mul_f64(1.0 - MAX_JITTER * jitter);
        Some(now + wait.max(retry_after.unwrap_or_default().min(MAX_RETRY_AFTER)))
    }
}

/// Reads a `Retry-After` header, which holds seconds or a date.
pub fn parse_retry_after(header: &str, now: Time) -> Option<Duration> {
    if !header.is_empty() && header.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(header.parse().map_or(MAX_RETRY_AFTER, Duration::from_secs));
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new()
        .parse_timestamp(header)
        .ok()?;
    Some(now.until(Time(date.as_microsecond())))
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }
    const SCHEDULE: RetrySchedule = RetrySchedule([seconds(100); 7]);

    fn wait(retry_count: i64, retry_after: Option<Duration>, jitter: f64) -> Option<Duration> {
        SCHEDULE
            .next(retry_count, retry_after, jitter, Time(0))
            .map(|at| Time(0).until(at))
    }

    #[test]
    fn the_eighth_attempt_is_the_last() {
        assert_eq!(wait(6, None, 0.0), Some(seconds(100)));
        assert_eq!(wait(7, Some(seconds(1)), 0.0), None);
    }

    #[test]
    fn jitter_only_shortens_and_by_a_tenth_at_most() {
        assert_eq!(wait(0, None, 1.0), Some(seconds(90)));
    }

    #[test]
    fn retry_after_only_lengthens_and_to_eight_hours_at_most() {
        assert_eq!(wait(0, Some(seconds(5)), 0.0), Some(seconds(100)));
        assert_eq!(wait(0, Some(seconds(500)), 1.0), Some(seconds(500)));
        assert_eq!(
            wait(0, Some(seconds(u64::MAX)), 0.0),
            Some(seconds(8 * 3600))
        );
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(parse_retry_after("120", Time(0)), Some(seconds(120)));
        assert_eq!(
            parse_retry_after(&"9".repeat(40), Time(0)),
            Some(MAX_RETRY_AFTER)
        );
        assert_eq!(
            parse_retry_after("Thu, 01 Jan 1970 00:01:00 GMT", Time(0)),
            Some(seconds(60))
        );
        assert_eq!(parse_retry_after("-1", Time(0)), None);
    }
}
