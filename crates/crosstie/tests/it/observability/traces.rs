//! What a trace holds, and that it holds together.

use serde_json::{Value, json};

use super::collector::Collector;
use super::{CONFIG, PRIVATE, command, serve, stop};
use crate::bindings::wire::Wire;
use crate::endpoint::client::{CURRENT, LEGACY, Mcp};
use crate::harness::{Server, TaskJson, text, until};
use crate::provider::{self, INPUT_TOKENS, OUTPUT_TOKENS, Provider, call, say};

pub(super) const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
pub(super) const CALLER: &str = "00f067aa0ba902b7";

/// A blocking send from beneath the span [`CALLER`], with these flags.
pub(super) async fn send_traced(server: &Server, agent: &str, flags: &str) -> Value {
    let wire = Wire::to(server, agent, "JSONRPC").await;
    let wire = wire
        .with("traceparent", format!("00-{TRACE}-{CALLER}-{flags}"))
        .with("tracestate", "vendor=a")
        .with("baggage", "team=red");
    wire.send(text(PRIVATE)).await
}

#[tokio::test]
async fn a_request_that_crosses_two_servers_and_a_tool_is_one_connected_trace() {
    let collector = Collector::start().await;
    let named = |name| collector.variables(&[("OTEL_SERVICE_NAME", name)]);
    let mut far = serve(CONFIG, &named("far")).await;
    let config = format!(
        "peers:\n  desk: {{url: '{}'}}\nagents:\n  front:\n    steps: [{{agent: desk}}]\n",
        far.agent("about").url
    );
    let mut near = serve(&config, &named("near")).await;
    let task = send_traced(&near, "front", "01").await;
    stop(&mut near).await;
    stop(&mut far).await;

    let tree = collector.tree(TRACE, CALLER);
    let expected = "\
near: SendMessage
  near: invoke_agent front
    near: invoke_agent desk
      near: SendStreamingMessage
        far: SendStreamingMessage
          far: invoke_agent about
            far: tools/call about
      near: follow the peer's task
";
    assert_eq!(tree, expected);
    assert!(include_str!("../../../../../docs/observability.md").contains(expected));
    let spans = collector.spans();
    assert_eq!(spans.len(), tree.lines().count(), "{spans:#?}");
    assert!(!format!("{spans:?}").contains(PRIVATE));

    let tool = collector.span("tools/call about").await;
    assert_eq!(tool.kind, "SPAN_KIND_CLIENT");
    tool.assert_has(json!({
        "mcp.method.name": "tools/call",
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "about",
        "network.transport": "pipe",
        "crosstie.callee": "test.about",
    }));
    let meta = &task.result_data()["meta"];
    assert_eq!(meta["traceparent"], tool.traceparent());
    assert_eq!(meta["tracestate"], "vendor=a");
    assert_eq!(meta["baggage"], "team=red");
    collector
        .span("invoke_agent front")
        .await
        .assert_has(json!({
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": "front",
            "gen_ai.conversation.id": task["contextId"],
            "a2a.task.id": task["id"],
            "a2a.task.state": "TASK_STATE_COMPLETED",
        }));
}

#[tokio::test]
async fn every_binding_joins_its_callers_trace_and_reports_errors() {
    let collector = Collector::start().await;
    let mut server = serve(CONFIG, &collector.variables(&[])).await;
    let bindings = [
        ("JSONRPC", "jsonrpc"),
        ("HTTP+JSON", "rest"),
        ("GRPC", "grpc"),
    ];
    let trace = |label: &str| format!("{:0>32}", hex::encode(label));
    for (binding, label) in bindings {
        let wire = Wire::to(&server, "echo", binding).await;
        let wire = wire.with("traceparent", format!("00-{}-{CALLER}-01", trace(label)));
        wire.send(text("a")).await;
        wire.call("GetTask", json!({"id": "missing"}))
            .await
            .unwrap_err();
    }
    stop(&mut server).await;
    for (_, label) in bindings {
        assert_eq!(
            collector.tree(&trace(label), CALLER),
            "crosstie: SendMessage\n  crosstie: invoke_agent echo\ncrosstie: GetTask\n"
        );
        let mut spans = collector.spans().into_iter();
        let get = spans.find(|it| it.trace == trace(label) && it.name == "GetTask");
        let get = get.unwrap();
        assert_eq!((get.kind, get.error.is_some()), ("SPAN_KIND_SERVER", true));
        get.assert_has(json!({
            "a2a.method.name": "GetTask",
            "a2a.protocol.version": "1.0",
            "error.type": "TASK_NOT_FOUND",
            "crosstie.binding": label,
        }));
    }
}

#[tokio::test]
async fn an_mcp_caller_is_joined_through_meta_or_else_through_headers() {
    let traceparent = format!("00-{TRACE}-{CALLER}-01");
    for (version, is_in_meta) in [(CURRENT, true), (LEGACY, true), (CURRENT, false)] {
        let collector = Collector::start().await;
        let mut server = serve(CONFIG, &collector.variables(&[])).await;
        let client = Mcp::connect(&server, version, json!({})).await;
        for name in ["about", "missing"] {
            let mut params = json!({"name": name, "arguments": {"message": PRIVATE}});
            let mut in_header = traceparent.clone();
            if is_in_meta {
                params["_meta"] = json!({"traceparent": traceparent, "baggage": "team=red"});
                in_header = in_header.replace(TRACE, &"1".repeat(32));
            }
            let request = client.request("tools/call", params);
            let response = request.header("traceparent", in_header).send().await;
            let reply = response.unwrap().text().await.unwrap();
            assert_eq!(reply.contains("team=red"), is_in_meta && name == "about");
        }
        let metrics = super::metrics::scrape(&server).await;
        for outcome in ["ok", "client_error"] {
            let labels = format!("binding=mcp,method=tools/call,outcome={outcome}");
            assert_eq!(metrics[&format!("requests_total{{{labels}}}")], 1.0);
        }
        stop(&mut server).await;

        let expected = "\
crosstie: tools/call about
  crosstie: invoke_agent about
    crosstie: tools/call about
crosstie: tools/call missing
";
        assert_eq!(collector.tree(TRACE, CALLER), expected);
        assert!(!format!("{:?}", collector.spans()).contains(PRIVATE));
        let refused = collector.span("tools/call missing").await;
        assert_eq!(refused.kind, "SPAN_KIND_SERVER");
        refused.assert_has(json!({
            "mcp.method.name": "tools/call",
            "mcp.protocol.version": version,
            "gen_ai.tool.name": "missing",
            "error.type": "-32602",
        }));
    }
}

#[tokio::test]
async fn a_trace_goes_on_after_a_question_a_crash_and_an_approval() {
    let collector = Collector::start().await;
    let variables = collector.variables(&[]);
    let mut server = serve(CONFIG, &variables).await;
    let task = send_traced(&server, "patient", "01").await;
    collector.span("SendMessage").await;
    server
        .restart_with(command(&server.project, &variables))
        .await;

    let mut answer = text("Yes");
    answer["taskId"] = task["id"].clone();
    server.agent("patient").start(answer).await;
    until("the call", || server.project.calls("read").len() == 1).await;
    collector.span("wait for an answer").await;
    server.kill().await;
    server.project.write("go", "");
    server
        .restart_with(command(&server.project, &variables))
        .await;
    let item = server.next_item().await;
    server.rule(&item, "approve", json!({})).await;
    let whole = collector.span("invoke_agent patient").await;

    let expected = "\
crosstie: SendMessage
  crosstie: invoke_agent patient
    crosstie: wait for an answer
    crosstie: call test.read
    crosstie: tools/call read
    crosstie: inbox approval test.irreversible
    crosstie: tools/call irreversible
";
    assert_eq!(collector.tree(TRACE, CALLER), expected);
    let cut_off = collector.span("call test.read").await;
    cut_off.assert_has(json!({"error.type": "unknown"}));
    let approval = collector.span("inbox approval test.irreversible").await;
    approval.assert_has(json!({"crosstie.verdict": "approve"}));
    assert_eq!(whole.events, ["crosstie.restart"]);
    for span in collector.spans().iter().filter(|it| it.parent == whole.id) {
        assert!(whole.nanos.start <= span.nanos.start && span.nanos.end <= whole.nanos.end);
    }
}

#[tokio::test]
async fn a_cancel_ends_the_spans_that_are_open() {
    let collector = Collector::start().await;
    let server = serve(CONFIG, &collector.variables(&[])).await;
    let task = send_traced(&server, "patient", "01").await;
    server.agent("patient").cancel(&task).await;
    let wait = collector.span("wait for an answer").await;
    wait.assert_has(json!({"crosstie.outcome": "stopped"}));
    let whole = collector.span("invoke_agent patient").await;
    assert_eq!((wait.error, whole.error), (None, None));
    assert_eq!(wait.nanos.end, whole.nanos.end);
}

#[tokio::test]
async fn a_model_turn_follows_the_genai_conventions() {
    let wires = [
        (provider::Wire::OpenAi, "chat", "openai"),
        (provider::Wire::Anthropic, "chat", "anthropic"),
        (provider::Wire::Gemini, "generate_content", "gcp.gemini"),
        (provider::Wire::Ollama, "chat", "ollama"),
    ];
    for (wire, operation, name) in wires {
        let collector = Collector::start().await;
        let steps = [call("t__echo", json!({"a": PRIVATE})), say(PRIVATE)];
        let provider = Provider::playing(wire, steps).await;
        let config = format!(
            "models:\n  main: {}\nmcp:\n  t: TEST_TOOLS\nagents:\n  a: {{model: main, tools: [t.echo]}}\n",
            provider.entry()
        );
        let mut server = serve(&config, &collector.variables(&[])).await;
        assert_eq!(send_traced(&server, "a", "01").await.result_text(), PRIVATE);
        stop(&mut server).await;

        assert!(
            collector
                .tree(TRACE, CALLER)
                .contains("    crosstie: tools/call echo")
        );
        let mut turns = collector.spans();
        assert!(!format!("{turns:?}").contains(PRIVATE));
        turns.retain(|span| span.name == format!("{operation} scripted-max"));
        assert_eq!(turns.len(), 2);
        let requests = provider.requests();
        for ((turn, request), ending) in turns.iter().zip(requests).zip(["tool_call", "stop"]) {
            turn.assert_has(json!({
                "gen_ai.operation.name": operation,
                "gen_ai.provider.name": name,
                "gen_ai.request.model": "scripted-max",
                "gen_ai.usage.input_tokens": INPUT_TOKENS,
                "gen_ai.usage.output_tokens": OUTPUT_TOKENS,
                "gen_ai.response.finish_reasons": [ending],
                "server.address": "127.0.0.1",
            }));
            assert_eq!(request.headers["traceparent"], turn.traceparent());
            assert!(!request.headers.contains_key("baggage"));
        }
    }
}

#[tokio::test]
async fn a_program_is_told_its_place_in_the_trace() {
    let service = axum::Router::new().fallback(async |headers: axum::http::HeaderMap| {
        let traceparent = headers["traceparent"].to_str().unwrap().to_owned();
        ([("content-type", "text/plain")], traceparent)
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = format!(
        "agents:\n  script: {{command: [printenv, TRACEPARENT]}}\n  service: {{http: 'http://{}'}}\n",
        listener.local_addr().unwrap()
    );
    tokio::spawn(axum::serve(listener, service).into_future());
    let collector = Collector::start().await;
    let server = serve(&config, &collector.variables(&[])).await;
    for agent in ["script", "service"] {
        let told = server.agent(agent).send(text("a")).await.result_text();
        let span = collector.span(&format!("call {agent}")).await;
        assert_eq!(told, span.traceparent());
    }
}
