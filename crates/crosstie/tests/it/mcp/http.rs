//! What only goes wrong over HTTP.

use futures::future::join_all;
use serde_json::{Value, json};

use super::{WAYS, Way, serve_entry, serve_over};
use crate::harness::{Project, until};
use crate::tools::{Http, HttpMode};

#[tokio::test]
async fn a_restarted_server_is_initialized_again_and_each_write_runs_once() {
    for way in WAYS.into_iter().filter(|way| matches!(way, Way::Http(_))) {
        let (server, http) = serve_over(way).await;
        let mut http = http.unwrap();
        server.result_of("echo", json!({})).await;
        http.restart();
        let keys = ["a", "b", "c", "d"];
        join_all(keys.map(|key| server.result_of("write", json!({"key": key})))).await;
        let mut calls = server.project.calls("write");
        calls.sort();
        assert_eq!(calls, keys);
    }
}

#[tokio::test]
async fn a_write_to_a_server_that_is_down_is_a_plain_failure_without_its_address() {
    let project = Project::empty();
    let mut http = Http::start(&project, HttpMode::Sessions);
    let mut entry = http.entry();
    entry["url"] = format!("{}?key=hunter2", http.url()).into();
    let server = serve_entry(project, &entry).await;
    // Once before there has been a connection, and once after.
    for _ in 0..2 {
        http.kill();
        let reason = "the MCP server `t` is not available";
        let task = server.fails_with("write", json!({"key": "a"}), reason);
        let task = task.await.to_string();
        assert!(!task.contains("127.0.0.1") && !task.contains("hunter2"));
        http.restart();
        server.result_of("echo", json!({})).await;
    }
    assert_eq!(server.inbox().await, [] as [Value; 0]);
    until("the address", || server.log().contains(&http.url())).await;
    assert!(!server.log().contains("hunter2"));
}

#[tokio::test]
async fn an_error_status_never_sends_a_write_twice() {
    for mode in [HttpMode::Modern, HttpMode::Sessions] {
        let (server, _http) = serve_over(Way::Http(mode)).await;
        let statuses = ["400", "404", "429", "500", "502", "504"];
        for status in statuses {
            server.project.write("status", status);
            let arguments = json!({"key": status});
            match status {
                "502" | "504" => {
                    server
                        .waits_for("unknown_outcome", "retry-write", arguments)
                        .await
                }
                _ => server.fails_with("retry-write", arguments, status).await,
            };
        }
        assert_eq!(server.project.calls("write"), statuses);
    }
}

#[tokio::test]
async fn wrong_credentials_are_named_but_not_shown() {
    let project = Project::empty();
    let http = Http::start(&project, HttpMode::Modern);
    let entry = json!({"url": http.url(), "headers": {"Authorization": "Bearer hunter2"}});
    let server = serve_entry(project, &entry).await;
    let task = server.fails_with("echo", json!({}), "HTTP 401").await;
    assert!(!format!("{task}{}", server.log()).contains("hunter2"));
}

#[tokio::test]
async fn a_redirect_within_the_server_is_followed() {
    let project = Project::empty();
    let http = Http::start(&project, HttpMode::Sessions);
    let mut entry = http.entry();
    entry["url"] = http.url().replace("/mcp", "/moved").into();
    let server = serve_entry(project, &entry).await;
    server.result_of("write", json!({"key": "a"})).await;
    assert_eq!(server.project.calls("write"), ["a"]);
}

#[tokio::test]
async fn a_number_beyond_64_bits_comes_back_whole_in_json_and_in_a_stream() {
    let number = "123456789012345678901234567890";
    for mode in [HttpMode::Stateless, HttpMode::Modern] {
        let (server, _http) = serve_over(Way::Http(mode)).await;
        server.project.write("number", number);
        let arguments = r#"{"content": [], "structuredContent": {"n": "NUMBER"}}"#;
        let send = ["send", "reply", "--data", arguments];
        server.project.run(&send).await.exits(0).prints(&[number]);
    }
}

#[tokio::test]
async fn the_older_transport_sends_nothing_to_another_origin() {
    let project = Project::empty();
    let [http, other] = [(); 2].map(|()| Http::start(&project, HttpMode::Sse));
    let mut entry = http.entry();
    entry["type"] = "sse".into();
    project.write("origin", other.url().replace("/mcp", ""));
    let server = serve_entry(project, &entry).await;
    server.fails_with("echo", json!({}), "another origin").await;
    server.project.write("origin", "");
    server.result_of("echo", json!({})).await;
}
