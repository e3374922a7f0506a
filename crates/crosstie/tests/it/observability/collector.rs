//! An OTLP collector, over HTTP and gRPC.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::http::HeaderMap;
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use prost::Message;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::harness::{assert_no_secret, eventually};

/// It stops when it is dropped.
pub(super) struct Collector {
    url: String,
    inbox: Inbox,
    _serving: JoinSet<()>,
}

#[derive(Clone, Debug)]
pub(super) struct Span {
    pub(super) trace: String,
    pub(super) id: String,
    /// Empty at the top.
    pub(super) parent: String,
    pub(super) name: String,
    /// Such as `SPAN_KIND_SERVER`.
    pub(super) kind: &'static str,
    /// Its own, its resource's, and the header `x-team` of the export.
    pub(super) attributes: Value,
    /// The message of its status, if that is an error.
    pub(super) error: Option<String>,
    pub(super) events: Vec<String>,
    pub(super) nanos: std::ops::Range<u64>,
}

impl Collector {
    pub(super) async fn start() -> Self {
        let inbox = Inbox::default();
        let grpc = TraceServiceServer::new(inbox.clone());
        let over_http = inbox.clone();
        let http = post(async move |headers: HeaderMap, body: Bytes| {
            assert_eq!(headers["content-type"], "application/x-protobuf");
            over_http.take(&headers, Message::decode(body).unwrap());
        });
        let router = Router::new().route("/v1/traces", http);
        let router = router.fallback_service(grpc);
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mut serving = JoinSet::new();
        serving.spawn(async { axum::serve(listener, router).await.unwrap() });
        Self {
            url,
            inbox,
            _serving: serving,
        }
    }

    /// The variables that make a server export here at once, and some more.
    pub(super) fn variables<'a>(&'a self, more: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
        let usual = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", self.url.as_str()),
            ("OTEL_BSP_SCHEDULE_DELAY", "20"),
            ("NO_PROXY", "127.0.0.1"),
        ];
        [&usual, more].concat()
    }

    /// In the order in which they began.
    pub(super) fn spans(&self) -> Vec<Span> {
        let mut spans = self.inbox.0.lock().unwrap().clone();
        spans.sort_by_key(|span| span.nanos.start);
        assert_no_secret("a span", &format!("{spans:?}"));
        spans
    }

    /// Waits for a span of this name.
    pub(super) async fn span(&self, name: &str) -> Span {
        let find = async || self.spans().into_iter().find(|span| span.name == name);
        eventually(name, find).await
    }

    /// The spans of a trace beneath `top`, one a line as `service: name`, indented by their depth.
    /// Each span of the trace must be there, and only once.
    pub(super) fn tree(&self, trace: &str, top: &str) -> String {
        let mut children = BTreeMap::<_, Vec<_>>::new();
        let mut ids = BTreeSet::new();
        for span in self.spans().into_iter().filter(|span| span.trace == trace) {
            assert!(ids.insert(span.id.clone()), "sent twice: {span:?}");
            children.entry(span.parent.clone()).or_default().push(span);
        }
        let mut beneath = |id: &str, depth: usize| {
            let spans = children.remove(id).unwrap_or_default().into_iter().rev();
            spans.map(move |span| (span, depth))
        };
        let (mut tree, mut todo) = (String::new(), Vec::from_iter(beneath(top, 0)));
        while let Some((span, depth)) = todo.pop() {
            let service = span.attributes["service.name"].as_str().unwrap();
            tree += &format!("{}{service}: {}\n", "  ".repeat(depth), span.name);
            todo.extend(beneath(&span.id, depth + 1));
        }
        assert!(children.is_empty(), "{tree}lacks {children:#?}");
        tree
    }
}

impl Span {
    /// What a callee beneath it is told.
    pub(super) fn traceparent(&self) -> String {
        format!("00-{}-{}-01", self.trace, self.id)
    }

    #[track_caller]
    pub(super) fn assert_has(&self, attributes: Value) {
        for (key, value) in attributes.as_object().unwrap() {
            assert_eq!(self.attributes[key], *value, "{key} of {self:#?}");
        }
    }
}

#[derive(Clone, Default)]
struct Inbox(Arc<Mutex<Vec<Span>>>);

impl Inbox {
    fn take(&self, headers: &HeaderMap, request: ExportTraceServiceRequest) {
        for batch in request.resource_spans {
            let resource = batch.resource.unwrap().attributes;
            for span in batch.scope_spans.into_iter().flat_map(|it| it.spans) {
                let pairs = resource.iter().chain(&span.attributes);
                let mut attributes: Value = pairs.map(pair).collect();
                attributes["x-team"] = json!(headers.get("x-team").map(|it| it.to_str().unwrap()));
                let status = span.status.clone().filter(|status| status.code == 2);
                self.0.lock().unwrap().push(Span {
                    trace: hex::encode(&span.trace_id),
                    id: hex::encode(&span.span_id),
                    parent: hex::encode(&span.parent_span_id),
                    kind: span.kind().as_str_name(),
                    attributes,
                    error: status.map(|status| status.message),
                    events: span.events.into_iter().map(|event| event.name).collect(),
                    nanos: span.start_time_unix_nano..span.end_time_unix_nano,
                    name: span.name,
                });
            }
        }
    }
}

fn pair(pair: &KeyValue) -> (String, Value) {
    fn plain(value: Option<&any_value::Value>) -> Value {
        match value.unwrap() {
            any_value::Value::StringValue(it) => json!(it),
            any_value::Value::BoolValue(it) => json!(it),
            any_value::Value::IntValue(it) => json!(it),
            any_value::Value::DoubleValue(it) => json!(it),
            any_value::Value::ArrayValue(list) => {
                (list.values.iter().map(|it| plain(it.value.as_ref()))).collect()
            }
            other => panic!("no attribute of ours is {other:?}"),
        }
    }
    let value = pair.value.as_ref().and_then(|it| it.value.as_ref());
    (pair.key.clone(), plain(value))
}

#[async_trait::async_trait]
impl TraceService for Inbox {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> Result<tonic::Response<ExportTraceServiceResponse>, tonic::Status> {
        let (metadata, _, request) = request.into_parts();
        self.take(&metadata.into_headers(), request);
        Ok(ExportTraceServiceResponse::default().into())
    }
}
