//! What a render adds to the metrics, the log and its trace.

use std::time::Instant;

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use renderhook_model::{AccountId, ErrorCategory, JobId, JobOutput, TraceParent};
use renderhook_store::{Claim, JobOutcome};
use renderhook_telemetry::{Span, SpanKind};

const SUCCEEDED: &str = "succeeded";
const CANCELLED: &str = "cancelled";

pub(crate) struct RenderMetrics {
    renders: Family<[(&'static str, &'static str); 2], Counter>,
    seconds: Histogram,
}

impl RenderMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let metrics = Self {
            renders: Family::default(),
            seconds: Histogram::new(exponential_buckets(0.005, 2.0, 14)),
        };
        for output in JobOutput::ALL {
            let failures = ErrorCategory::ALL.map(ErrorCategory::as_str);
            for outcome in failures.into_iter().chain([SUCCEEDED, CANCELLED]) {
                metrics.counter(output, outcome);
            }
        }
        let help = "Renders on this node, by output and outcome";
        registry.register("renders", help, metrics.renders.clone());
        let help = "Time from claiming a job to having its file stored";
        registry.register("render_seconds", help, metrics.seconds.clone());
        metrics
    }

    /// The first call starts it at zero.
    fn counter(&self, output: JobOutput, outcome: &'static str) -> Counter {
        let labels = [("output", output.as_str()), ("outcome", outcome)];
        self.renders.get_or_create_owned(&labels)
    }
}

pub(super) struct RenderObservation {
    account: AccountId,
    job: JobId,
    started: Instant,
    span: Option<Span>,
}

impl RenderObservation {
    /// `parent` is the trace of the request that made the job.
    pub(super) fn start(claim: &Claim, parent: Option<&str>) -> Self {
        Self {
            account: claim.account_id,
            job: claim.id,
            started: Instant::now(),
            span: parent.and_then(|_| Span::start("render", SpanKind::Consumer, parent)),
        }
    }

    /// Returns the trace for the job's events to continue.
    pub(super) fn end(self, metrics: &RenderMetrics, ended: &JobOutcome) -> Option<TraceParent> {
        let Self { account, job, .. } = self;
        let took = self.started.elapsed();
        let outcome = match ended {
            JobOutcome::Succeeded(_) => SUCCEEDED,
            JobOutcome::Failed(error) => error.category.as_str(),
            JobOutcome::Cancelled => CANCELLED,
        };
        metrics.counter(job.output, outcome).inc();
        metrics.seconds.observe(took.as_secs_f64());
        tracing::debug!(%account, %job, outcome, ms = took.as_millis() as u64, "rendered");

        let span = self.span?;
        span.set("renderhook.account.id", account.to_string());
        span.set("renderhook.job.id", job.to_string());
        span.set("renderhook.job.outcome", outcome);
        if let JobOutcome::Failed(error) = ended {
            span.fail(&error.code);
        }
        Some(span.as_parent())
    }
}
