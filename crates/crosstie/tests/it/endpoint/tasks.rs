//! The tasks extension.

use serde_json::{Value, json};

use super::client::{CURRENT, Mcp};
use super::{accept, eliciting, first_text, only_task, serve, serve_with, state};
use crate::harness::{Server, TaskJson, eventually, text};

pub(crate) fn with_tasks() -> Value {
    let mut capabilities = eliciting();
    capabilities["extensions"] = json!({"io.modelcontextprotocol/tasks": {}});
    capabilities
}

async fn poll(mcp: &Mcp, id: &Value, status: &str) -> Value {
    eventually(status, async || {
        let task = mcp
            .call("tasks/get", json!({ "taskId": id }))
            .await
            .unwrap();
        (task["status"] == status).then_some(task)
    })
    .await
}

#[tokio::test]
async fn a_handle_is_the_a2a_task_and_outlives_a_crash() {
    let mut server = serve().await;
    let mcp = Mcp::new(&server, CURRENT, with_tasks());
    let handle = mcp.tool("holds", json!({"message": "a"})).await;
    assert_eq!(
        (&handle["resultType"], &handle["status"]),
        (&json!("task"), &json!("working"))
    );
    assert!(handle["createdAt"].as_str() <= handle["lastUpdatedAt"].as_str());
    server.restart().await;
    assert_eq!(
        only_task(&server, "holds", "WORKING").await["id"],
        handle["taskId"]
    );
    server.project.write("go", "");
    let done = poll(&mcp, &handle["taskId"], "completed").await;
    assert_eq!(
        done["result"]["structuredContent"]["data"],
        json!({"done": true})
    );
    assert_eq!(done["createdAt"], handle["createdAt"]);
}

#[tokio::test]
async fn questions_are_input_requests_whose_keys_are_used_once() {
    let server = serve().await;
    let mcp = Mcp::new(&server, CURRENT, with_tasks());
    let id = &server.agent("relays").send(text("hi")).await["id"];
    let mut replies = json!({});
    for (question, answer) in [("First?", "one"), ("Second?", "two")] {
        let asked = poll(&mcp, id, "input_required").await;
        let (key, request) = asked["inputRequests"]
            .as_object()
            .unwrap()
            .iter()
            .next()
            .unwrap();
        assert_eq!(request["params"]["message"], question);
        let update = |replies| json!({"taskId": id, "inputResponses": replies});
        mcp.call("tasks/update", update(replies.clone()))
            .await
            .unwrap();
        replies[key] = accept(json!({ "answer": answer }));
        mcp.call("tasks/update", update(replies.clone()))
            .await
            .unwrap();
    }
    assert_eq!(
        first_text(&poll(&mcp, id, "completed").await["result"]),
        "one two"
    );
}

#[tokio::test]
async fn a_failure_is_a_completed_task_and_a_cancel_is_not() {
    let server = serve().await;
    let mcp = Mcp::new(&server, CURRENT, with_tasks());
    let id = &mcp.tool("pays", json!({"message": "hi"})).await["taskId"];
    server
        .rule(&server.next_item().await, "deny", json!({}))
        .await;
    let failed = &poll(&mcp, id, "completed").await["result"];
    assert_eq!(
        (state(failed), &failed["isError"]),
        ("failed", &json!(true))
    );

    let id = &mcp.tool("asks", json!({"message": "hi"})).await["taskId"];
    for _ in 0..2 {
        mcp.call("tasks/cancel", json!({ "taskId": id }))
            .await
            .unwrap();
    }
    assert!(poll(&mcp, id, "cancelled").await["result"].is_null());
    only_task(&server, "asks", "CANCELED").await;
}

#[tokio::test]
async fn what_a_client_lacks_is_named_and_a_private_task_looks_missing() {
    let server = Server::start(
        "agents:\n  front: {steps: [{agent: back}]}\n  back: {private: true, steps: [{ask: Well?}]}\n",
    )
    .await;
    let task = server.agent("front").send(text("hi")).await;
    let params = json!({"taskId": task["id"]});
    for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
        let mcp = Mcp::new(&server, CURRENT, eliciting());
        assert_eq!(
            mcp.call(method, params.clone()).await.unwrap_err()["code"],
            -32021
        );
    }
    let formless = Mcp::new(
        &server,
        CURRENT,
        json!({"extensions": with_tasks()["extensions"]}),
    );
    let error = formless.call("tasks/get", params).await.unwrap_err();
    assert_eq!(error["code"], -32021);
    assert!(error["message"].as_str().unwrap().contains("Well?"));

    // A question's id begins with the id of the task that asks.
    let child = &task["status"]["message"]["messageId"].as_str().unwrap()[..36];
    assert_ne!(child, task.id());
    for id in [child, "nothing"] {
        let error = formless
            .call("tasks/get", json!({ "taskId": id }))
            .await
            .unwrap_err();
        assert_eq!(error["message"], format!("there is no task {id}"));
        assert_eq!(error["code"], -32602);
    }
}

#[tokio::test]
async fn a_subscription_tells_of_each_change_up_to_the_end() {
    let server = serve().await;
    let mcp = Mcp::new(&server, CURRENT, with_tasks());
    let id = &mcp.tool("holds", json!({"message": "a"})).await["taskId"];
    let filter = json!({"notifications": {"taskIds": [id, "nothing"]}});
    let mut stream = mcp.send("subscriptions/listen", filter).await;
    let agreed = stream
        .expect("notifications/subscriptions/acknowledged")
        .await;
    assert_eq!(agreed["params"]["notifications"], json!({"taskIds": [id]}));
    let mut told = stream.expect("notifications/tasks").await["params"].take();
    assert_eq!(
        told["_meta"]["io.modelcontextprotocol/subscriptionId"],
        mcp.last_id()
    );
    server.project.write("go", "");
    while told["status"] == "working" {
        told = stream.expect("notifications/tasks").await["params"].take();
    }
    assert_eq!(state(&told["result"]), "completed");
}

#[tokio::test]
async fn a_task_is_promised_for_as_long_as_it_is_kept() {
    let server = serve_with("retention: 1h").await;
    let mcp = Mcp::new(&server, CURRENT, with_tasks());
    let handle = mcp.tool("asks", json!({"message": "hi"})).await;
    assert_eq!(handle.get("ttlMs"), Some(&Value::Null));
    let id = &handle["taskId"];
    server.agent("asks").cancel(&json!({ "id": id })).await;
    let ttl = poll(&mcp, id, "cancelled").await["ttlMs"].as_u64().unwrap();
    assert!((3_600_000..3_900_000).contains(&ttl), "{ttl}");
}
