//! Several nodes on one PostgreSQL database.

mod migration;
mod outages;
mod requests;
mod setup;
mod takeover;

use serde_json::Value;

use crate::harness::{Server, TaskJson, text, until};

const AGENTS: &str = r#"
mcp:
  test: TEST_TOOLS
agents:
  job:
    steps:
      - {tool: test.write, with: {key: first}}
      - {if: "${{ input.text == 'read' }}", tool: test.read, with: {key: held, hold: go}}
      - {if: "${{ input.text == 'write' }}", tool: test.write, with: {key: held, hold: go}}
      - {if: "${{ input.text == 'ask' }}", ask: "Go on?"}
      - {if: "${{ input.text == 'approve' }}", tool: test.irreversible, with: {key: paid}}
      - {tool: test.write, with: {key: last}, status: Nearly there}
    output: done
  boss: {steps: [{agent: job}]}
  busy:
    steps:
      - parallel:
          - {tool: test.write, with: {key: held, hold: go}}
          - {id: one, ask: "One?"}
          - {id: two, ask: "Two?"}
          - {tool: test.irreversible, with: {key: paid}}
    output: ${{ steps.one.text }} ${{ steps.two.text }}
  impatient: {steps: [{ask: "Well?", timeout: 3s}]}
"#;

/// A lease that no test outlasts, however loaded the machine is.
const LONG: &str = "1h";
const SHORT: &str = "3s";

fn config(lease: &str) -> String {
    format!("server:\n  lease: {lease}\n  allow_addresses: [127.0.0.1]\n{AGENTS}")
}

/// Starts a task on `node`, and waits until it is in its held call. `first` has the ledger.
async fn held(first: &Server, node: &Server, agent: &str, effect: &str) -> Value {
    let calls = || {
        let keys = first.project.calls(effect).into_iter();
        keys.filter(|key| key == "held").count()
    };
    let before = calls();
    let task = node.agent(agent).start(text(effect)).await;
    until("the held call", || calls() > before).await;
    task
}

fn outline(events: &[Value]) -> Vec<&str> {
    let statuses = events.iter().map(|event| event.get("statusUpdate"));
    statuses
        .map(|it| it.map_or("artifact", TaskJson::state))
        .collect()
}
