//! Peers that behave otherwise than our own server.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::stub::{Reply, Stub, status, task};
use super::{near, near_config, wait_for_status};
use crate::harness::{Server, TaskJson, text, until};

fn chunk(id: &str, text: &str, append: bool) -> Value {
    let artifact = json!({"artifactId": id, "parts": [{"text": text}]});
    json!({"artifactUpdate": {"taskId": "t", "contextId": "c", "artifact": artifact, "append": append}})
}

fn update(state: &str, text: &str) -> Value {
    json!({"statusUpdate": {"taskId": "t", "contextId": "c", "status": status(state, text)}})
}

fn completed(texts: &[&str]) -> Value {
    let parts: Vec<_> = texts.iter().map(|text| json!({"text": text})).collect();
    let mut task = task("COMPLETED", "");
    task["artifacts"] = json!([{"artifactId": "x", "parts": parts}]);
    task
}

async fn outcome(stub: &Stub) -> Value {
    near(&stub.url).await.agent("front").send(text("a")).await
}

#[tokio::test]
async fn chunks_are_joined_and_an_update_without_append_replaces() {
    let stub = Stub::start(true, |_, _| {
        Reply::Events(vec![
            json!({"task": task("WORKING", "")}),
            chunk("x", "a", true),
            chunk("y", "draft", false),
            chunk("x", "b", true),
            chunk("x", "c", true),
            chunk("y", "final", false),
            update("COMPLETED", "Done."),
        ])
    });
    let task = outcome(&stub.await).await;
    let parts = json!([{"text": "abc"}, {"text": "final"}]);
    assert_eq!(task["artifacts"][0]["parts"], parts);
}

#[tokio::test]
async fn a_stream_that_breaks_repeats_no_chunk() {
    let stub = Stub::start(true, |method, _| match method {
        "SendStreamingMessage" => Reply::Events(vec![
            json!({"task": task("WORKING", "")}),
            chunk("x", "a", false),
        ]),
        "SubscribeToTask" => Reply::Error(-32004, "it has ended"),
        _ => Reply::Result(completed(&["a", "b", "c"])),
    });
    let task = outcome(&stub.await).await;
    assert_eq!(task["artifacts"][0]["parts"], json!([{"text": "abc"}]));
}

#[tokio::test]
async fn a_peer_that_cannot_stream_is_polled_through_a_gateways_errors() {
    let polls = AtomicUsize::new(0);
    let stub = Stub::start(false, move |method, _| match method {
        "SendMessage" => Reply::Result(json!({"task": task("SUBMITTED", "")})),
        _ => match polls.fetch_add(1, Relaxed) {
            0 => Reply::Status(StatusCode::INTERNAL_SERVER_ERROR),
            1 => Reply::Result(task("WORKING", "Halfway")),
            _ => Reply::Held(Box::new(Reply::Result(task("COMPLETED", "Said, not made")))),
        },
    });
    let stub = stub.await;
    let near = Server::start(&near_config(&stub.url, "headers: {X-API-Key: k},", "")).await;
    let task = near.agent("front").start(text("a")).await;
    wait_for_status(&near, &task, "Halfway").await;
    stub.release();
    let task = near.agent("front").wait_for(&task, "COMPLETED").await;
    assert_eq!(task.result_text(), "Said, not made");
    let sent = stub.requests("Send");
    assert_eq!(sent.len(), 1);
    assert_eq!(
        sent[0]["params"]["configuration"]["returnImmediately"],
        true
    );
    assert!(
        stub.requests("")
            .iter()
            .all(|request| request["key"] == "k")
    );
    assert!(stub.requests("Cancel").is_empty());
}

#[tokio::test]
async fn a_direct_message_is_the_result_and_a_refusal_is_the_reason() {
    let message = status("COMPLETED", "At once")["message"].take();
    let stub = Stub::start(true, move |_, _| {
        Reply::Events(vec![json!({"message": message})])
    });
    assert_eq!(outcome(&stub.await).await.result_text(), "At once");

    let stub = Stub::start(true, |_, _| Reply::Error(-32004, "not today")).await;
    let task = outcome(&stub).await;
    assert!(
        task.status_text().contains("peer far refused: not today"),
        "{task:#}"
    );
}

#[tokio::test]
async fn only_the_gap_before_the_id_is_an_unknown_outcome() {
    let stub = Stub::start(false, |_, messages| match messages {
        1 => Reply::Status(StatusCode::GATEWAY_TIMEOUT),
        _ => Reply::Held(Box::new(Reply::Status(StatusCode::OK))),
    });
    let stub = stub.await;
    let mut near = near(&stub.url).await;
    let task = near.agent("front").send(text("a")).await;
    let item = near.next_item().await;
    assert_eq!(item["kind"], "unknown_outcome");
    near.rule(&item, "retry", json!({})).await;
    until("the second message", || stub.requests("Send").len() == 2).await;

    near.restart().await;
    let result = json!({"task_id": "only data", "context_id": "c"});
    let item = near.next_item().await;
    near.rule(&item, "settle", json!({"result": result})).await;
    let task = near.agent("front").wait_for(&task, "COMPLETED").await;
    assert_eq!(*task.result_data(), result);
    let sent = stub.requests("Send");
    assert_eq!(sent.len(), 2);
    assert_eq!(sent[0]["params"]["message"], sent[1]["params"]["message"]);
}

#[tokio::test]
async fn a_task_that_is_named_only_after_our_cancel_is_canceled_too() {
    let stub = Stub::start(false, |method, _| match method {
        "SendMessage" => Reply::Held(Box::new(Reply::Result(
            json!({"task": task("WORKING", "")}),
        ))),
        _ => Reply::Result(task("CANCELED", "")),
    });
    let stub = stub.await;
    let near = near(&stub.url).await;
    let task = near.agent("front").start(text("a")).await;
    until("the message", || stub.requests("Send").len() == 1).await;
    near.agent("front").cancel(&task).await;
    stub.release();
    until("the cancel", || stub.requests("Cancel").len() == 1).await;
}

/// The peer has the answer, we have not heard so, and it goes on showing its question.
#[tokio::test]
async fn an_answer_whose_reply_is_lost_is_not_sent_again_nor_its_question_put_again() {
    for is_killed in [false, true] {
        let answer_id = Arc::new(std::sync::OnceLock::<Value>::new());
        let (known_id, polls) = (answer_id.clone(), AtomicUsize::new(0));
        let stub = Stub::start(false, move |method, messages| {
            let mut asking = task("INPUT_REQUIRED", "Which?");
            match (method, messages) {
                ("SendMessage", 1) => Reply::Result(json!({"task": asking})),
                ("SendMessage", _) => Reply::Held(Box::new(Reply::Status(StatusCode::BAD_GATEWAY))),
                (_, 1) => Reply::Result(asking),
                _ if polls.fetch_add(1, Relaxed) < 4 => {
                    asking["history"] = json!([{"messageId": known_id.get()}]);
                    Reply::Result(asking)
                }
                _ => Reply::Result(completed(&["done"])),
            }
        });
        let stub = stub.await;
        let mut near = near(&stub.url).await;
        let task = near.agent("front").send(text("a")).await;
        let mut answer = text("this");
        answer["taskId"] = task.id().into();
        near.agent("front").start(answer).await;
        until("the answer", || stub.requests("Send").len() == 2).await;
        let sent = stub.requests("Send")[1]["params"]["message"].take();
        assert_eq!(
            (&sent["taskId"], &sent["contextId"]),
            (&json!("t"), &json!("c"))
        );
        answer_id.set(sent["messageId"].clone()).unwrap();
        match is_killed {
            true => near.restart().await,
            false => stub.release(),
        }
        near.agent("front").wait_for(&task, "COMPLETED").await;
        assert_eq!(stub.requests("Send").len(), 2);
    }
}

#[tokio::test]
async fn artifacts_from_before_a_question_are_kept_when_the_answers_stream_lacks_them() {
    let stub = Stub::start(true, |method, messages| match (method, messages) {
        ("GetTask", 1) => Reply::Result(task("INPUT_REQUIRED", "More?")),
        ("GetTask", _) => Reply::Result(completed(&["a", "b"])),
        (_, 1) => Reply::Events(vec![
            json!({"task": task("WORKING", "")}),
            chunk("x", "a", false),
            update("INPUT_REQUIRED", "More?"),
        ]),
        _ => Reply::Events(vec![chunk("x", "b", true), update("COMPLETED", "")]),
    });
    let near = near(&stub.await.url).await;
    let task = near.agent("front").send(text("a")).await;
    let task = near.agent("front").answer(&task, text("yes")).await;
    assert_eq!(task.result_text(), "ab");
}

#[tokio::test]
async fn an_answer_that_is_refused_fails_the_step_and_cancels_the_peers_task() {
    let stub = Stub::start(false, |method, messages| match (method, messages) {
        ("SendMessage", 1) => Reply::Result(json!({"task": task("INPUT_REQUIRED", "Which?")})),
        ("SendMessage", _) => Reply::Error(-32005, "only images"),
        _ => Reply::Result(task("INPUT_REQUIRED", "Which?")),
    });
    let stub = stub.await;
    let near = near(&stub.url).await;
    let task = near.agent("front").send(text("a")).await;
    let task = near.agent("front").answer(&task, text("this")).await;
    assert!(task.status_text().contains("only images"), "{task:#}");
    until("the cancel", || stub.requests("Cancel").len() == 1).await;
}

#[tokio::test]
async fn the_texts_of_an_artifact_that_came_whole_stay_apart() {
    let parts = json!([{"text": "12"}, {"text": "34"}]);
    let mut whole = chunk("x", "", false);
    whole["artifactUpdate"]["artifact"]["parts"] = parts.clone();
    let events = vec![
        json!({"task": task("WORKING", "")}),
        whole,
        update("COMPLETED", ""),
    ];
    let stub = Stub::start(true, move |_, _| Reply::Events(events.clone())).await;
    assert_eq!(outcome(&stub).await["artifacts"][0]["parts"], parts);
}

#[tokio::test]
async fn a_question_comes_with_the_draft_that_it_is_about() {
    let stub = Stub::start(true, |_, _| {
        Reply::Events(vec![
            json!({"task": task("WORKING", "")}),
            chunk("x", "THE DRAFT", false),
            update("INPUT_REQUIRED", "Send it? "),
        ])
    });
    let asked = outcome(&stub.await).await.status_text();
    assert!(asked.ends_with("Send it? THE DRAFT"), "{asked}");
}
