//! A tool's elicitation, all the way up to an MCP client.

use serde_json::{Value, json};

use super::client::{CURRENT, Dialogue, LEGACY, Mcp};
use super::{accept, eliciting, only_task, state};
use crate::harness::Server;

const ASKER: &str = r#"
mcp:
  test: TEST_TOOLS
agents:
  asker: {steps: [{tool: test.write, with: "${{ input.data }}"}]}
  parent: {steps: [{agent: asker}]}
"#;

/// A server whose agent `front` hands its work to the other's `asker`.
async fn in_front_of(far: &Server) -> Server {
    let peers = json!({"far": {"url": far.agent("asker").url}});
    Server::start(&format!(
        "peers: {peers}\nagents:\n  front: {{steps: [{{agent: far}}]}}\n"
    ))
    .await
}

/// The arguments with which the tool asks this of the user.
fn asking(elicitation: Value) -> Value {
    json!({"data": {"key": "k", "ask": [{"it": elicitation}]}})
}

#[tokio::test]
async fn the_question_of_a_peers_tool_reaches_the_client_and_its_reply_the_tool() {
    let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    let form = json!({"mode": "form", "message": "Who?", "requestedSchema": schema});
    for (version, reply) in [
        (CURRENT, accept(json!({"name": "Zoë"}))),
        (LEGACY, accept(json!({"name": "Zoë"}))),
        (CURRENT, json!({"action": "decline"})),
    ] {
        let mut far = Server::start(ASKER).await;
        let mut near = in_front_of(&far).await;
        let mcp = Mcp::connect(&near, version, eliciting()).await;
        let mut call = Dialogue::new(&mcp, "front", asking(form.clone()));
        let asked = call.elicitation().await;
        assert_eq!(
            asked["message"],
            "Peer `far` asks: MCP server `test` asks: Who?"
        );
        assert_eq!(asked["requestedSchema"], schema);

        far.restart().await;
        near.restart().await;
        call.reconnect().await;
        call.reply(reply.clone()).await;
        let result = call.result().await;
        assert_eq!(
            result["structuredContent"]["data"]["answers"]["it"], reply,
            "{result:#}"
        );
        assert_eq!(far.project.calls("write"), ["k"]);
        only_task(&far, "asker", "COMPLETED").await;
    }
}

#[tokio::test]
async fn a_tools_link_is_shown_and_the_tool_hears_the_reply() {
    let url = "https://pay.example/connect?a=1";
    let link = json!({"mode": "url", "message": "Connect", "url": url, "elicitationId": "one"});
    let far = Server::start(ASKER).await;
    let near = in_front_of(&far).await;
    for (server, tool, version) in [
        (&far, "parent", CURRENT),
        (&far, "parent", LEGACY),
        (&near, "front", CURRENT),
        (&near, "front", LEGACY),
    ] {
        let mcp = Mcp::connect(server, version, eliciting()).await;
        for action in ["accept", "decline"] {
            let mut call = Dialogue::new(&mcp, tool, asking(link.clone()));
            assert_eq!(call.elicitation().await["url"], url);
            call.reply(json!({ "action": action })).await;
            let result = call.result().await;
            assert_eq!(state(&result), "completed");
            assert_eq!(
                result["structuredContent"]["data"]["answers"]["it"]["action"],
                action
            );
        }
    }
}
