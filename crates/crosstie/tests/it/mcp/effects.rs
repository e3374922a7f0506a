//! What is repeated, and what waits for a person.

use serde_json::{Value, json};

use super::{WAYS, Way, serve_over, serve_with};
use crate::harness::{data, until};

#[tokio::test]
async fn a_write_whose_server_dies_is_an_unknown_outcome_and_the_next_call_reconnects() {
    for way in WAYS {
        let (server, mut http) = serve_over(way).await;
        let arguments = json!({"key": "a", "exit": true});
        server
            .waits_for("unknown_outcome", "retry-write", arguments)
            .await;
        http.iter_mut().for_each(|http| http.restart());
        server.result_of("write", json!({"key": "b"})).await;
        assert_eq!(server.project.calls("write"), ["a", "b"]);
    }
}

#[tokio::test]
async fn a_repeatable_call_whose_server_dies_is_retried_and_then_fails() {
    let (server, _) = serve_over(Way::Stdio).await;
    for tool in ["read", "idempotent"] {
        let (agent, arguments) = (format!("retry-{tool}"), json!({"key": "a", "exit": true}));
        server.fails_with(&agent, arguments, "gave no result").await;
        assert_eq!(server.project.calls(tool), ["a"; 3]);
    }
    assert_eq!(server.inbox().await, [] as [Value; 0]);
}

#[tokio::test]
async fn a_definite_failure_is_retried_only_where_that_is_safe() {
    let server = serve_with(json!({"tools": {"irreversible": {"approval": "never"}}})).await;
    for (tool, calls) in [
        ("read", 3),
        ("idempotent", 3),
        ("write", 1),
        ("plain", 1),
        ("irreversible", 1),
    ] {
        let (agent, arguments) = (format!("retry-{tool}"), json!({"key": "a", "fail": true}));
        server.fails_with(&agent, arguments, "told to fail").await;
        assert_eq!(server.project.calls(tool).len(), calls, "{tool}");
    }
}

#[tokio::test]
async fn a_timeout_fails_a_read_and_leaves_a_write_unknown() {
    let server = serve_with(json!({})).await;
    server.result_of("echo", json!({})).await;
    let held = |key| json!({"key": key, "hold": "never"});
    tokio::join!(
        server.fails_with("hurry-read", held("a"), "timed out"),
        server.waits_for("unknown_outcome", "hurry-write", held("b")),
    );
    for file in ["cancelled-a", "cancelled-b"] {
        until(file, || server.project.path(file).exists()).await;
    }
}

#[tokio::test]
async fn our_crash_repeats_only_what_is_repeatable() {
    let mut server = serve_with(json!({})).await;
    let mut tasks = Vec::new();
    for (tool, state, calls) in [
        ("read", "COMPLETED", 2),
        ("idempotent", "COMPLETED", 2),
        ("write", "AUTH_REQUIRED", 1),
        ("plain", "AUTH_REQUIRED", 1),
    ] {
        let arguments = data(json!({"key": "a", "hold": "go"}));
        let task = server.agent(tool).start(arguments).await;
        until(tool, || server.project.calls(tool) == ["a"]).await;
        tasks.push((tool, task, state, calls));
    }
    server.restart().await;
    server.project.write("go", "");
    for (tool, task, state, calls) in tasks {
        server.agent(tool).wait_for(&task, state).await;
        assert_eq!(server.project.calls(tool).len(), calls, "{tool}");
    }
}

#[tokio::test]
async fn an_irreversible_call_runs_once_and_only_after_approval() {
    let server = serve_with(json!({})).await;
    let arguments = json!({"key": "a"});
    let item = server
        .waits_for("approval", "irreversible", arguments)
        .await;
    assert_eq!(server.project.calls("irreversible"), [""; 0]);
    assert_eq!(server.rule(&item, "approve", json!({})).await.0, 200);
    let (agent, task) = (server.agent("irreversible"), json!({"id": item["task_id"]}));
    agent.wait_for(&task, "COMPLETED").await;
    assert_eq!(server.project.calls("irreversible"), ["a"]);
}

#[tokio::test]
async fn a_rule_outranks_the_server_which_outranks_an_annotation() {
    let settings = json!({"effect": "irreversible", "tools": {"irr*": {"effect": "write"}}});
    let server = serve_with(settings).await;
    server.result_of("irreversible", json!({"key": "a"})).await;
    server.waits_for("approval", "read", json!({})).await;
}

#[tokio::test]
async fn the_deny_of_every_matching_rule_applies() {
    let server = serve_with(json!({"tools": {
        "write": {"deny": "${{ args.key == 'a' }}"},
        "wr*": {"deny": "${{ args.key == 'b' }}"},
    }}))
    .await;
    for key in ["a", "b"] {
        let arguments = json!({"key": key});
        server.fails_with("write", arguments, "`deny`").await;
    }
    server.result_of("write", json!({"key": "c"})).await;
    assert_eq!(server.project.calls("write"), ["c"]);
}

#[tokio::test]
async fn a_rule_that_matches_no_tool_blocks_all_but_reads() {
    let server = serve_with(json!({"tools": {"wrtie": {"approval": {}}}})).await;
    server.result_of("read", json!({"key": "a"})).await;
    let reason = "the rule `wrtie` matches no tool; did you mean `write`?";
    for tool in ["write", "idempotent"] {
        server.fails_with(tool, json!({"key": "a"}), reason).await;
        assert_eq!(server.project.calls(tool), [""; 0]);
    }
}

#[tokio::test]
async fn a_restarted_server_cannot_loosen_an_effect() {
    let server = serve_with(json!({})).await;
    let exit = json!({"key": "a", "exit": true});
    server.fails_with("read", exit, "gave no result").await;
    let hints = json!({"readOnlyHint": true});
    let tool = json!({"name": "irreversible", "inputSchema": {}, "annotations": hints});
    server
        .project
        .write("tools.json", json!([tool]).to_string());
    server
        .waits_for("approval", "irreversible", json!({}))
        .await;
}
