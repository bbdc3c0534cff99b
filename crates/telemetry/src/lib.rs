//! OpenTelemetry traces. Until [`start`] has turned them on, asking for a span costs one atomic load.

mod export;

use std::{borrow::Cow, collections::HashMap, sync::OnceLock};

pub use export::{Exporter, StartError, start};
pub use opentelemetry::trace::SpanKind;
use opentelemetry::{
    Context, KeyValue, Value,
    propagation::TextMapPropagator,
    trace::{SpanBuilder, Status, TraceContextExt},
};
use opentelemetry_sdk::{propagation::TraceContextPropagator, trace::SdkTracer};
use renderhook_model::TraceParent;

pub const TRACEPARENT: &str = "traceparent";

static TRACER: OnceLock<SdkTracer> = OnceLock::new();

pub fn is_on() -> bool {
    TRACER.get().is_some()
}

/// It ends when it is dropped. Like a log line, it must hold no key, body, link or destination's path.
pub struct Span(Context);

impl Span {
    /// Starts a new trace if `parent` is missing or malformed. `None` if traces are off, or this one is not sampled.
    pub fn start(
        name: impl Into<Cow<'static, str>>,
        kind: SpanKind,
        parent: Option<&str>,
    ) -> Option<Self> {
        let tracer = TRACER.get()?;
        let header = parent.map(|parent| (TRACEPARENT.to_owned(), parent.to_owned()));
        let headers: HashMap<_, _> = header.into_iter().collect();
        let parent = TraceContextPropagator::new().extract(&headers);
        let builder = SpanBuilder::from_name(name).with_kind(kind);
        let context = parent.with_span(builder.start_with_context(tracer, &parent));
        let is_sampled = context.span().span_context().is_sampled();
        is_sampled.then_some(Self(context))
    }

    /// What makes later work, in any process, a child of this span.
    pub fn as_parent(&self) -> TraceParent {
        let mut headers = HashMap::new();
        TraceContextPropagator::new().inject_context(&self.0, &mut headers);
        headers.remove(TRACEPARENT).unwrap_or_default().into()
    }

    pub fn set(&self, name: &'static str, value: impl Into<Value>) {
        self.0.span().set_attribute(KeyValue::new(name, value));
    }

    pub fn fail(&self, code: &str) {
        self.set("error.type", code.to_owned());
        self.0.span().set_status(Status::error(code.to_owned()));
    }
}
