use std::time::Duration;

use crosstie_a2a::client::{Client, Error, Follower, Options};
use crosstie_a2a::{Part, SendMessageResponse, TaskState};
use serde_json::{Value, json};

use crate::stub::{Stub, card, events, hello, refusal, result, status, task};

fn snapshot(state: &str) -> Value {
    json!({"task": task(state)})
}

fn update(state: &str) -> Value {
    json!({"statusUpdate": {"taskId": "t", "status": task(state)["status"]}})
}

fn chunk(text: &str) -> Value {
    let artifact = json!({"artifactId": "a", "parts": [{"text": text}]});
    json!({"artifactUpdate": {"taskId": "t", "artifact": artifact, "append": true}})
}

fn holding(state: &str, text: &str) -> Value {
    let mut task = task(state);
    task["artifacts"] = json!([{"artifactId": "a", "parts": [{"text": text}]}]);
    task
}

/// The state in which the task settles, and its text.
async fn settle(follower: &mut Follower) -> (TaskState, String) {
    let Ok(SendMessageResponse::Task(task)) = follower.settle(|_| {}).await else {
        panic!("the task did not settle");
    };
    let parts = task.artifacts.iter().flat_map(|artifact| &artifact.parts);
    (task.status.state, parts.filter_map(Part::as_text).collect())
}

async fn result_of(client: Client) -> String {
    let (state, text) = settle(&mut client.start(hello()).await.unwrap()).await;
    assert_eq!(state, TaskState::Completed);
    text
}

#[tokio::test]
async fn a_broken_stream_goes_on_after_its_last_event() {
    let stub = Stub::start([
        events(Some(1), &[snapshot("WORKING"), chunk("a")]),
        events(Some(3), &[chunk("b")]),
        events(Some(4), &[chunk("c"), update("COMPLETED")]),
    ])
    .await;
    assert_eq!(result_of(stub.client()).await, "abc");
    let seen = stub.seen();
    assert_eq!(seen[1].headers["last-event-id"], "2");
    assert_eq!(seen[2].headers["last-event-id"], "3");
}

#[tokio::test]
async fn a_snapshot_replaces_the_chunks_seen_so_far() {
    let again = json!({"task": holding("WORKING", "ab")});
    let stub = Stub::start([
        events(None, &[snapshot("WORKING"), chunk("a")]),
        events(None, &[again, chunk("c"), update("COMPLETED")]),
    ])
    .await;
    assert_eq!(result_of(stub.client()).await, "abc");
    assert!(!stub.seen()[1].headers.contains_key("last-event-id"));
}

#[tokio::test]
async fn a_task_that_ended_while_its_server_was_away_is_read_instead() {
    let stub = Stub::start([
        events(Some(1), &[snapshot("WORKING"), chunk("a")]),
        status(503),
        status(503),
        refusal(-32004),
        result(holding("COMPLETED", "abc")),
    ])
    .await;
    assert_eq!(result_of(stub.client()).await, "abc");
    assert_eq!(stub.methods()[3..], ["SubscribeToTask", "GetTask"]);
}

#[tokio::test]
async fn patience_ends_and_the_task_can_still_be_taken_up() {
    let stub = Stub::start([
        events(None, &[snapshot("WORKING")]),
        status(502),
        status(502),
        events(None, &[snapshot("COMPLETED")]),
    ])
    .await;
    let options = Options {
        patience: Duration::ZERO,
        ..Options::default()
    };
    let client = Client::at(stub.url.clone(), &options).unwrap();
    let mut follower = client.start(hello()).await.unwrap();
    assert!(matches!(follower.settle(|_| {}).await, Err(Error::Lost(_))));
    assert_eq!(settle(&mut follower).await.0, TaskState::Completed);
}

#[tokio::test]
async fn an_agent_that_cannot_stream_is_polled() {
    let stub = Stub::start([
        card("/", false),
        result(snapshot("SUBMITTED")),
        result(task("WORKING")),
        result(holding("COMPLETED", "done")),
    ])
    .await;
    let client = Client::discover(&stub.url, &Options::default()).await;
    assert_eq!(result_of(client.unwrap()).await, "done");
    assert_eq!(stub.methods()[1..], ["SendMessage", "GetTask", "GetTask"]);
    let configuration = &stub.seen()[1].body["params"]["configuration"];
    assert_eq!(configuration["returnImmediately"], true);
}

#[tokio::test]
async fn a_wait_is_reported_once() {
    let stub = Stub::start([
        events(None, &[snapshot("WORKING"), update("AUTH_REQUIRED")]),
        events(None, &[snapshot("AUTH_REQUIRED"), update("COMPLETED")]),
    ])
    .await;
    let mut follower = stub.client().start(hello()).await.unwrap();
    assert_eq!(settle(&mut follower).await.0, TaskState::AuthRequired);
    assert_eq!(settle(&mut follower).await.0, TaskState::Completed);
}

#[tokio::test]
async fn an_answered_question_is_not_taken_for_the_next_one() {
    let asking = snapshot("INPUT_REQUIRED");
    for (stream, state) in [
        (
            vec![asking.clone(), update("COMPLETED")],
            TaskState::Completed,
        ),
        (vec![asking], TaskState::InputRequired),
    ] {
        let stub = Stub::start([events(None, &stream)]).await;
        let mut answer = hello();
        answer.task_id = "t".into();
        let mut follower = stub.client().start(answer).await.unwrap();
        assert_eq!(settle(&mut follower).await.0, state);
    }
}

#[tokio::test]
async fn an_answer_without_a_task_is_the_reply() {
    let message = json!({"message": {"role": "ROLE_AGENT", "parts": [{"text": "hi"}]}});
    for reply in [
        events(None, std::slice::from_ref(&message)),
        result(message),
    ] {
        let stub = Stub::start([reply]).await;
        let mut follower = stub.client().start(hello()).await.unwrap();
        let reply = follower.settle(|_| {}).await.unwrap();
        assert!(matches!(reply, SendMessageResponse::Message(it) if it.text() == "hi"));
    }
}

#[tokio::test]
async fn a_stream_that_stays_silent_does_not_hide_the_end() {
    use futures::{StreamExt, stream};

    let first = json!({"jsonrpc": "2.0", "id": 1, "result": snapshot("WORKING")});
    let first = Ok::<_, std::io::Error>(format!("data: {first}\n\n"));
    let silent = axum::body::Body::from_stream(stream::iter([first]).chain(stream::pending()));
    let ended = std::iter::repeat_with(|| result(holding("COMPLETED", "done")));
    let replies = std::iter::once(crate::stub::event_stream(silent)).chain(ended.take(20));
    let stub = Stub::start(replies).await;
    let options = Options {
        timeout: Duration::from_secs(1),
        ..Options::default()
    };
    assert_eq!(
        result_of(Client::at(stub.url.clone(), &options).unwrap()).await,
        "done"
    );
}
