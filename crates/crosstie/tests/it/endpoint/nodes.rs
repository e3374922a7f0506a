//! A load balancer that sends each request to another node.

use serde_json::json;

use super::client::{CURRENT, Dialogue, LEGACY, Mcp};
use super::{AGENTS, accept, eliciting, first_text, only_task, state, task_id};
use crate::harness::Server;

fn at(node: &Server) -> String {
    format!("{}/mcp", node.url)
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_call_goes_from_node_to_node_and_outlives_the_first() {
    for version in [CURRENT, LEGACY] {
        let [mut a, b, c] = Server::cluster(AGENTS).await;
        let mcp = Mcp::connect(&a, version, eliciting()).await;
        let mut call = Dialogue::new(&mcp, "relays", json!({"message": "hi"}));
        assert_eq!(call.elicitation().await["message"], "First?");
        call.mcp.url = at(&b);
        call.reply(accept(json!({"answer": "one"}))).await;
        assert_eq!(call.elicitation().await["message"], "Second?");
        a.kill().await;
        call.reconnect().await;
        call.mcp.url = at(&c);
        call.reply(accept(json!({"answer": "two"}))).await;
        assert_eq!(first_text(&call.result().await), "one two");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_dismissal_and_a_cancellation_end_a_stream_that_another_node_holds() {
    let [a, b] = Server::cluster(AGENTS).await;
    let here = Mcp::connect(&a, LEGACY, eliciting()).await;
    let mut there = here.clone();
    there.url = at(&b);

    let mut call = here.begin("asks", json!({"message": "hi"})).await;
    let form = call.expect("elicitation/create").await;
    there
        .post(json!({"id": form["id"], "result": {"action": "cancel"}}))
        .await;
    assert_eq!(state(&call.end().await.unwrap()), "input-required");

    let mut call = here.begin("holds", json!({"message": "a"})).await;
    call.expect("notifications/progress").await;
    let params = json!({"requestId": here.last_id()});
    there
        .post(json!({"method": "notifications/cancelled", "params": params}))
        .await;
    assert_eq!(state(&call.end().await.unwrap()), "canceled");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn one_message_id_at_every_node_at_once_is_one_task() {
    let nodes: [_; 3] = Server::cluster(AGENTS).await;
    let calls = nodes.iter().map(async |node| {
        let mcp = Mcp::new(node, CURRENT, json!({}));
        mcp.tool("echo", json!({"message": "hi", "message_id": "mine"}))
            .await
    });
    let results = futures::future::join_all(calls).await;
    let task = only_task(&nodes[0], "echo", "COMPLETED").await;
    for result in results {
        assert_eq!((first_text(&result), task_id(&result)), ("hi", &task["id"]));
    }
}
