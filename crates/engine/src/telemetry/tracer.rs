//! Where spans go.

use std::sync::OnceLock;

use crosstie_a2a::Timestamp;
use opentelemetry::InstrumentationScope;
use opentelemetry::trace::{SpanKind, TraceId};
use opentelemetry_sdk::trace::{
    SamplingDecision, ShouldSample, SpanData, SpanEvents, SpanLinks, SpanProcessor,
};

use super::span::system_time;
use super::{Span, TraceContext};

static INSTALLED: OnceLock<Tracer> = OnceLock::new();

/// How the process traces.
///
/// Spans go straight to a processor, because the SDK's own tracer picks a span's id itself and
/// keeps the span in memory. Ours outlive the process.
pub struct Tracer {
    /// Takes the spans that have ended.
    pub processor: Box<dyn SpanProcessor>,
    /// Decides which traces are kept.
    pub sampler: Box<dyn ShouldSample>,
    /// Whether `traceparent` and `tracestate` are read and passed on.
    pub propagates: bool,
    /// Whether `baggage` is.
    pub propagates_baggage: bool,
    /// Whether spans hold messages, arguments, results and the reasons of failures.
    pub captures_content: bool,
}

impl Tracer {
    /// Starts tracing, unless the process already does.
    pub fn install(self) {
        drop(INSTALLED.set(self));
    }

    /// The process's tracer, if it has one.
    pub fn installed() -> Option<&'static Self> {
        INSTALLED.get()
    }

    pub(super) fn samples(&self, parent: &opentelemetry::Context, trace: TraceId) -> bool {
        let kind = SpanKind::Server;
        let result = (self.sampler).should_sample(Some(parent), trace, "", &kind, &[], &[]);
        result.decision == SamplingDecision::RecordAndSample
    }

    pub(super) fn export(
        &self,
        span: Span,
        context: &TraceContext,
        parent: u64,
        (began, ended): (Timestamp, Timestamp),
    ) {
        let mut events = SpanEvents::default();
        events.events = span.events;
        let scope = InstrumentationScope::builder("crosstie");
        self.processor.on_end(SpanData {
            span_context: context.span_context(),
            parent_span_id: parent.into(),
            parent_span_is_remote: parent != 0 && span.kind == SpanKind::Server,
            span_kind: span.kind,
            name: span.name.into(),
            start_time: system_time(began),
            end_time: system_time(ended.max(began)),
            attributes: span.attributes,
            dropped_attributes_count: 0,
            events,
            links: SpanLinks::default(),
            status: span.status,
            instrumentation_scope: scope.with_version(env!("CARGO_PKG_VERSION")).build(),
        });
    }
}
