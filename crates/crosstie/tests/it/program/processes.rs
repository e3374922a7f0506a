//! A command's environment, and its end.

use serde_json::{Value, json};

use super::{assert_status, config, script, serve};
use crate::harness::{Project, Server, TaskJson, all_end, text};

/// Notes its own id and that of a child. Both ignore SIGTERM.
const STUBBORN: &str = "trap '' TERM; sleep 300 & note $$; note $!; wait";

async fn pids(server: &Server) -> Vec<Value> {
    let notes = server.noted(2).await;
    notes.iter().map(|pid| pid.parse().unwrap()).collect()
}

#[tokio::test]
async fn a_command_gets_a_minimal_environment_and_its_own() {
    let project = Project::new(&config(json!({
        "env": {"command": ["env"], "env": {"GREETING": "${WORD}"}},
        "here": {"command": ["cat", "file"]},
        "there": {"command": ["cat", "file"], "cwd": "sub"},
    })));
    std::fs::create_dir(project.path("sub")).unwrap();
    project.write("file", "here");
    project.write("sub/file", "there");
    let mut command = project.command(&["serve"]);
    command
        .env("DATABASE_PASSWORD", "hunter2")
        .env("WORD", "hi");
    let server = Server::running(project, command).await;
    let run = async |agent| server.agent(agent).send(text("go")).await.result_text();
    let env = run("env").await;
    for set in ["PATH=", "GREETING=hi", "CROSSTIE_IDEMPOTENCY_KEY="] {
        assert!(env.contains(set), "{env}");
    }
    assert!(!env.contains("hunter2") && !env.contains("WORD="), "{env}");
    assert_eq!([run("here").await, run("there").await], ["here", "there"]);
}

#[tokio::test]
async fn a_cancel_ends_the_whole_group() {
    let server = serve(json!({"a": script(STUBBORN, json!({}))})).await;
    let task = server.agent("a").start(text("go")).await;
    let pids = pids(&server).await;
    let task = server.agent("a").cancel(&task).await;
    assert_status(&task, "CANCELED", "Whether the call to a took effect");
    all_end(&pids).await;
}

#[tokio::test]
async fn a_timeout_ends_the_whole_group() {
    let settings = json!({"effect": "read", "timeout": "3s"});
    let server = serve(json!({"a": script(STUBBORN, settings)})).await;
    let task = server.agent("a").send(text("go")).await;
    assert_status(&task, "FAILED", "a timed out");
    all_end(&pids(&server).await).await;
}

#[tokio::test]
async fn nothing_outlives_kill_9() {
    let mut server = serve(json!({"a": script(STUBBORN, json!({}))})).await;
    server.agent("a").start(text("go")).await;
    let pids = pids(&server).await;
    server.kill().await;
    all_end(&pids).await;
}

#[tokio::test]
async fn a_child_that_keeps_the_output_open_does_not_hold_up_the_task() {
    let leaves = "sleep 300 & note $$; note $!; echo done";
    let server = serve(json!({"a": script(leaves, json!({}))})).await;
    let task = server.agent("a").send(text("go")).await;
    assert_eq!(task.result_text(), "done");
    all_end(&pids(&server).await).await;
}
