//! Following a task on a server of A2A 0.3.

use crosstie_a2a::client::{Client, Options};
use crosstie_a2a::{Part, SendMessageResponse};
use serde_json::{Value, json};

use crate::stub::{Stub, events, hello, plain, result};

fn task(state: &str, text: &str) -> Value {
    json!({
        "kind": "task",
        "id": "t",
        "contextId": "c",
        "status": {"state": state},
        "artifacts": [{"artifactId": "a", "parts": [{"kind": "text", "text": text}]}],
    })
}

#[tokio::test]
async fn a_task_whose_stream_is_lost_is_polled_and_never_subscribed_to() {
    let card = json!({"name": "old", "url": "/", "capabilities": {"streaming": true}});
    let stub = Stub::start([
        plain(card),
        events(None, &[task("working", "a")]),
        result(task("working", "ab")),
        result(task("completed", "abc")),
    ])
    .await;
    let client = Client::discover(&stub.url, &Options::default()).await;
    let mut follower = client.unwrap().start(hello()).await.unwrap();
    let Ok(SendMessageResponse::Task(task)) = follower.settle(|_| {}).await else {
        panic!("the task did not settle");
    };
    assert_eq!(task.artifacts[0].parts, [Part::text("abc")]);
    assert_eq!(
        stub.methods()[1..],
        ["message/stream", "tasks/get", "tasks/get"]
    );
}
