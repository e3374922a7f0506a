//! Tools that answer with a task.

use serde_json::{Value, json};

use super::questions::{form, link, named};
use super::{Way, serve_over};
use crate::harness::{Server, TaskJson, data, eventually, until};
use crate::tools::HttpMode;

const OVER_HTTP: Way = Way::Http(HttpMode::Modern);

impl Server {
    /// Waits until the task's status has this text.
    pub(crate) async fn shows(&self, agent: &str, task: &Value, text: &str) {
        eventually(text, async || {
            let task = self.agent(agent).get(task).await;
            task.status_text().contains(text).then_some(())
        })
        .await;
    }

    /// A task of ours that follows the server's task `key`, which ends at the file `go`.
    async fn following(&self, agent: &str, key: &str) -> Value {
        let arguments = json!({"key": key, "task": true, "hold": "go"});
        let task = self.agent(agent).start(data(arguments)).await;
        self.shows(agent, &task, "On it").await;
        task
    }
}

#[tokio::test]
async fn a_task_is_followed_across_restarts_of_both_sides_and_made_once() {
    let (mut server, http) = serve_over(OVER_HTTP).await;
    let mut http = http.unwrap();
    let task = server.following("write", "k").await;
    server.restart().await;
    http.kill();
    server.shows("write", &task, "Trying the MCP server").await;
    http.restart();
    server.terminate();
    assert_eq!(server.exit_code().await, Some(0));
    server.project.write("go", "");
    server.restart().await;
    let done = server.agent("write").wait_for(&task, "COMPLETED").await;
    assert_eq!(*done.result_data(), json!({"answers": {}}));
    assert_eq!(server.project.calls("write"), ["k"]);
}

#[tokio::test]
async fn a_tasks_questions_survive_a_restart() {
    for way in [Way::Stdio, OVER_HTTP] {
        let (mut server, _http) = serve_over(way).await;
        let rounds = json!([{"a": form("First?")}, {"b": form("Second?")}]);
        let arguments = json!({"key": "k", "task": true, "ask": rounds});
        let mut task = server.run_to("INPUT_REQUIRED", "write", arguments).await;
        for name in ["Zoë", "Ana"] {
            server.restart().await;
            task = server.give_name("write", &task, name).await;
        }
        let answers = json!({"a": named("Zoë"), "b": named("Ana")});
        assert_eq!(task.result_data()["answers"], answers);
        assert_eq!(server.project.calls("write"), ["k"]);
    }
}

#[tokio::test]
async fn a_task_that_learns_of_a_visit_goes_on_without_the_caller() {
    let (server, _) = serve_over(Way::Stdio).await;
    let arguments = json!({"key": "k", "task": true, "ask": [{"go": link()}]});
    let task = server.run_to("AUTH_REQUIRED", "write", arguments).await;
    server.project.write("visited", "");
    server.agent("write").wait_for(&task, "COMPLETED").await;
}

#[tokio::test]
async fn a_cancel_reaches_a_server_that_was_down_even_after_a_crash() {
    let (mut server, http) = serve_over(OVER_HTTP).await;
    let mut http = http.unwrap();
    let task = server.following("write", "k").await;
    http.kill();
    let canceled = server.agent("write").cancel(&task).await;
    assert!(canceled.status_text().contains("unknown"), "{canceled:#}");
    server.restart().await;
    http.restart();
    until("the cancel", || server.project.path("cancelled-k").exists()).await;
}

#[tokio::test]
async fn a_task_is_canceled_at_its_steps_timeout_and_a_failed_one_gives_its_reason() {
    let (server, _) = serve_over(Way::Stdio).await;
    let failing = json!({"key": "f", "task": true, "fail": true});
    server.fails_with("write", failing, "it broke").await;
    let slow = json!({"key": "k", "task": true, "hold": "go"});
    server
        .waits_for("unknown_outcome", "hurry-write", slow)
        .await;
    until("the cancel", || server.project.path("cancelled-k").exists()).await;
    assert!(!server.project.path("cancelled-f").exists());
}

#[tokio::test]
async fn a_task_that_ended_with_our_crash_is_made_again_only_if_that_is_safe() {
    let (mut server, _) = serve_over(Way::Stdio).await;
    let read = server.following("read", "r").await;
    server.following("write", "w").await;
    server.kill().await;
    for task in ["task-r", "task-w"] {
        std::fs::remove_file(server.project.path(task)).unwrap();
    }
    server.project.write("go", "");
    server.restart().await;
    server.agent("read").wait_for(&read, "COMPLETED").await;
    assert_eq!(server.next_item().await["kind"], "unknown_outcome");
    assert_eq!(server.project.calls("read"), ["r", "r"]);
    assert_eq!(server.project.calls("write"), ["w"]);
}
