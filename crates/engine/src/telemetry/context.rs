//! A place in a trace, as W3C Trace Context and Baggage carry it.

use std::collections::HashMap;
use std::sync::Arc;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanContext, TraceContextExt, TraceFlags};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use serde::{Deserialize, Serialize};

use super::Tracer;
use crate::id::Fingerprint;
use crate::journal::Path;
use crate::{TaskId, secrets};

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";
const BAGGAGE: &str = "baggage";

/// What the two standards ask everyone to pass on. Anything longer is left behind.
const LONGEST_STATE: usize = 512;
const LONGEST_BAGGAGE: usize = 8192;

tokio::task_local! {
    /// The span of the request that is being served.
    pub(super) static SERVING: Option<Arc<TraceContext>>;
}

/// One span of a trace. It is stored with a task, so a change is a change of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TraceContext {
    pub(super) trace_id: u128,
    /// Zero stands above the trace's first span.
    pub(super) span_id: u64,
    pub(crate) is_sampled: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    state: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    baggage: Option<Arc<str>>,
}

impl TraceContext {
    /// The span that a caller's fields name, or the top of a new trace. The sampler has its say
    /// here, once for all that follows on this server.
    pub(super) fn received(tracer: &Tracer, field: impl Fn(&str) -> Option<String>) -> Self {
        let passable = |name, longest| {
            let text = field(name).filter(|text| (1..=longest).contains(&text.len()))?;
            let is_printable = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
            (is_printable && !secrets::are_in(&text)).then_some(text)
        };
        let fields = [PARENT, STATE].into_iter().filter(|_| tracer.propagates);
        let fields: HashMap<_, _> = fields
            .filter_map(|name| Some((name.to_owned(), passable(name, LONGEST_STATE)?)))
            .collect();
        let remote = TraceContextPropagator::new()
            .extract_with_context(&opentelemetry::Context::new(), &fields);
        let parent = remote.span().span_context().clone();
        let trace_id = match parent.is_valid() {
            true => u128::from_be_bytes(parent.trace_id().to_bytes()),
            false => rand::random::<u128>().max(1),
        };
        let state = Some(parent.trace_state().header()).filter(|state| !state.is_empty());
        let baggage = passable(BAGGAGE, LONGEST_BAGGAGE).filter(|_| tracer.propagates_baggage);
        Self {
            trace_id,
            span_id: u64::from_be_bytes(parent.span_id().to_bytes()),
            is_sampled: tracer.samples(&remote, trace_id.into()),
            state: state.map(Into::into),
            baggage: baggage.map(Into::into),
        }
    }

    /// What a task that is submitted now goes beneath.
    pub(crate) fn current() -> Option<Arc<Self>> {
        let tracer = Tracer::installed()?;
        let serving = SERVING.try_with(Clone::clone).ok().flatten();
        serving.or_else(|| Some(Arc::new(Self::received(tracer, |_| None))))
    }

    pub(super) fn with_span(&self, span_id: u64) -> Self {
        Self {
            span_id: span_id.max(1),
            ..self.clone()
        }
    }

    /// The span of a task. Its id follows from the task's, so it is the same after any restart.
    pub(crate) fn of_task(&self, task: TaskId) -> Self {
        self.named(Fingerprint::default().with(task.as_bytes()))
    }

    /// The span of an entry of a task's journal.
    pub(crate) fn of_entry(&self, task: TaskId, path: &Path) -> Self {
        let task = Fingerprint::default().with(task.as_bytes());
        self.named(task.with(path.to_string()))
    }

    fn named(&self, name: Fingerprint) -> Self {
        self.with_span(u64::from_be_bytes(name.finish()))
    }

    /// The fields that put a callee's spans beneath this one.
    pub(crate) fn fields(&self) -> Vec<(&'static str, String)> {
        let Some(tracer) = Tracer::installed() else {
            return Vec::new();
        };
        let (trace, span, flags) = (self.trace_id, self.span_id, u8::from(self.is_sampled));
        let parent = format!("00-{trace:032x}-{span:016x}-{flags:02x}");
        let fields = [
            (PARENT, Some(&*parent), tracer.propagates),
            (STATE, self.state.as_deref(), tracer.propagates),
            (BAGGAGE, self.baggage.as_deref(), tracer.propagates_baggage),
        ];
        let sent = fields.into_iter().filter(|(.., is_sent)| *is_sent);
        sent.filter_map(|(name, text, _)| Some((name, text?.to_owned())))
            .collect()
    }

    pub(super) fn span_context(&self) -> SpanContext {
        let state = self.state.as_ref().and_then(|state| state.parse().ok());
        SpanContext::new(
            self.trace_id.into(),
            self.span_id.into(),
            TraceFlags::default().with_sampled(self.is_sampled),
            false,
            state.unwrap_or_default(),
        )
    }

    /// For the log.
    pub(super) fn trace_name(&self) -> String {
        format!("{:032x}", self.trace_id)
    }
}
