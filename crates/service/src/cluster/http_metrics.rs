//! What requests add to `/metrics`.

use std::borrow::Cow;

use http::{Method, StatusCode};
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

const METHODS: [&str; 6] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"];
const STATUS_CLASSES: [&str; 5] = ["1xx", "2xx", "3xx", "4xx", "5xx"];

type Label = (&'static str, Cow<'static, str>);

pub struct HttpMetrics {
    requests: Family<[Label; 3], Counter>,
    /// Over all routes, since only the API's can be declared in advance.
    server_errors: Counter,
    seconds: Family<[Label; 2], Histogram>,
}

impl HttpMetrics {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let metrics = Self {
            requests: Family::default(),
            server_errors: Counter::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 3.0, 10))
            }),
        };
        let help = "Requests, by method, route and class of status";
        registry.register("http_requests", help, metrics.requests.clone());
        let help = "Responses with a 5xx status, on any route";
        registry.register("http_server_errors", help, metrics.server_errors.clone());
        let help = "From a request's head to its response's head";
        registry.register(
            "http_request_duration_seconds",
            help,
            metrics.seconds.clone(),
        );
        metrics
    }

    /// A caller can send any method, and must not be able to add series.
    pub fn method_name(method: &Method) -> &'static str {
        let known = METHODS.into_iter().find(|name| *name == method.as_str());
        known.unwrap_or("_OTHER")
    }

    /// Starts a route's counters at zero, so that its first error shows as an increase.
    pub fn declare(&self, method: &Method, route: &str) {
        for class in ["2xx", "4xx", "5xx"] {
            drop(self.requests.get_or_create(&labels(method, route, class)));
        }
    }

    /// `route` is a pattern, never a path.
    pub fn count(&self, method: &Method, route: &str, status: StatusCode, seconds: f64) {
        let class = STATUS_CLASSES[usize::from(status.as_u16() / 100).min(5) - 1];
        let labels = labels(method, route, class);
        self.requests.get_or_create(&labels).inc();
        if status.is_server_error() {
            self.server_errors.inc();
        }
        let [method, route, _] = labels;
        self.seconds
            .get_or_create(&[method, route])
            .observe(seconds);
    }
}

fn labels(method: &Method, route: &str, class: &'static str) -> [Label; 3] {
    [
        ("method", HttpMetrics::method_name(method).into()),
        ("route", route.to_owned().into()),
        ("status", class.into()),
    ]
}
