//! One request of either protocol: its count, its span and its line in the log.

use std::future::Future;
use std::sync::Arc;
use std::time::Instant;

use crosstie_a2a::{ErrorKind, Timestamp};
use opentelemetry::trace::SpanKind;

use super::context::SERVING;
use super::metrics::{self, Served};
use super::{Span, TraceContext, Tracer};

/// The wire that a request came on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// A2A over JSON-RPC.
    JsonRpc,
    /// A2A over REST.
    Rest,
    /// A2A over gRPC.
    Grpc,
    /// MCP.
    Mcp,
}

impl Binding {
    /// At the index of each binding.
    pub(super) const NAMES: [&str; 4] = ["jsonrpc", "rest", "grpc", "mcp"];
}

macro_rules! methods {
    ($($method:ident $name:literal,)+) => {
        /// What a request asks for. A caller's own words never become a label.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method {
            $(#[doc = concat!("`", $name, "`")] $method,)+
        }

        impl Method {
            /// At the index of each method.
            pub(super) const NAMES: &[&str] = &[$($name),+];

            /// The method of this name, or [`Self::Other`].
            pub fn named(name: &str) -> Self {
                match name {
                    $($name => Self::$method,)+
                    _ => Self::Other,
                }
            }
        }
    };
}

methods! {
    SendMessage "SendMessage",
    SendStreamingMessage "SendStreamingMessage",
    GetTask "GetTask",
    ListTasks "ListTasks",
    CancelTask "CancelTask",
    SubscribeToTask "SubscribeToTask",
    SetWebhook "CreateTaskPushNotificationConfig",
    GetWebhook "GetTaskPushNotificationConfig",
    ListWebhooks "ListTaskPushNotificationConfigs",
    DeleteWebhook "DeleteTaskPushNotificationConfig",
    GetExtendedCard "GetExtendedAgentCard",
    McpInitialize "initialize",
    McpDiscover "server/discover",
    McpPing "ping",
    McpListTools "tools/list",
    McpCallTool "tools/call",
    McpListResources "resources/list",
    McpListTemplates "resources/templates/list",
    McpReadResource "resources/read",
    McpSubscribe "resources/subscribe",
    McpUnsubscribe "resources/unsubscribe",
    McpListen "subscriptions/listen",
    McpListPrompts "prompts/list",
    McpGetPrompt "prompts/get",
    McpComplete "completion/complete",
    McpGetTask "tasks/get",
    McpUpdateTask "tasks/update",
    McpCancelTask "tasks/cancel",
    Other "_OTHER",
}

/// Why a request was answered with an error.
#[derive(Clone, Copy, Debug)]
pub struct Fault<'a> {
    /// One of a few words, such as `TASK_NOT_FOUND` or `tool_error`.
    pub kind: &'a str,
    /// Whether the server is to blame, and not the request.
    pub is_ours: bool,
}

impl From<ErrorKind> for Fault<'static> {
    fn from(kind: ErrorKind) -> Self {
        use ErrorKind::{Internal, InvalidAgentResponse, Unavailable};
        Self {
            kind: kind.reason(),
            is_ours: matches!(kind, Internal | Unavailable | InvalidAgentResponse),
        }
    }
}

/// A request that is being served. If it is dropped before its end, the caller has left.
pub struct Request<'a> {
    binding: Binding,
    method: Method,
    caller: &'a str,
    target: &'a str,
    /// Until it has been counted.
    began: Option<Instant>,
    span: Option<OpenSpan>,
}

impl<'a> Request<'a> {
    /// `target` is the agent or the tool that is called, and `field` reads a header or a key of
    /// `_meta`.
    pub fn begin(
        binding: Binding,
        method: Method,
        caller: &'a str,
        target: &'a str,
        field: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let span = Tracer::installed().map(|tracer| {
            let parent = TraceContext::received(tracer, field);
            OpenSpan::beneath(&parent, binding, method)
        });
        Self {
            binding,
            method,
            caller,
            target,
            began: Some(Instant::now()),
            span,
        }
    }

    /// Its span, if its trace is kept.
    pub fn span(&mut self) -> Option<&mut Span> {
        self.span.as_mut()?.0.span.as_mut()
    }

    /// Runs `work` so that a task which it submits is traced beneath this request.
    pub fn within<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        let context = self.span.as_ref().map(|span| Arc::clone(&span.0.context));
        SERVING.scope(context, work)
    }

    /// Counts it. Its span ends when the result is dropped, which a stream can put off.
    pub fn end(mut self, task: Option<&str>, fault: Option<Fault<'_>>) -> Option<OpenSpan> {
        let served = match fault {
            None => Served::Ok,
            Some(Fault { is_ours: false, .. }) => Served::ClientError,
            Some(Fault { is_ours: true, .. }) => Served::ServerError,
        };
        if let Some(span) = self.span() {
            if let Some(task) = task {
                span.text("a2a.task.id", task);
            }
            if let Some(fault) = fault {
                span.fail(fault.kind);
            }
        }
        self.count(served, task, fault.map(|fault| fault.kind));
        self.span.take()
    }

    fn count(&mut self, served: Served, task: Option<&str>, error: Option<&str>) {
        let Some(took) = self.began.take().map(|began| began.elapsed()) else {
            return;
        };
        metrics::count_request(self.binding, self.method, served, took);
        tracing::debug!(
            target: "crosstie::request",
            binding = Binding::NAMES[self.binding as usize],
            method = Method::NAMES[self.method as usize],
            caller = self.caller,
            to = Some(self.target).filter(|target| !target.is_empty()),
            task,
            outcome = Served::NAMES[served as usize],
            error,
            micros = took.as_micros() as u64,
            trace_id = self.span.as_ref().map(|span| span.0.context.trace_name()),
            "served a request",
        );
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        self.count(Served::Abandoned, None, None);
    }
}

/// The span of a request, which ends when this is dropped.
pub struct OpenSpan(Box<Open>);

struct Open {
    context: Arc<TraceContext>,
    parent: u64,
    began: Timestamp,
    /// Absent if the trace is only passed on.
    span: Option<Span>,
}

impl OpenSpan {
    fn beneath(parent: &TraceContext, binding: Binding, method: Method) -> Self {
        let span = parent.is_sampled.then(|| {
            let name = Method::NAMES[method as usize];
            let mut span = Span::new(SpanKind::Server, name);
            match binding {
                Binding::Mcp => span.set("mcp.method.name", name),
                _ => span.set("a2a.method.name", name),
            };
            span.set("crosstie.binding", Binding::NAMES[binding as usize]);
            span
        });
        Self(Box::new(Open {
            context: Arc::new(parent.with_span(rand::random())),
            parent: parent.span_id,
            began: Timestamp::now(),
            span,
        }))
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if let Some((tracer, span)) = Tracer::installed().zip(self.span.take()) {
            let times = (self.began, Timestamp::now());
            tracer.export(span, &self.context, self.parent, times);
        }
    }
}
