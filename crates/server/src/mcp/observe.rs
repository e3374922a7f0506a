//! An MCP request as the traces, the metrics and the log see it.

use std::cell::LazyCell;
use std::pin::pin;
use std::sync::Arc;

use axum::response::Response;
use crosstie_engine::telemetry::{self, Binding, Method};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::fault::Code;
use super::message::Request;
use super::{Visit, dispatch};
use crate::observe::{header, until_the_end};

#[derive(Default, Deserialize)]
struct Params {
    #[serde(rename = "_meta")]
    meta: Map<String, Value>,
}

/// Answers a request, and takes note of it.
pub(super) async fn answer(visit: Visit, request: &Request<'_>) -> Response {
    let method = Method::named(&request.method);
    // Other subjects are ids, and addresses that may hold a caller's words.
    let key = match method {
        Method::McpCallTool => Some("gen_ai.tool.name"),
        Method::McpGetPrompt => Some("gen_ai.prompt.name"),
        _ => None,
    };
    let target = key.map_or_else(String::new, |_| format!("{:.200}", visit.subject));
    let identity = Arc::clone(&visit.identity);
    let mut observed = {
        let meta = LazyCell::new(|| request.params::<Params>().unwrap_or_default().meta);
        // A client that is traced only as an HTTP client has no place in `_meta`.
        let field = |name: &str| match meta.contains_key("traceparent") {
            true => Some(meta.get(name)?.as_str()?.to_owned()),
            false => header(&visit.headers, name),
        };
        telemetry::Request::begin(Binding::Mcp, method, &identity.caller.id, &target, field)
    };
    if let Some(span) = observed.span() {
        span.text("mcp.protocol.version", visit.client.revision.name());
        span.set("network.transport", "tcp");
        if let Some(key) = key {
            span.name(format_args!("{} {target}", request.method));
            span.text(key, &target);
        }
        if method == Method::McpCallTool {
            span.set("gen_ai.operation.name", "execute_tool");
        }
    }
    let response = observed
        .within(pin!(dispatch::answer(visit, request)))
        .await;
    let response = response.unwrap_or_else(|fault| fault.respond(request.id));
    let (code, status) = (response.extensions().get::<Code>(), response.status());
    let kind = match code {
        Some(code) => Some(code.0.to_string()),
        None => (!status.is_success()).then(|| status.as_str().to_owned()),
    };
    let fault = kind.as_deref().map(|kind| telemetry::Fault {
        kind,
        is_ours: code.is_some_and(Code::is_ours) || status.is_server_error(),
    });
    let span = observed.end(None, fault);
    until_the_end(response, span)
}
