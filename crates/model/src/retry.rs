//! When a failed delivery is tried again.

use std::time::Duration;

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};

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
    /// The wait after the failed attempt numbered `retry_count`, or `None` if it was the last.
    /// `jitter` is a random number from 0 to 1.
    pub fn wait(&self, retry_count: i64, jitter: f64) -> Option<Duration> {
        let wait = self.0.get(usize::try_from(retry_count).ok()?)?;
        Some(wait.mul_f64(1.0 - MAX_JITTER * jitter))
    }

    /// The same for an event that a rate limit refused while other events were accepted. It was only unlucky,
    /// so its second and third waits are hardly longer than its first.
    pub fn wait_when_busy(&self, retry_count: i64, jitter: f64) -> Option<Duration> {
        let wait = self.wait(retry_count, jitter)?;
        Some(match retry_count {
            1 | 2 => wait.min(self.0[0].mul_f64(1.0 + 0.05 * retry_count as f64)),
            _ => wait,
        })
    }
}

/// Reads a `Retry-After` header, which holds seconds or a date. It counts for eight hours at most.
pub fn parse_retry_after(header: &str, now: Time) -> Option<Duration> {
    let wait = match header.parse::<f64>() {
        Ok(seconds) if header.starts_with(|c: char| c.is_ascii_digit()) => {
            Duration::try_from_secs_f64(seconds).unwrap_or(MAX_RETRY_AFTER)
        }
        _ => now.until(Time(parse_date(header)?.as_microsecond())),
    };
    Some(wait.min(MAX_RETRY_AFTER))
}

/// HTTP's three forms, and the e-mail form that some servers send in their place.
fn parse_date(text: &str) -> Option<Timestamp> {
    match httpdate::parse_http_date(text) {
        Ok(time) => time.try_into().ok(),
        Err(_) => DateTimeParser::new().parse_timestamp(text).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }
    const SCHEDULE: RetrySchedule = RetrySchedule([seconds(100); 7]);

    #[test]
    fn the_eighth_attempt_is_the_last() {
        assert_eq!(SCHEDULE.wait(6, 0.0), Some(seconds(100)));
        assert_eq!(SCHEDULE.wait(7, 0.0), None);
        assert_eq!(SCHEDULE.wait_when_busy(7, 0.0), None);
    }

    #[test]
    fn jitter_only_shortens_and_by_a_tenth_at_most() {
        assert_eq!(SCHEDULE.wait(0, 1.0), Some(seconds(90)));
    }

    #[test]
    fn a_busy_receiver_gets_three_short_waits_that_still_grow() {
        let schedule = RetrySchedule([100, 200, 300, 400, 500, 600, 700].map(seconds));
        let waits = [0, 1, 2, 3].map(|count| schedule.wait_when_busy(count, 0.0).unwrap());
        assert_eq!(waits.map(|wait| wait.as_secs()), [100, 105, 110, 400]);
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_in_any_form() {
        let parse = |header: &str| parse_retry_after(header, Time(0));
        for header in [
            "60",
            "60.0",
            "Thu, 01 Jan 1970 00:01:00 GMT",
            "Thursday, 01-Jan-70 00:01:00 GMT",
            "Thu Jan  1 00:01:00 1970",
            "Thu, 1 Jan 1970 01:01:00 +0100",
        ] {
            assert_eq!(parse(header), Some(seconds(60)), "{header}");
        }
        assert_eq!(parse(&"9".repeat(40)), Some(MAX_RETRY_AFTER));
        assert_eq!(["-1", "", "inf", "soon"].map(parse), [None; 4]);
    }
}
