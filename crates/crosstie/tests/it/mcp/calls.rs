//! One call: its arguments, progress, result and limits.

use futures::future::join_all;
use serde_json::{Value, json};

use super::{WAYS, Way, serve_over, serve_with};
use crate::harness::{TaskJson, data, eventually, until};
use crate::tools::HttpMode;

#[tokio::test]
async fn numbers_keep_their_digits_over_every_transport_and_revision() {
    let text = r#"{"a":{"b":[7,2.5,9007199254740993,-0.1,3.0]},"name":"Zoë\n"}"#;
    for way in WAYS {
        let (server, _http) = serve_over(way).await;
        let echo = server.result_of("echo", serde_json::from_str(text).unwrap());
        assert_eq!(echo.await.to_string(), text);
        let version = match way {
            Way::Stdio | Way::Http(HttpMode::Modern) => "2026-07-28",
            _ => "2025-06-18",
        };
        assert_eq!(
            server.result_of("about", json!({})).await["version"],
            version
        );
    }
}

#[tokio::test]
async fn progress_becomes_status_and_a_cancel_reaches_the_tool() {
    for way in WAYS {
        // Without a session, an older server can neither stream nor match a cancellation.
        if way == Way::Http(HttpMode::Stateless) {
            continue;
        }
        let (server, _http) = serve_over(way).await;
        let agent = server.agent("read");
        let arguments = json!({"key": "a", "hold": "never", "progress": "Halfway there"});
        let task = agent.start(data(arguments)).await;
        eventually("the progress", async || {
            (agent.get(&task).await.status_text() == "Halfway there").then_some(())
        })
        .await;
        assert_eq!(agent.cancel(&task).await.state(), "CANCELED");
        until("the cancel", || server.project.path("cancelled-a").exists()).await;
    }
}

#[tokio::test]
async fn a_hundred_calls_run_at_once_on_one_connection() {
    for way in [Way::Stdio, Way::Http(HttpMode::Stateless)] {
        let (server, _http) = serve_over(way).await;
        let calls = (0..100).map(async |n| {
            let arguments = json!({"key": n.to_string(), "hold": "go"});
            let result = server.result_of("write", arguments).await;
            assert_eq!(result["key"], n.to_string());
        });
        tokio::join!(join_all(calls), async {
            until("all calls", || server.project.calls("write").len() == 100).await;
            server.project.write("go", "");
        });
        let starts = server.log().matches("the test tools are starting").count();
        assert_eq!(starts, usize::from(way == Way::Stdio));
    }
}

#[tokio::test]
async fn noise_on_standard_output_is_logged_and_ignored() {
    let server = serve_with(json!({})).await;
    for n in 0..2 {
        assert_eq!(server.result_of("noisy", json!({"n": n})).await["n"], n);
    }
    for noise in ["running 1 test", "Listening, more or less", "a log line"] {
        until(noise, || server.log().contains(noise)).await;
    }
}

#[tokio::test]
async fn bad_arguments_are_named_and_nobody_is_asked_to_approve_them() {
    let server = serve_with(json!({})).await;
    let schema = json!({"type": "object", "properties": {"amount": {"type": "number"}}});
    let hints = json!({"destructiveHint": true});
    let tool = json!({"name": "extra", "inputSchema": schema, "annotations": hints});
    server
        .project
        .write("tools.json", json!([tool]).to_string());
    let arguments = json!({"key": "a", "amount": "ten"});
    let reason = "t.extra was not called: argument `amount`";
    server.fails_with("extra", arguments, reason).await;
    assert_eq!(server.inbox().await, [] as [Value; 0]);
    assert_eq!(server.project.calls("extra"), [""; 0]);
}

#[tokio::test]
async fn an_unknown_tool_gets_the_nearest_name_and_a_new_one_is_found() {
    let server = serve_with(json!({})).await;
    let reason = "unknown tool `wirte`; did you mean `write`?";
    server.fails_with("wirte", json!({}), reason).await;
    let tool = json!({"name": "wirte", "inputSchema": {"type": "object"}});
    server
        .project
        .write("tools.json", json!([tool]).to_string());
    eventually("the new tool", async || {
        let task = server.agent("wirte").send(data(json!({"key": "a"}))).await;
        (task.state() == "COMPLETED").then_some(())
    })
    .await;
}

#[tokio::test]
async fn an_endless_list_of_tools_is_refused() {
    let server = serve_with(json!({})).await;
    server.project.write("endless-list", "");
    server.fails_with("echo", json!({}), "1000 pages").await;
}

#[tokio::test]
async fn files_come_back_unchanged_and_a_marked_wrapper_comes_off() {
    let server = serve_with(json!({})).await;
    let marked = json!({"type": "object", "x-fastmcp-wrap-result": true});
    let tool = json!({"name": "reply", "inputSchema": {}, "outputSchema": marked});
    server
        .project
        .write("tools.json", json!([tool]).to_string());
    let image = json!({"type": "image", "data": "AP8KDQ==", "mimeType": "image/png"});
    let reply = json!({"content": [image], "structuredContent": {"result": 7}});
    let task = server.run_to("COMPLETED", "reply", reply).await;
    assert_eq!(
        task["artifacts"][0]["parts"],
        json!([{"raw": "AP8KDQ==", "mediaType": "image/png"}, {"data": 7}])
    );
}

#[tokio::test]
async fn an_error_reply_is_the_reason() {
    for way in WAYS {
        let (server, _http) = serve_over(way).await;
        let arguments = json!({"error": "the ledger is closed"});
        let reason = "the ledger is closed";
        server.fails_with("reply", arguments, reason).await;
    }
}

#[tokio::test]
async fn a_reply_over_the_limit_fails_that_call_alone() {
    for way in [
        Way::Stdio,
        Way::Http(HttpMode::Stateless),
        Way::Http(HttpMode::Sessions),
    ] {
        let (server, _http) = serve_over(way).await;
        let agent = server.agent("write");
        let bystander = agent.start(data(json!({"key": "a", "hold": "go"}))).await;
        until("the call", || server.project.calls("write") == ["a"]).await;
        let too_big = json!({"bytes": 17 << 20});
        server.fails_with("big", too_big, "`limits.reply`").await;
        server.project.write("go", "");
        agent.wait_for(&bystander, "COMPLETED").await;
        let large = server.run_to("COMPLETED", "big", json!({"bytes": 1 << 20}));
        assert_eq!(large.await.result_text().len(), 1 << 20);
    }
}

#[tokio::test]
async fn each_call_has_its_own_idempotency_key() {
    let server = serve_with(json!({})).await;
    let key = async || {
        let about = server.result_of("about", json!({})).await;
        let key = &about["meta"]["crosstie/idempotencyKey"];
        key.as_str().unwrap().to_owned()
    };
    assert_ne!(key().await, key().await);
}
