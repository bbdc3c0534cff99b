//! What a request adds to the log, the metrics and its trace.

use std::time::Instant;

use axum::{
    extract::{MatchedPath, Request},
    http::{Method, StatusCode},
};
use renderhook_model::RequestContext;
use renderhook_service::{Error, HttpMetrics, Service};
use renderhook_telemetry::{Span, SpanKind, TRACEPARENT};
use uuid::Uuid;

use crate::status_and_code;

/// They are all that a node without the `api` role serves, and are not worth a trace.
const PROBES: [&str; 3] = ["/healthz", "/readyz", "/metrics"];

pub(crate) fn start_counters_at_zero(service: &Service) {
    let paths = crate::openapi().paths.paths.iter();
    let is_served = |route: &str| service.config.roles.api || PROBES.contains(&route);
    for (route, item) in paths.filter(|(route, _)| is_served(route)) {
        let operations = [
            (Method::GET, &item.get),
            (Method::POST, &item.post),
            (Method::PUT, &item.put),
            (Method::PATCH, &item.patch),
            (Method::DELETE, &item.delete),
        ];
        for (method, _) in operations.iter().filter(|(_, found)| found.is_some()) {
            service.http_metrics.declare(method, route);
        }
    }
}

pub(crate) struct RequestObservation {
    started: Instant,
    method: Method,
    route: Option<MatchedPath>,
    span: Option<Span>,
    pub(crate) context: RequestContext,
}

/// The route's pattern, never the path: a path can be a download link.
fn name_of(route: Option<&MatchedPath>) -> &str {
    route.map_or("(none)", MatchedPath::as_str)
}

fn start_span(request: &Request, route: &str) -> Option<Span> {
    if !renderhook_telemetry::is_on() || PROBES.contains(&route) {
        return None;
    }
    let method = HttpMetrics::method_name(request.method());
    let parent = request.headers().get(TRACEPARENT);
    let parent = parent.and_then(|value| value.to_str().ok());
    let span = Span::start(format!("{method} {route}"), SpanKind::Server, parent)?;
    span.set("http.request.method", method);
    span.set("http.route", route.to_owned());
    Some(span)
}

impl RequestObservation {
    pub(crate) fn start(request: &Request, id: Uuid) -> Self {
        let route = request.extensions().get::<MatchedPath>().cloned();
        let span = start_span(request, name_of(route.as_ref()));
        Self {
            started: Instant::now(),
            method: request.method().clone(),
            route,
            context: RequestContext::new(id, span.as_ref().map(Span::as_parent)),
            span,
        }
    }

    pub(crate) fn end(
        self,
        metrics: &HttpMetrics,
        request_id: &str,
        status: StatusCode,
        error: Option<&Error>,
    ) {
        let took = self.started.elapsed();
        let method = &self.method;
        let route = name_of(self.route.as_ref());
        let account = self.context.account();
        let code = error.map(|error| status_and_code(error.kind).1);
        metrics.count(method, route, status, took.as_secs_f64());

        if let Some(span) = &self.span {
            span.set("http.response.status_code", i64::from(status.as_u16()));
            span.set("renderhook.request.id", request_id.to_owned());
            if let Some(account) = account {
                span.set("renderhook.account.id", account.to_string());
            }
            if status.is_server_error() {
                span.fail(code.unwrap_or(status.as_str()));
            }
        }

        let account = account.map(tracing::field::display);
        let cause = error.and_then(|error| error.cause.as_deref());
        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(request_id, account, %method, route, status = status.as_u16(), code, cause, ms = took.as_millis() as u64, "request")
            };
        }
        // Reads and publishes come by the thousand a second, and the metrics count them.
        let is_routine = !status.is_client_error()
            && (method == Method::GET || matches!(route, "/v1/events" | "/v1/events/batch"));
        if status.is_server_error() {
            log!(warn)
        } else if is_routine {
            log!(debug)
        } else {
            log!(info)
        }
    }
}
