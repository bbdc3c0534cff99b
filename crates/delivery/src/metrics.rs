//! What attempts add to `/metrics`.

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use renderhook_egress::Reason;
use renderhook_model::{Delivery, Outcome, Time};

/// Besides the reasons for which an exchange can fail.
const STATUS_OUTCOMES: [&str; 3] = ["success", "http_status", "redirect"];

pub(crate) struct Metrics {
    attempts: Family<[(&'static str, &'static str); 1], Counter>,
    attempt_seconds: Histogram,
    latency_seconds: Histogram,
}

impl Metrics {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let metrics = Self {
            attempts: Family::default(),
            attempt_seconds: Histogram::new(exponential_buckets(0.001, 2.0, 15)),
            latency_seconds: Histogram::new(exponential_buckets(0.001, 4.0, 15)),
        };
        // A counter that appears with its first failure shows no increase, so an alert would miss that one.
        let failures = Reason::OF_DELIVERIES.map(Reason::code);
        for outcome in STATUS_OUTCOMES.into_iter().chain(failures) {
            drop(metrics.attempts.get_or_create(&[("outcome", outcome)]));
        }
        registry.register(
            "attempts",
            "Delivery attempts, by outcome",
            metrics.attempts.clone(),
        );
        registry.register(
            "attempt_duration_seconds",
            "How long attempts take",
            metrics.attempt_seconds.clone(),
        );
        let help = "From an event's acceptance to its successful delivery";
        registry.register(
            "delivery_latency_seconds",
            help,
            metrics.latency_seconds.clone(),
        );
        metrics
    }

    pub(crate) fn count(&self, delivery: &Delivery, outcome: &Outcome, now: Time) {
        self.attempts
            .get_or_create(&[("outcome", outcome.reason.unwrap_or("success"))])
            .inc();
        self.attempt_seconds.observe(outcome.duration.as_secs_f64());
        if outcome.reason.is_none() {
            self.latency_seconds
                .observe(delivery.created_at.until(now).as_secs_f64());
        }
    }
}
