//! Questions of an older server, which holds its request open and does not say whose they are.

use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::endpoint::client::{CURRENT, Dialogue, Mcp};
use crate::harness::{Project, Server, until};
use crate::tools;

/// The server, and the clients of two callers.
async fn serve(export: Value) -> (Server, [Mcp; 2]) {
    let project = Project::empty();
    let mut entry = tools::legacy_entry(project.path(""));
    entry["export"] = export;
    let keys = ["ana", "bob"].map(|name| format!("{name}-0123456789abcdef0123"));
    let auth = json!({"keys": {"ana": {"key": keys[0]}, "bob": {"key": keys[1]}}});
    project.configure(&format!("auth: {auth}\nmcp:\n  t: {entry}\n"));
    let server = project.serve().await;
    let client = Mcp::new(&server, CURRENT, json!({"elicitation": {"form": {}}}));
    (server, keys.map(|key| client.with_token(&key)))
}

fn form(message: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    json!({"mode": "form", "message": message, "requestedSchema": schema})
}

fn named(name: &str) -> Value {
    json!({"action": "accept", "content": {"name": name}})
}

fn asking(key: &str) -> Value {
    json!({"key": key, "ask": [{"it": form(key)}]})
}

fn start(client: &Mcp, tool: &'static str, arguments: Value) -> JoinHandle<Value> {
    let client = client.clone();
    tokio::spawn(async move { client.tool(tool, arguments).await })
}

async fn recorded(server: &Server, what: &str, count: usize) {
    until(what, || server.project.calls(what).len() >= count).await;
}

/// Starts a call that asks nothing, and lasts until the file `go` is there.
async fn bystander(server: &Server, client: &Mcp) -> JoinHandle<Value> {
    let call = start(client, "t.idempotent", json!({"key": "by", "hold": "go"}));
    recorded(server, "idempotent", 1).await;
    call
}

async fn release(server: &Server, bystander: JoinHandle<Value>) {
    server.project.write("go", "");
    let result = bystander.await.unwrap();
    assert_eq!(
        result["structuredContent"],
        json!({"key": "by"}),
        "{result}"
    );
}

#[tokio::test]
async fn a_late_question_of_a_call_that_was_given_up_reaches_no_other_caller() {
    let (server, [ana, bob]) = serve(json!(true)).await;
    let mut arguments = asking("private");
    arguments["late"] = "now".into();
    let call = start(&ana, "t.read", arguments);
    recorded(&server, "late", 1).await;
    call.abort();
    recorded(&server, "ignored", 1).await;
    let bystander = bystander(&server, &bob).await;
    server.project.write("now", "");
    recorded(&server, "refused", 1).await;
    release(&server, bystander).await;
}

#[tokio::test]
async fn two_questions_at_once_reach_their_own_caller_or_nobody() {
    let (server, [ana, bob]) = serve(json!(true)).await;
    let round = json!({"a": form("Private"), "b": form("Private")});
    let arguments = json!({"key": "ana", "together": true, "ask": [round]});
    let mut call = Dialogue::new(&ana, "t.read", arguments.clone());
    for _ in 0..2 {
        assert_eq!(call.elicitation().await["message"], "Private");
        call.reply(named("Ana")).await;
    }
    let answers = json!({"a": named("Ana"), "b": named("Ana")});
    assert_eq!(call.result().await["structuredContent"]["answers"], answers);

    let bystander = bystander(&server, &bob).await;
    let error = ana.call(
        "tools/call",
        json!({"name": "t.read", "arguments": arguments}),
    );
    let error = error.await.unwrap_err().to_string();
    assert!(error.contains("cannot tell which call"), "{error}");
    release(&server, bystander).await;
}

#[tokio::test]
async fn a_further_question_of_a_call_that_is_asking_reaches_no_other_caller() {
    let (server, [ana, bob]) = serve(json!(true)).await;
    let mut second = form("Second");
    second["after"] = "now".into();
    let round = json!({"a": form("First"), "b": second});
    let arguments = json!({"key": "ana", "together": true, "ask": [round]});
    let mut call = Dialogue::new(&ana, "t.read", arguments);
    assert_eq!(call.elicitation().await["message"], "First");
    let bystander = bystander(&server, &bob).await;
    server.project.write("now", "");
    recorded(&server, "round", 2).await;
    release(&server, bystander).await;
    call.reply(named("Ana")).await;
    assert_eq!(call.elicitation().await["message"], "Second");
}

#[tokio::test]
async fn callers_of_a_tool_that_asks_take_turns() {
    let (server, [ana, bob]) = serve(json!(true)).await;
    let mut first = Dialogue::new(&ana, "t.read", asking("ana"));
    assert_eq!(first.elicitation().await["message"], "ana");
    let mut second = bob.begin("t.read", asking("bob")).await;
    while !(second.expect("notifications/progress").await.to_string()).contains("another caller") {}
    assert_eq!(server.project.calls("round"), ["ana"]);
    first.reply(named("Ana")).await;
    let result = first.result().await;
    assert_eq!(result["structuredContent"]["answers"]["it"], named("Ana"));
    let asked = second.end().await.unwrap();
    let mut requests = asked["inputRequests"].as_object().unwrap().values();
    assert_eq!(requests.next().unwrap()["params"]["message"], "bob");
}

#[tokio::test]
async fn a_question_that_nobody_comes_back_to_expires_and_the_call_ends() {
    let (server, [ana, _]) = serve(json!({"question_timeout": "2s"})).await;
    let rounds = json!([{"a": form("First")}, {"b": form("Second")}]);
    let mut call = Dialogue::new(&ana, "t.write", json!({"key": "k", "ask": rounds}));
    assert_eq!(call.elicitation().await["message"], "First");
    recorded(&server, "write", 1).await;
    call.reply(named("Too late")).await;
    let (result, cancel) = (call.result().await, json!({"action": "cancel"}));
    let answers = &result["structuredContent"]["answers"];
    assert_eq!(*answers, json!({"a": cancel, "b": cancel}), "{result}");
}
