//! The `decide` step, and what dissent does to approvals.

mod configuration;
mod dissent;
mod invoice;
mod voting;

use serde_json::{Value, json};

use crate::harness::{Project, Server, TaskJson};

/// A member that gives the field of the input's data that has its name, and fails without it.
/// First it calls the tool `read` with its name as the key, which waits for the file `hold`.
fn member(name: &str, hold: Option<&str>) -> Value {
    json!({
        "steps": [{"tool": "tools.read", "with": {"key": name, "hold": hold}}],
        "output": {"by": name, "says": format!("${{{{ input.data.{name} }}}}")},
    })
}

/// A step `vote` among `a`, `b` and `c` on what they say, with further settings.
fn vote(settings: Value) -> Value {
    let mut decide = json!({"among": ["a", "b", "c"], "compare": "${{ answer.data.says }}"});
    for (key, value) in settings.as_object().unwrap() {
        decide[key] = value.clone();
    }
    json!({"id": "vote", "decide": decide})
}

/// An agent that takes this step, and gives all of its result.
fn reporting(step: Value) -> Value {
    json!({"steps": [step], "output": {
        "winner": "${{ steps.vote.data }}",
        "value": "${{ steps.vote.value }}",
        "ballots": "${{ steps.vote.ballots }}",
        "dissent": "${{ steps.vote.dissent }}",
    }})
}

/// Serves these agents, with `a`, `b` and `c` unless they are among them. The tool `irreversible`
/// has an `unless` that always holds.
async fn serve(mut agents: Value) -> Server {
    for name in ["a", "b", "c"] {
        if agents.get(name).is_none() {
            agents[name] = member(name, None);
        }
    }
    let project = Project::empty();
    let mut tools = crate::tools::server_entry(&project);
    tools["tools"] = json!({"irreversible": {"approval": {"unless": "${{ true }}"}}});
    project.configure(&format!("mcp:\n  tools: {tools}\nagents: {agents}\n"));
    project.serve().await
}

fn outcomes(ballots: &Value) -> Vec<&str> {
    let ballots = ballots.as_array().unwrap().iter();
    ballots.map(|it| it["outcome"].as_str().unwrap()).collect()
}

#[track_caller]
fn result(task: &Value) -> &Value {
    assert_eq!(task.state(), "COMPLETED", "{}", task.status_text());
    task.result_data()
}

/// The counts in a task's own journal.
async fn counts(server: &Server, task: &Value) -> Vec<Value> {
    let report = server.admin(&format!("/tasks/{}", task.id()), None).await.1;
    let entries = report["journal"].as_array().unwrap().iter();
    let counts = entries.filter_map(|entry| entry["opening"]["intent"].get("count"));
    counts.cloned().collect()
}

/// Waits until the task has taken in the ends of so many members.
async fn heard(server: &Server, task: &Value, members: usize) {
    crate::harness::eventually("the members' answers", async || {
        let report = server.admin(&format!("/tasks/{}", task.id()), None).await.1;
        let entries = report["journal"].as_array()?.iter();
        let ended = entries.filter(|it| it["child"].is_object() && it["closing"].is_object());
        (ended.count() >= members).then_some(())
    })
    .await;
}
