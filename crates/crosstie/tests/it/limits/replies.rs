//! What tools, peers, models and programs send.

use serde_json::json;

use super::floods::Floods;
use crate::harness::{Project, Server, TaskJson, text};

/// Runs each case, and says how those ended that did not fail as they should.
pub(super) async fn surprises(server: &Server, cases: &[(&str, &str)]) -> Vec<String> {
    let mut surprises = Vec::new();
    for (agent, words) in cases {
        let task = server.agent(agent).send(text("Go")).await;
        if task.state() != "FAILED" || !task.status_text().contains(words) {
            surprises.push(format!(
                "{agent}: {} {:.300}",
                task.state(),
                task.status_text()
            ));
        }
    }
    surprises
}

#[tokio::test]
async fn a_reply_without_end_or_bottom_fails_its_task_by_the_name_of_the_limit() {
    let project = Project::empty();
    let floods = Floods::new(&project, json!({"reply": "200 kB"})).await;
    let server = project.serve().await;
    assert_eq!(surprises(&server, &floods.cases).await, [""; 0]);
}

#[tokio::test]
async fn endless_progress_is_left_out_and_the_task_goes_on() {
    let script = r#"yes '{"status":"More"}' | head -n 100000; echo '{"text":"Done"}'"#;
    let agent = json!({"command": ["sh", "-c", script], "events": true});
    let server = Server::start(&format!("agents:\n  chatty: {agent}\n")).await;
    let events = server.agent("chatty").stream(text("Go")).await.rest().await;
    assert!(events.len() < 50_000, "{}", events.len());
    let last = serde_json::to_string(&events[events.len() - 5..]).unwrap();
    for words in ["the rest is left out", "Done", "COMPLETED"] {
        assert!(last.contains(words), "{last}");
    }
}
