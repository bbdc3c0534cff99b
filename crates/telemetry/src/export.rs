//! Sends spans to a collector, as the standard `OTEL_` variables say. The library reads most of them.

use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_otlp::{ExporterBuildError, SpanExporter};
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};

use crate::TRACER;

const SERVICE_NAME: &str = "renderhook";

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(
        "traces are sent over HTTP only; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, \
         and name the collector's HTTP port, which is usually 4318"
    )]
    Protocol,
    #[error("OTEL_EXPORTER_OTLP_ENDPOINT must start with http:// or https://")]
    Endpoint,
    #[error("cannot use the OTEL_EXPORTER_OTLP_ variables: {0}")]
    Exporter(#[from] ExporterBuildError),
}

/// Dropping it sends the spans that are waiting, and blocks for up to five seconds.
pub struct Exporter(SdkTracerProvider);

impl Drop for Exporter {
    fn drop(&mut self) {
        // The library logs a failure.
        self.0.shutdown().ok();
    }
}

/// Turns traces on for the whole process, if the variables name a collector.
pub fn start() -> Result<Option<Exporter>, StartError> {
    let is = |name, value| variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
    let is_disabled = is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none");
    let Some(endpoint) = exporter_variable("ENDPOINT").filter(|_| !is_disabled) else {
        return Ok(None);
    };
    if !endpoint.starts_with("http://") && !endpoint.starts_with("https://") {
        return Err(StartError::Endpoint);
    }
    if exporter_variable("PROTOCOL").is_some_and(|protocol| protocol != "http/protobuf") {
        return Err(StartError::Protocol);
    }
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(SpanExporter::builder().with_http().build()?)
        .with_resource(resource())
        .build();
    TRACER.get_or_init(|| provider.tracer(SERVICE_NAME));
    Ok(Some(Exporter(provider)))
}

fn resource() -> Resource {
    let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    let resource = Resource::builder().with_attribute(version);
    let is_named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|set| set.contains("service.name"));
    match is_named {
        true => resource.build(),
        false => resource.with_service_name(SERVICE_NAME).build(),
    }
}

/// The one for traces wins over the one for all signals.
fn exporter_variable(suffix: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{suffix}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{suffix}")))
}

/// An empty one counts as unset, as OpenTelemetry specifies.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
