//! Delegation to agents on other servers. The peer is our own binary, unless it must misbehave.

mod catalogue;
mod configuration;
mod crashes;
mod delegation;
mod four_servers;
mod oddities;
pub(crate) mod stub;

use serde_json::{Value, json};

use crate::harness::{Server, TaskJson, eventually, text};

/// The agents of the far server.
const FAR: &str = r#"
mcp:
  tools: TEST_TOOLS
agents:
  echo:
    description: Gives back what it gets
    output: ${{ input }}
  translating:
    description: Knows its languages
    skills: [{id: translate, description: Puts text into Português, tags: [Language]}]
    output: ${{ task.skill }} ${{ input.text }}
  failing:
    steps: [{fail: no luck}]
  picky:
    steps: [{reject: not for me}]
  asking:
    steps:
      - {id: first, ask: "Which color?"}
      - {id: second, ask: "Which size?"}
    output: ${{ steps.first.text }} and ${{ steps.second.text }}
  linking:
    steps:
      - tool: tools.write
        with: {ask: [{go: {mode: url, message: Connect, url: "https://pay.example/"}}]}
  paying:
    steps:
      - tool: tools.irreversible
        with: {key: "${{ input.text }}"}
    output: paid
  slow:
    steps:
      - tool: tools.read
        with: {key: "${{ input.text }}", hold: go, progress: "Reading ${{ input.text }}"}
    output: read
"#;

/// A server whose agent `front` hands its input to the peer `far`. `peer` and `step` are further
/// keys, each followed by a comma.
fn near_config(url: &str, peer: &str, step: &str) -> String {
    format!(
        "peers:\n  far: {{{peer} url: '{url}'}}\n\
         agents:\n  front:\n    steps: [{{{step} agent: far}}]\n"
    )
}

async fn near(url: &str) -> Server {
    Server::start(&near_config(url, "", "")).await
}

/// A near server, and the far one whose `agent` is its peer.
async fn pair(agent: &str) -> (Server, Server) {
    let far = Server::start(FAR).await;
    (near(&far.agent(agent).url).await, far)
}

/// The task of an agent that must have had exactly one.
async fn only_task(server: &Server, agent: &str) -> Value {
    let mut listed = server.agent(agent).list(json!({})).await;
    assert_eq!(listed["totalSize"], 1, "{listed:#}");
    listed["tasks"][0].take()
}

/// Waits for the status of a task of `front` to say this.
async fn wait_for_status(near: &Server, task: &Value, words: &str) -> Value {
    eventually(words, async || {
        let task = near.agent("front").get(task).await;
        task.status_text().contains(words).then_some(task)
    })
    .await
}

/// Starts a task of `front`, and waits until it has heard from the far agent `slow`.
async fn start_slow(near: &Server) -> Value {
    let task = near.agent("front").start(text("a")).await;
    wait_for_status(near, &task, "Reading a").await
}
