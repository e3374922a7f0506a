//! Model agents, against scripted providers.

mod content;
mod durability;
mod functions;
mod limits;
mod memory;
mod neighbours;
mod research;
mod wires;

use serde_json::Value;

use crate::harness::{Server, TaskJson};
use crate::provider::Provider;

/// A file with the model `main`, the tests' tools as `t`, and the agent `a`, which ends the file
/// and has these further lines.
fn config(model: &Value, agent: &str) -> String {
    format!(
        "models:\n  main: {model}\nmcp:\n  t: TEST_TOOLS\nagents:\n  a:\n    model: main\n    {agent}\n"
    )
}

async fn serve(provider: &Provider, agent: &str) -> Server {
    Server::start(&config(&provider.entry(), agent)).await
}

#[track_caller]
fn assert_ended(task: &Value, state: &str, reason: &str) {
    let has_reason = task.status_text().contains(reason);
    assert!(task.state() == state && has_reason, "{task:#}");
}

#[track_caller]
fn assert_answered(task: &Value, answer: &str) {
    let ending = (task.state(), task.result_text());
    assert_eq!(ending, ("COMPLETED", answer.to_owned()), "{task:#}");
}

/// What a client that follows these events shows after each chunk.
fn views(events: &[Value]) -> Vec<String> {
    let updates = events.iter().filter_map(|it| it.get("artifactUpdate"));
    let views = updates.scan(String::new(), |shown, update| {
        if update["append"] != true {
            shown.clear();
        }
        shown.push_str(update["artifact"]["parts"][0]["text"].as_str().unwrap());
        Some(shown.clone())
    });
    views.collect()
}
