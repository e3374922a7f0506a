//! The `OTEL_*` variables, and the fields that callers send.

use serde_json::{Value, json};

use super::collector::Collector;
use super::traces::{CALLER, TRACE, send_traced};
use super::{CONFIG, PRIVATE, serve, stop};
use crate::bindings::wire::Wire;
use crate::harness::{TaskJson, text, until};

const CAPTURE: &str = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";

#[tokio::test]
async fn content_and_reasons_are_in_spans_only_on_request() {
    for is_captured in [false, true] {
        let collector = Collector::start().await;
        let capture = is_captured.to_string();
        let mut server = serve(CONFIG, &collector.variables(&[(CAPTURE, &capture)])).await;
        let failed = server.agent("failing").send(text(PRIVATE)).await;
        assert!(failed.status_text().contains(PRIVATE));
        let long = format!("{} {}", server.token(), "é\"".repeat(100_000));
        server.agent("echo").send(text(&long)).await;
        stop(&mut server).await;

        let spans = format!("{:?}", collector.spans());
        assert_eq!(spans.contains(PRIVATE), is_captured);
        assert!(!spans.contains(&server.token()) && spans.len() < 200_000);
        let tool = collector.span("tools/call reply").await;
        tool.assert_has(json!({"error.type": "tool_error"}));
        let task = collector.span("invoke_agent failing").await;
        for reason in [&tool.error, &task.error] {
            assert_eq!(reason.as_ref().unwrap().contains(PRIVATE), is_captured);
        }
        if is_captured {
            let json = |it: &Value| serde_json::from_str::<Value>(it.as_str().unwrap()).unwrap();
            let arguments = json(&tool.attributes["gen_ai.tool.call.arguments"]);
            assert_eq!(arguments["content"][0]["text"], PRIVATE);
            let echo = collector.span("invoke_agent echo").await;
            for key in ["gen_ai.input.messages", "gen_ai.output.messages"] {
                let part = json(&echo.attributes[key])[0]["parts"][0].take();
                assert!(
                    part["content"]
                        .as_str()
                        .unwrap()
                        .starts_with("[secret] é\"")
                );
            }
        }
    }
}

#[tokio::test]
async fn both_protocols_export_with_the_headers_and_the_resource_that_are_set() {
    for protocol in ["http/protobuf", "grpc"] {
        let collector = Collector::start().await;
        let variables = collector.variables(&[
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=red"),
            ("OTEL_RESOURCE_ATTRIBUTES", "service.name=desk,region=north"),
            // So only the flush at the end can export them.
            ("OTEL_BSP_SCHEDULE_DELAY", "3600000"),
        ]);
        let mut server = serve(CONFIG, &variables).await;
        server.agent("echo").send(text("a")).await;
        stop(&mut server).await;
        let span = collector.spans().remove(0);
        span.assert_has(json!({"x-team": "red", "region": "north"}));
        let tree = collector.tree(&span.trace, "");
        assert_eq!(tree, "desk: SendMessage\n  desk: invoke_agent echo\n");
    }
}

#[tokio::test]
async fn a_trace_that_is_not_kept_is_still_passed_on() {
    for (sampler, flags) in [("parentbased_always_on", "00"), ("always_off", "01")] {
        let collector = Collector::start().await;
        let variables = collector.variables(&[("OTEL_TRACES_SAMPLER", sampler)]);
        let mut server = serve(CONFIG, &variables).await;
        let task = send_traced(&server, "about", flags).await;
        stop(&mut server).await;
        let told = task.result_data()["meta"]["traceparent"].as_str().unwrap();
        assert!(told.contains(TRACE) && told.ends_with("-00"), "{told}");
        assert!(collector.spans().is_empty());
    }
}

#[tokio::test]
async fn without_an_exporter_nothing_is_traced_or_passed_on() {
    let cases = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "", false),
        ("OTEL_SDK_DISABLED", "TRUE", false),
        ("OTEL_TRACES_EXPORTER", "none", false),
        ("OTEL_TRACES_EXPORTER", "zipkin", true),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", true),
    ];
    for (name, value, is_mistake) in cases {
        let collector = Collector::start().await;
        let mut server = serve(CONFIG, &collector.variables(&[(name, value)])).await;
        let task = send_traced(&server, "about", "01").await;
        stop(&mut server).await;
        assert!(!task.to_string().contains(TRACE) && collector.spans().is_empty());
        assert_eq!(server.log().contains(name), is_mistake, "{name}");
    }
}

#[tokio::test]
async fn a_callers_fields_are_left_behind_if_they_are_wrong_or_not_wanted() {
    let collector = Collector::start().await;
    let server = serve(CONFIG, &collector.variables(&[])).await;
    let wire = Wire::to(&server, "about", "JSONRPC").await;
    let cases = [
        ("junk".to_owned(), format!("a={}", "b".repeat(9000))),
        (format!("00-{:032}-{CALLER}-01", 0), "a=\tb".into()),
        (
            format!("ff-{TRACE}-{CALLER}-01"),
            format!("a={}", server.token()),
        ),
    ];
    for (traceparent, baggage) in cases {
        let wire = wire
            .with("traceparent", traceparent)
            .with("baggage", baggage);
        let task = wire.send(text("a")).await;
        let meta = &task.result_data()["meta"];
        let told = meta["traceparent"].as_str().unwrap();
        assert!(told.len() == 55 && !told.contains(TRACE) && meta["baggage"].is_null());
    }

    let variables = collector.variables(&[("OTEL_PROPAGATORS", "tracecontext")]);
    let task = send_traced(&serve(CONFIG, &variables).await, "about", "01").await;
    let meta = &task.result_data()["meta"];
    assert!(meta["tracestate"] == "vendor=a" && meta["baggage"].is_null());
}

#[tokio::test]
async fn a_collector_that_refuses_is_logged_and_holds_no_task_up() {
    let refusing = serve(CONFIG, &[]).await;
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", refusing.url.as_str()),
        ("OTEL_BSP_SCHEDULE_DELAY", "20"),
        ("NO_PROXY", "127.0.0.1"),
    ];
    let server = serve(CONFIG, &variables).await;
    assert_eq!(
        server.agent("echo").send(text("a")).await.result_text(),
        "a"
    );
    until("the error", || server.log().contains("ExportError")).await;
}
