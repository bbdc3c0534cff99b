//! When the operator is told about a webhook's health, by an event on the system account.

use std::time::Duration;

use serde::Deserialize;

use crate::{Time, string_enum};

const FAILURES_THAT_ALERT: i64 = 5;
const ALERT_INTERVAL: Duration = Duration::from_secs(60);

string_enum! {
    pub enum OperationalEvent {
        Exhausted = "delivery.exhausted",
        Disabled = "webhook.disabled",
        Failing = "webhook.failing",
        Recovered = "webhook.recovered",
    }
}

/// What has been reported of one webhook. Each method says whether to report now.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
pub struct Alerts {
    /// `webhook.failing` was reported, and `webhook.recovered` has not been since.
    pub is_failing: bool,
    pub failing_at: Time,
    pub exhausted_at: Time,
}

impl Alerts {
    /// One that relapses within a minute is reported at its first failure after that minute.
    pub fn after_failure(&mut self, failure_count: i64, now: Time) -> Option<OperationalEvent> {
        if self.is_failing
            || failure_count < FAILURES_THAT_ALERT
            || now < self.failing_at + ALERT_INTERVAL
        {
            return None;
        }
        self.is_failing = true;
        self.failing_at = now;
        Some(OperationalEvent::Failing)
    }

    pub fn after_success(&mut self) -> Option<OperationalEvent> {
        std::mem::take(&mut self.is_failing).then_some(OperationalEvent::Recovered)
    }

    pub fn after_giving_up(&mut self, now: Time) -> Option<OperationalEvent> {
        if now < self.exhausted_at + ALERT_INTERVAL {
            return None;
        }
        self.exhausted_at = now;
        Some(OperationalEvent::Exhausted)
    }

    pub fn after_disabling(&mut self) -> OperationalEvent {
        self.is_failing = true;
        OperationalEvent::Disabled
    }
}

#[cfg(test)]
mod tests {
    use super::{OperationalEvent::*, *};

    #[test]
    fn a_webhook_that_flaps_is_reported_once_a_minute() {
        let mut alerts = Alerts::default();
        let start = Time::default() + ALERT_INTERVAL;
        assert_eq!(alerts.after_failure(4, start), None);
        assert_eq!(alerts.after_success(), None);
        assert_eq!(alerts.after_failure(5, start), Some(Failing));
        assert_eq!(alerts.after_success(), Some(Recovered));
        assert_eq!(alerts.after_failure(5, start), None);
        assert_eq!(alerts.after_success(), None);
        assert_eq!(
            alerts.after_failure(6, start + ALERT_INTERVAL),
            Some(Failing)
        );
        assert_eq!(alerts.after_failure(7, start + 9 * ALERT_INTERVAL), None);
    }
}
