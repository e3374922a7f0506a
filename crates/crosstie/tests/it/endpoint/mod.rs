//! Agents as MCP tools, at `/mcp` and through `crosstie mcp`.

mod calls;
mod chain;
pub(crate) mod client;
mod leaving;
mod nodes;
mod protection;
mod questions;
mod stdio;
mod tasks;
mod waits;
mod wire;

use serde_json::{Value, json};

use crate::harness::{Server, TaskJson, eventually};

const AGENTS: &str = r#"
mcp:
  test: TEST_TOOLS
agents:
  echo: {description: Repeats, output: "${{ input }}"}
  holds:
    steps:
      - {status: Starting, tool: test.read, with: {key: "${{ input.text }}", hold: go}}
      - {status: Ending, tool: test.echo, with: {done: true}}
  asks:
    steps:
      - {id: first, ask: "First?"}
      - {id: second, ask: "Second?"}
    output: "${{ steps.first.text }} ${{ steps.second.text }}"
  relays: {steps: [{agent: asks}]}
  counts:
    steps:
      - ask: How many?
        schema: {type: object, required: [n], properties: {n: {type: integer, minimum: 1}}}
  pays: {steps: [{tool: test.irreversible, with: {key: a}}]}
  hidden: {private: true, output: secret}
"#;

async fn serve() -> Server {
    Server::start(AGENTS).await
}

/// With a line under `server:`.
async fn serve_with(setting: &str) -> Server {
    Server::start(&format!("server:\n  {setting}{AGENTS}")).await
}

/// The capabilities of a client that shows forms and opens links.
fn eliciting() -> Value {
    json!({"elicitation": {"form": {}, "url": {}}})
}

fn accept(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

fn state(result: &Value) -> &str {
    let state = result["structuredContent"]["state"].as_str();
    state.unwrap_or_else(|| panic!("no state: {result:#}"))
}

fn first_text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

fn task_id(result: &Value) -> &Value {
    &result["_meta"]["crosstie/a2a"]["taskId"]
}

/// An agent's one task, as A2A shows it, once it is in a state such as `WORKING`.
async fn only_task(server: &Server, agent: &str, state: &str) -> Value {
    eventually(state, async || {
        let list = server.agent(agent).list(json!({})).await;
        let tasks = list["tasks"].as_array()?;
        assert!(tasks.len() <= 1, "{list:#}");
        tasks.first().filter(|it| it.state() == state).cloned()
    })
    .await
}
