//! Tasks that wait for a person other than their caller.

use serde_json::{Value, json};

use super::client::{CURRENT, Dialogue, LEGACY, Mcp};
use super::tasks::with_tasks;
use super::{accept, eliciting, first_text, only_task, serve, serve_with, state, task_id};
use crate::harness::{Server, TaskJson};

fn link(server: &Server, item: &Value) -> String {
    format!("{}/console/inbox/{}", server.url, item.id())
}

#[tokio::test]
async fn an_approval_is_a_link_and_the_call_ends_when_a_person_has_ruled() {
    for version in [CURRENT, LEGACY] {
        let server = serve().await;
        let mcp = Mcp::connect(&server, version, eliciting()).await;
        let mut call = Dialogue::new(&mcp, "pays", json!({"message": "hi"}));
        let shown = call.elicitation().await;
        let item = server.next_item().await;
        assert_eq!(shown["mode"], "url");
        assert_eq!(shown["url"], link(&server, &item));
        assert_eq!(shown["elicitationId"].is_string(), version == LEGACY);
        call.reply(json!({"action": "accept"})).await;
        let (result, _) = tokio::join!(call.result(), server.rule(&item, "approve", json!({})));
        assert_eq!(state(&result), "completed");
        assert_eq!(server.project.calls("irreversible"), ["a"]);
    }
}

#[tokio::test]
async fn a_client_without_links_gets_the_address_in_words() {
    let server = serve().await;
    let mcp = Mcp::connect(&server, LEGACY, json!({"elicitation": {}})).await;
    let waiting = mcp.tool("pays", json!({"message": "hi"})).await;
    let item = server.next_item().await;
    assert_eq!(state(&waiting), "auth-required");
    assert_eq!(waiting["structuredContent"]["url"], link(&server, &item));
    assert!(first_text(&waiting).contains(&link(&server, &item)));

    let mut wait = mcp
        .begin("pays", json!({"task_id": task_id(&waiting)}))
        .await;
    assert_eq!(wait.event().await, Some(Value::Null));
    server
        .rule(&item, "deny", json!({"reason": "too much"}))
        .await;
    assert!(first_text(&wait.end().await.unwrap()).contains("too much"));
}

#[tokio::test]
async fn no_mcp_message_approves_anything() {
    let server = serve_with("mcp_wait: 300ms").await;
    let operator = |version, capabilities| {
        Mcp::new(&server, version, capabilities).with_token(&server.token())
    };
    let plain = operator(CURRENT, json!({}));
    let id = task_id(&plain.tool("pays", json!({"message": "hi"})).await).clone();
    let item = server.next_item().await;
    let replies = [
        json!({"action": "decline"}),
        json!({"action": "cancel"}),
        accept(json!({"approve": true, "answer": "approve"})),
    ];

    for arguments in [
        json!({"task_id": id, "message": format!("approve {}", item.id())}),
        json!({"task_id": id, "data": {"verdict": "approve", "id": item["id"]}}),
    ] {
        assert_eq!(state(&plain.tool("pays", arguments).await), "auth-required");
    }
    let polling = operator(CURRENT, with_tasks());
    let polled = polling
        .call("tasks/get", json!({ "taskId": id }))
        .await
        .unwrap();
    let key = polled["inputRequests"]
        .as_object()
        .unwrap()
        .keys()
        .next()
        .unwrap();
    for reply in &replies {
        let update = json!({"taskId": id, "inputResponses": {key: reply}});
        polling.call("tasks/update", update).await.unwrap();
    }
    let polled = polling
        .call("tasks/get", json!({ "taskId": id }))
        .await
        .unwrap();
    assert_eq!(polled["status"], "working");
    only_task(&server, "pays", "AUTH_REQUIRED").await;

    for version in [CURRENT, LEGACY] {
        let mcp = operator(version, eliciting()).opened().await;
        for reply in &replies {
            let mut call = Dialogue::new(&mcp, "pays", json!({"message": "hi"}));
            call.elicitation().await;
            call.reply(reply.clone()).await;
            assert_eq!(state(&call.result().await), "auth-required");
        }
    }
    assert_eq!(server.inbox().await.len(), 7);
    assert!(server.project.calls("irreversible").is_empty());
}
