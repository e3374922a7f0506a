//! Input and output without events.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::{assert_status, parts, script, serve};
use crate::harness::{Project, TaskJson, data, message, text, until};

#[tokio::test]
async fn text_data_and_files_go_in_and_come_out() {
    let server = serve(json!({"cat": {"command": ["cat"]}})).await;
    let file = json!({"raw": "AP/+Cg==", "mediaType": "application/octet-stream"});
    let numbers = json!({"data": {"big": 9_007_199_254_740_993_u64, "whole": 7}});
    let cases = [
        (json!([{"text": "Grüße"}]), json!({"text": "Grüße"})),
        (
            json!([{"text": "a"}, {"text": "b\n\n"}]),
            json!({"text": "a\nb\n"}),
        ),
        (json!([{"text": "\u{feff}a\r\n"}]), json!({"text": "a"})),
        (
            json!([{"text": "\u{feff} [1,\r\n 2]\r\n"}]),
            json!({"data": [1, 2]}),
        ),
        (json!([{"text": "42"}]), json!({"text": "42"})),
        (
            json!([{"text": "[1] a note"}]),
            json!({"text": "[1] a note"}),
        ),
        (json!([numbers]), numbers),
        (json!([{"text": ""}, file]), file),
    ];
    for (input, output) in cases {
        let task = server.agent("cat").send(message(input)).await;
        assert_eq!(parts(&task), &json!([output]));
    }
}

#[tokio::test]
async fn what_cannot_be_delivered_whole_is_rejected_before_anything_runs() {
    let server = serve(json!({"a": script("note ran", json!({}))})).await;
    for input in [
        json!([{"text": "a"}, {"data": {}}]),
        json!([{"data": 1}, {"data": 2}]),
        json!([{"raw": "AA=="}, {"raw": "AA=="}]),
        json!([{"url": "https://files.example.com/a.pdf"}]),
    ] {
        let task = server.agent("a").send(message(input)).await;
        assert_status(&task, "REJECTED", "`events: true`");
    }
    assert!(server.notes().is_empty());
}

#[tokio::test]
async fn no_shell_reads_the_words_or_the_message() {
    let words = ["printf", "%s|", "$HOME", "a b", "*", "; touch x"];
    let server = serve(json!({"a": {"command": words}})).await;
    let task = server.agent("a").send(text("$(touch x)")).await;
    assert_eq!(task.result_text(), "$HOME|a b|*|; touch x|");
    assert!(!server.project.path("x").exists());
}

#[tokio::test]
async fn standard_error_reaches_the_log_and_not_the_caller() {
    let failing = script("echo partial; echo the-trace >&2; exit 3", json!({}));
    let server = serve(json!({"a": failing})).await;
    let task = server.agent("a").send(text("go")).await;
    assert_status(&task, "FAILED", "a failed: it exited with code 3");
    assert!(!task.to_string().contains("the-trace"));
    assert_eq!(task.result_text(), "");
    until("the log", || server.log().contains("the-trace")).await;
}

#[tokio::test]
async fn large_input_and_output_block_nothing() {
    let flood = "head -c 1000000 /dev/zero | tr '\\0' x";
    let server = serve(json!({
        "cat": {"command": ["cat"]},
        "deaf": {"command": ["echo", "done"]},
        "talks-first": script(&format!("{flood} >&2; {flood}; wc -c"), json!({})),
        "endless": {"command": ["yes"], "effect": "read"},
    }))
    .await;
    let input = "é".repeat(1_000_000);
    let run = async |agent| server.agent(agent).send(text(&input)).await;
    assert!(run("cat").await.result_text() == input);
    assert_eq!(run("deaf").await.result_text(), "done");
    let output = run("talks-first").await.result_text();
    assert_eq!(output[1_000_000..].trim(), "2000000");
    assert_status(
        &run("endless").await,
        "FAILED",
        "4194304 bytes (`limits.reply`)",
    );
}

#[tokio::test]
async fn a_large_input_and_its_result_are_each_stored_once() {
    let mut server = Project::on_sqlite("agents: {a: {command: [tr, a, b]}}")
        .serve()
        .await;
    let input = "a".repeat(1_000_000);
    let file = json!([{"raw": BASE64_STANDARD.encode(&input)}]);
    for message in [text(&input), message(file)] {
        let task = server.agent("a").send(message).await;
        assert_eq!(task.result_text().len(), input.len());
    }
    server.terminate();
    server.exit_code().await;
    let stored = std::fs::metadata(server.project.path(".crosstie/crosstie.db"));
    let stored = stored.unwrap().len();
    assert!((4_000_000..5_000_000).contains(&stored), "{stored}");
}

#[tokio::test]
async fn schemas_guard_both_ends() {
    let schema = |field| json!({"type": "object", "required": [field]});
    let agent =
        json!({"command": ["cat"], "input_schema": schema("a"), "output_schema": schema("b")});
    let server = serve(json!({"a": agent})).await;
    let agent = server.agent("a");
    let task = agent.send(text(r#"{"a": 1, "b": 2}"#)).await;
    assert_eq!(parts(&task), &json!([{"data": {"a": 1, "b": 2}}]));
    assert_eq!(agent.send(data(json!({"b": 1}))).await.state(), "REJECTED");
    let task = agent.send(data(json!({"a": 1}))).await;
    assert_status(&task, "FAILED", "the output does not fit");
    assert!(task["artifacts"][0].is_null());
}
