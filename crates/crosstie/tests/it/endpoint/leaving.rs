//! A client that hangs up or cancels, and a server that stops.

use serde_json::{Value, json};

use super::client::{CURRENT, Exchange, LEGACY, Mcp};
use super::{first_text, only_task, serve, serve_with, state, task_id};
use crate::harness::{Server, until};

/// A call to `holds` whose tool has begun.
async fn held(server: &Server, mcp: &Mcp, arguments: Value) -> Exchange {
    let mut call = mcp.begin("holds", arguments).await;
    call.expect("notifications/progress").await;
    until("the tool", || !server.project.calls("read").is_empty()).await;
    call
}

#[tokio::test]
async fn hanging_up_cancels_a_task_that_its_caller_could_not_find_again() {
    let server = serve().await;
    let mcp = Mcp::new(&server, CURRENT, json!({}));
    drop(held(&server, &mcp, json!({"message": "a"})).await);
    only_task(&server, "holds", "CANCELED").await;
}

#[tokio::test]
async fn hanging_up_cancels_nothing_with_a_message_id_or_a_task_id() {
    let mut server = serve().await;
    let mcp = Mcp::new(&server, CURRENT, json!({}));
    let arguments = json!({"message": "a", "message_id": "mine"});
    drop(held(&server, &mcp, arguments.clone()).await);
    let task = only_task(&server, "holds", "WORKING").await;
    drop(held(&server, &mcp, json!({"task_id": task["id"]})).await);
    let broken = held(&server, &mcp, arguments.clone()).await;
    server.restart().await;
    drop(broken);
    server.project.write("go", "");
    let result = mcp.tool("holds", arguments).await;
    assert_eq!(
        (state(&result), task_id(&result)),
        ("completed", &task["id"])
    );
}

#[tokio::test]
async fn a_stream_of_2025_is_resumed_after_hanging_up_and_after_a_crash() {
    let mut server = serve().await;
    let mcp = Mcp::connect(&server, LEGACY, json!({})).await;
    let last_event = held(&server, &mcp, json!({"message": "a"}))
        .await
        .last_event;
    let id = mcp.last_id();
    let mut call = mcp.resume(&last_event).await;
    assert_eq!(call.event().await, Some(Value::Null));
    server.restart().await;

    let mut call = mcp.resume(&call.last_event).await;
    server.project.write("go", "");
    let progress = call.expect("notifications/progress").await;
    assert_eq!(progress["params"]["message"], "Ending");
    let response = call.event().await.unwrap();
    assert_eq!(
        (state(&response["result"]), &response["id"]),
        ("completed", &json!(id))
    );
    assert_eq!(mcp.resume("nonsense").await.status, 400);
}

#[tokio::test]
async fn a_cancellation_of_2025_finds_its_task_in_a_process_that_never_saw_the_call() {
    let mut server = serve().await;
    let mcp = Mcp::connect(&server, LEGACY, json!({})).await;
    let _call = held(&server, &mcp, json!({"message": "a"})).await;
    let cancel =
        json!({"method": "notifications/cancelled", "params": {"requestId": mcp.last_id()}});
    server.restart().await;
    let other = Mcp::connect(&server, LEGACY, json!({})).await;
    assert_eq!(other.post(cancel.clone()).await, 202);
    only_task(&server, "holds", "WORKING").await;
    assert_eq!(mcp.post(cancel).await, 202);
    only_task(&server, "holds", "CANCELED").await;
}

#[tokio::test]
async fn a_server_that_stops_gives_its_callers_their_task_ids() {
    let mut server = serve_with("grace: 100ms").await;
    let mcp = Mcp::new(&server, CURRENT, json!({}));
    let call = held(&server, &mcp, json!({"message": "a"})).await;
    server.terminate();
    let running = call.end().await.unwrap();
    assert!(
        first_text(&running).contains("still running"),
        "{running:#}"
    );
    server.exit_code().await;
    server.project.write("go", "");
    server.restart().await;
    let result = mcp
        .tool("holds", json!({"task_id": task_id(&running)}))
        .await;
    assert_eq!(state(&result), "completed");
}
