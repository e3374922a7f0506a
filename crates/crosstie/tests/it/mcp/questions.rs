//! Tools that ask the user.

use futures::future::join_all;
use serde_json::{Value, json};

use super::{Way, serve_over, serve_with};
use crate::harness::{Project, Server, TaskJson, data, text, until};
use crate::tools::{self, HttpMode};

const MODERN: [Way; 2] = [Way::Stdio, Way::Http(HttpMode::Modern)];
const LEGACY: [Way; 3] = [
    Way::LegacyStdio,
    Way::Http(HttpMode::Sessions),
    Way::Http(HttpMode::Sse),
];

pub(super) fn form(message: &str) -> Value {
    let fields = json!({"name": {"type": "string"}, "age": {"type": "integer", "default": 30}});
    let schema = json!({"type": "object", "properties": fields, "required": ["name"]});
    json!({"mode": "form", "message": message, "requestedSchema": schema})
}

pub(super) fn link() -> Value {
    let url = "https://pay.example/connect?a=1";
    json!({"mode": "url", "message": "Connect", "url": url, "elicitationId": "one"})
}

pub(super) fn named(name: &str) -> Value {
    json!({"action": "accept", "content": {"name": name, "age": 30}})
}

fn asking(key: &str) -> Value {
    json!({"key": key, "ask": [{"who": form(key)}]})
}

impl Server {
    /// Answers a [`form`].
    pub(super) async fn give_name(&self, agent: &str, task: &Value, name: &str) -> Value {
        let answer = data(json!({"name": name}));
        self.agent(agent).answer(task, answer).await
    }
}

#[tokio::test]
async fn each_question_pauses_the_task_and_its_answer_reaches_the_tool() {
    for way in MODERN.into_iter().chain(LEGACY) {
        let (server, _http) = serve_over(way).await;
        let rounds = json!([{"a": form("First?"), "b": form("Second?")}, {"c": form("Third?")}]);
        let arguments = json!({"key": "k", "ask": rounds});
        let task = server.run_to("INPUT_REQUIRED", "write", arguments).await;
        assert_eq!(task.status_text(), "MCP server `t` asks: First?");
        let schema = &task["status"]["message"]["parts"][1]["data"];
        assert_eq!(*schema, form("")["requestedSchema"]);

        let agent = server.agent("write");
        let again = agent.answer(&task, data(json!({"name": 7}))).await;
        assert!(again.status_text().contains("field `name`"), "{again:#}");
        let second = server.give_name("write", &task, "Zoë").await;
        assert!(second.status_text().ends_with("Second?"), "{second:#}");
        let third = agent
            .answer(&task, data(json!({"action": "decline"})))
            .await;
        assert!(third.status_text().ends_with("Third?"), "{third:#}");
        let done = server.give_name("write", &task, "Ana").await;
        let answers = json!({"a": named("Zoë"), "b": {"action": "decline"}, "c": named("Ana")});
        assert_eq!(done.result_data()["answers"], answers);
        assert_eq!(server.project.calls("write"), ["k"]);
    }
}

#[tokio::test]
async fn a_link_is_auth_required_until_the_caller_answers_even_through_a_parent() {
    for way in MODERN.into_iter().chain(LEGACY) {
        let (server, _http) = serve_over(way).await;
        for (answer, action) in [("Done", "accept"), ("no", "decline")] {
            let arguments = json!({"key": "k", "ask": [{"go": link()}]});
            let task = server.run_to("AUTH_REQUIRED", "parent", arguments).await;
            assert!(
                task.status_text()
                    .ends_with(link()["url"].as_str().unwrap())
            );
            let done = server.agent("parent").answer(&task, text(answer)).await;
            assert_eq!(done.result_data()["answers"]["go"]["action"], action);
        }
    }
}

#[tokio::test]
async fn a_call_that_needs_a_visit_first_goes_on_when_the_server_tells_of_it() {
    let (server, _) = serve_over(Way::LegacyStdio).await;
    let arguments = json!({"key": "k", "link": link()});
    let task = server.run_to("AUTH_REQUIRED", "write", arguments).await;
    let agent = server.agent("write");
    assert_eq!(
        agent.answer(&task, text("Done")).await.state(),
        "AUTH_REQUIRED"
    );
    server.project.write("visited", "");
    agent.wait_for(&task, "COMPLETED").await;
    assert_eq!(server.project.calls("write"), ["k"]);
}

#[tokio::test]
async fn with_a_2026_server_the_questions_survive_restarts_and_one_approval_covers_them() {
    for way in MODERN {
        let (mut server, _http) = serve_over(way).await;
        let rounds = json!([{"a": form("First?"), "b": form("Second?")}]);
        let arguments = json!({"key": "k", "ask": rounds});
        let item = server
            .waits_for("approval", "irreversible", arguments)
            .await;
        server.rule(&item, "approve", json!({})).await;
        let mut task = json!({"id": item["task_id"]});
        (server
            .agent("irreversible")
            .wait_for(&task, "INPUT_REQUIRED"))
        .await;
        for name in ["Zoë", "Ana"] {
            server.restart().await;
            task = server.give_name("irreversible", &task, name).await;
        }
        let answers = json!({"a": named("Zoë"), "b": named("Ana")});
        assert_eq!(task.result_data()["answers"], answers);
        assert_eq!(server.project.calls("round"), ["k"]);
        assert_eq!(server.project.calls("irreversible"), ["k"]);
        let audit = server.project.run(&["audit", "export"]).await.stdout;
        assert_eq!(audit.matches(r#""outcome""#).count(), 1, "{audit}");
    }
}

#[tokio::test]
async fn a_server_that_has_lost_its_state_gets_the_answers_without_the_caller() {
    let (mut server, _) = serve_over(Way::Stdio).await;
    let rounds = json!([{"a": form("First?")}, {"b": form("Second?")}]);
    let arguments = json!({"key": "k", "sealed": true, "ask": rounds});
    let task = server.run_to("INPUT_REQUIRED", "write", arguments).await;
    server.give_name("write", &task, "Zoë").await;
    server.restart().await;
    let done = server.give_name("write", &task, "Ana").await;
    let answers = json!({"a": named("Zoë"), "b": named("Ana")});
    assert_eq!(done.result_data()["answers"], answers);
    assert_eq!(server.project.calls("write"), ["k"]);
}

#[tokio::test]
async fn a_write_begins_again_only_for_an_error_that_names_the_request_state() {
    let (server, _) = serve_over(Way::Stdio).await;
    for (why, runs) in [
        ("statement already booked", 1),
        ("invalid state: TX", 1),
        ("bad request statement", 1),
        ("Invalid or expired requestState", 2),
        ("Request state has expired", 2),
        ("bad `request_state`", 2),
    ] {
        let mut arguments = asking(why);
        arguments["reject"] = why.into();
        let task = server.run_to("INPUT_REQUIRED", "write", arguments).await;
        let failed = server.give_name("write", &task, "Zoë").await;
        assert_eq!(failed.state(), "FAILED", "{failed:#}");
        let calls = server.project.calls("rejected");
        assert_eq!(calls.iter().filter(|it| **it == why).count(), runs, "{why}");
    }
}

#[tokio::test]
async fn an_answer_waits_for_a_server_that_is_down() {
    let (server, http) = serve_over(Way::Http(HttpMode::Modern)).await;
    let (mut http, agent) = (http.unwrap(), server.agent("write"));
    let task = server.run_to("INPUT_REQUIRED", "write", asking("k")).await;
    http.kill();
    let mut answer = data(json!({"name": "Zoë"}));
    answer["taskId"] = task.id().into();
    agent.start(answer).await;
    server.shows("write", &task, "Trying the MCP server").await;
    http.restart();
    let done = agent.wait_for(&task, "COMPLETED").await;
    assert_eq!(done.result_data()["answers"]["who"], named("Zoë"));
}

#[tokio::test]
async fn a_crash_after_the_answer_repeats_a_read_and_never_a_write() {
    for (tool, state, runs) in [("read", "COMPLETED", 2), ("write", "AUTH_REQUIRED", 1)] {
        let (mut server, _) = serve_over(Way::Stdio).await;
        let mut arguments = asking("k");
        arguments["hold"] = "go".into();
        let task = server.run_to("INPUT_REQUIRED", tool, arguments).await;
        let mut answer = data(json!({"name": "Zoë"}));
        answer["taskId"] = task.id().into();
        server.agent(tool).start(answer).await;
        until("the call", || !server.project.calls(tool).is_empty()).await;
        server.kill().await;
        server.project.write("go", "");
        server.restart().await;
        server.agent(tool).wait_for(&task, state).await;
        assert_eq!(server.project.calls(tool).len(), runs);
    }
}

#[tokio::test]
async fn with_an_older_server_a_restart_asks_again_or_leaves_an_unknown_outcome() {
    let (mut server, _) = serve_over(Way::LegacyStdio).await;
    let read = server.run_to("INPUT_REQUIRED", "read", asking("r")).await;
    server.run_to("INPUT_REQUIRED", "write", asking("w")).await;
    // An open question does not hold up the shutdown.
    server.terminate();
    assert_eq!(server.exit_code().await, Some(0));
    server.restart().await;
    assert_eq!(server.next_item().await["kind"], "unknown_outcome");
    until("the question", || server.project.calls("round").len() == 3).await;
    server.agent("read").wait_for(&read, "INPUT_REQUIRED").await;
    let done = server.give_name("read", &read, "Zoë").await;
    assert_eq!(done.state(), "COMPLETED");
}

#[tokio::test]
async fn a_question_is_withdrawn_when_its_server_gives_up() {
    let (server, _) = serve_over(Way::LegacyStdio).await;
    let task = server.run_to("INPUT_REQUIRED", "write", asking("k")).await;
    server.project.write("give-up", "");
    let failed = server.agent("write").wait_for(&task, "FAILED").await;
    assert!(failed.status_text().contains("too slow"), "{failed:#}");
}

#[tokio::test]
async fn the_wait_for_an_answer_is_not_counted_against_the_timeout() {
    let (server, _) = serve_over(Way::LegacyStdio).await;
    let task = server
        .run_to("INPUT_REQUIRED", "hurry-write", asking("k"))
        .await;
    let slow = json!({"key": "slow", "hold": "never"});
    server.fails_with("hurry-read", slow, "timed out").await;
    let done = server.give_name("hurry-write", &task, "Zoë").await;
    assert_eq!(done.state(), "COMPLETED", "{done:#}");
}

#[tokio::test]
async fn questions_of_calls_at_once_reach_their_own_tasks() {
    for way in LEGACY {
        let (server, _http) = serve_over(way).await;
        let ask = async |key| server.run_to("INPUT_REQUIRED", "write", asking(key)).await;
        let keys = ["a", "b", "c", "d", "e"];
        let mut tasks = vec![ask(keys[0]).await];
        tasks.extend(join_all(keys[1..].iter().map(|key| ask(key))).await);
        for (task, key) in tasks.iter().zip(keys).rev() {
            assert_eq!(task.status_text(), format!("MCP server `t` asks: {key}"));
            let done = server.give_name("write", task, key).await;
            let expected = json!({"key": key, "answers": {"who": named(key)}});
            assert_eq!(*done.result_data(), expected);
        }
    }
}

#[tokio::test]
async fn a_cancel_between_two_requests_leaves_nothing_in_doubt() {
    let server = serve_with(json!({})).await;
    let task = server.run_to("INPUT_REQUIRED", "write", asking("k")).await;
    let canceled = server.agent("write").cancel(&task).await;
    assert_eq!(canceled.status_text(), "Canceled on request.");
}

#[tokio::test]
async fn a_branch_that_fails_withdraws_the_question_of_another() {
    for entry in [tools::server_entry, tools::legacy_entry] {
        let project = Project::empty();
        let branches = json!([
            {"tool": "t.write", "with": asking("k")},
            {"tool": "u.read", "with": {"key": "r", "hold": "go", "fail": true}},
        ]);
        let steps = json!([{"parallel": branches}]);
        let entry = entry(project.path(""));
        project.configure(&format!(
            "mcp:\n  t: {entry}\n  u: {entry}\nagents:\n  a: {{steps: {steps}}}\n"
        ));
        let server = project.serve().await;
        let task = server.run_to("INPUT_REQUIRED", "a", json!({})).await;
        server.project.write("go", "");
        let failed = server.agent("a").wait_for(&task, "FAILED").await;
        assert!(failed.status_text().ends_with("told to fail"), "{failed:#}");
    }
}

#[tokio::test]
async fn a_further_question_of_a_canceled_call_reaches_no_other_task() {
    let (server, _) = serve_over(Way::LegacyStdio).await;
    let rounds = json!([{"a": form("Private")}, {"b": form("Private too")}]);
    let arguments = json!({"key": "a", "ask": rounds});
    let first = server.run_to("INPUT_REQUIRED", "write", arguments).await;
    server.agent("write").cancel(&first).await;
    let second = server.run_to("INPUT_REQUIRED", "write", asking("b")).await;
    assert_eq!(second.status_text(), "MCP server `t` asks: b");
}
