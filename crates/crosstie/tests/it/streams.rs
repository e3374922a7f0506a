//! Server-sent events.

use std::sync::Arc;

use crosstie::{Chunk, Context};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::harness::{Agent, Server, Stream, TaskJson, eventually, text};

const CONFIG: &str = r#"
server:
  keep_alive: 100ms
mcp:
  test: TEST_TOOLS
agents:
  echo: {description: Says it back, output: "${{ input.text }}"}
  asks: {description: Asks, steps: [{ask: "Well?"}]}
  slow:
    description: Works until the file `go` is there
    steps:
      - {tool: test.read, with: {key: a, hold: go}, status: Reading}
    output: all of it
  pays: {description: Needs approval, steps: [{tool: test.irreversible, with: {key: a}}], output: paid}
"#;

/// Each event in a word or two.
fn outline(events: &[Value]) -> Vec<String> {
    let outline = |event: &Value| match event.get("statusUpdate") {
        Some(update) => format!("{} {}", update.state(), update.status_text())
            .trim()
            .to_owned(),
        None => event["artifactUpdate"]["artifact"]["parts"][0]["text"]
            .as_str()
            .unwrap()
            .to_owned(),
    };
    events.iter().map(outline).collect()
}

#[tokio::test]
async fn under_load_the_artifact_comes_before_the_end() {
    let server = Server::start(CONFIG).await;
    let echo = server.agent("echo");
    join_all((0..200).map(async |n| {
        let mut stream = echo.stream(text(&n.to_string())).await;
        assert_eq!(stream.task().await.state(), "SUBMITTED");
        assert_eq!(
            outline(&stream.rest().await),
            [n.to_string(), "COMPLETED".into()]
        );
    }))
    .await;
}

#[tokio::test]
async fn a_quiet_stream_gets_comments_and_a_disconnect_cancels_nothing() {
    let server = Server::start(CONFIG).await;
    let slow = server.agent("slow");
    let task = slow.stream(text("dropped")).await.task().await;
    let mut stream = slow.stream(text("kept")).await;
    stream.task().await;
    assert_eq!(
        outline(&[stream.next().await.unwrap()]),
        ["WORKING Reading"]
    );
    while stream.comments < 3 {
        stream.line().await.unwrap();
    }
    server.project.write("go", "");
    assert_eq!(outline(&stream.rest().await), ["all of it", "COMPLETED"]);
    assert_eq!(
        slow.wait_for(&task, "COMPLETED").await.result_text(),
        "all of it"
    );
}

#[tokio::test]
async fn a_send_stream_ends_at_a_question_and_a_subscription_does_not() {
    let mut server = Server::start(CONFIG).await;
    let asks = server.agent("asks");
    let mut stream = asks.stream(text("hi")).await;
    let task = stream.task().await;
    assert_eq!(outline(&stream.rest().await), ["INPUT_REQUIRED Well?"]);

    server.restart().await;
    let mut subscription = asks.subscribe(&task).await;
    assert_eq!(subscription.task().await.state(), "INPUT_REQUIRED");
    let mut answer = text("yes");
    answer["taskId"] = task["id"].clone();
    let mut stream = asks.stream(answer).await;
    assert_eq!(stream.task().await["contextId"], task["contextId"]);
    assert_eq!(outline(&stream.rest().await), ["yes", "COMPLETED"]);
    assert_eq!(
        outline(&subscription.rest().await),
        ["WORKING", "yes", "COMPLETED"]
    );
}

#[tokio::test]
async fn a_send_stream_stays_open_while_a_person_decides() {
    let server = Server::start(CONFIG).await;
    let mut stream = server.agent("pays").stream(text("hi")).await;
    stream.task().await;
    server
        .rule(&server.next_item().await, "approve", json!({}))
        .await;
    let events = outline(&stream.rest().await);
    assert!(
        events
            .iter()
            .any(|event| event.starts_with("AUTH_REQUIRED")),
        "{events:?}"
    );
    assert_eq!(events[events.len() - 3..], ["WORKING", "paid", "COMPLETED"]);
}

#[tokio::test]
async fn last_event_id_gives_exactly_what_was_missed_also_across_a_restart() {
    let mut server = Server::start(CONFIG).await;
    let slow = server.agent("slow");
    let mut stream = slow.stream(text("hi")).await;
    let task = stream.task().await;
    let resume = |id: u64| {
        slow.request("SubscribeToTask", json!({"id": task["id"]}))
            .header("Last-Event-ID", id)
    };
    server.restart().await;
    let mut early = Stream::open(resume(stream.last_id)).await;
    server.project.write("go", "");
    let expected = ["WORKING Reading", "all of it", "COMPLETED"];
    assert_eq!(outline(&early.rest().await), expected);
    assert_eq!(
        outline(&Stream::open(resume(stream.last_id)).await.rest().await),
        expected
    );
    for (id, code) in [(early.last_id, -32004), (early.last_id + 1, -32602)] {
        let reply: Value = resume(id).send().await.unwrap().json().await.unwrap();
        assert_eq!(reply["error"]["code"], code);
    }
}

#[tokio::test]
async fn no_character_in_an_event_can_be_taken_for_a_line_break() {
    let server = Server::start(CONFIG).await;
    let breaks = "a\r\n\u{85}\u{2028}\u{2029}b";
    let request = || {
        server
            .agent("echo")
            .request("SendStreamingMessage", json!({"message": text(breaks)}))
    };
    assert!(
        request()
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
            .is_ascii()
    );
    assert_eq!(
        outline(&Stream::open(request()).await.rest().await[1..]),
        [breaks, "COMPLETED"]
    );
}

/// Counts to the number that it is sent, in wide chunks, each when the test lets it.
async fn count(task: Context, permits: Arc<Semaphore>) -> crosstie::Result<()> {
    for n in 1..=task.input().data::<u32>()? {
        permits.acquire().await?.forget();
        task.chunk("count", format!("{n:<50000}"), Chunk::Next)?;
        tokio::task::yield_now().await;
    }
    Ok(())
}

async fn counter(folder: &std::path::Path, permits: &Arc<Semaphore>) -> Agent {
    let permits = Arc::clone(permits);
    let counter = crosstie::Agent::new("counter", move |task| count(task, permits.clone()));
    let server = crosstie::Server::new().agent(counter).listen("127.0.0.1:0");
    let running = server.data_dir(folder).start().await.unwrap();
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    Agent::new(http, format!("{}/agents/counter", running.url()))
}

fn numbers(text: &str) -> Vec<u32> {
    let numbers = text.split_whitespace();
    numbers.map(|n| n.parse().unwrap()).collect()
}

#[tokio::test]
async fn a_snapshot_and_the_later_events_give_each_chunk_once() {
    let (folder, permits) = (tempfile::tempdir().unwrap(), Arc::new(Semaphore::new(10)));
    let agent = counter(folder.as_ref(), &permits).await;
    let mut first = agent.stream(text("50")).await;
    let task = first.task().await;
    first.next().await;
    let chunk = first.next().await.unwrap();
    assert_eq!(
        chunk["artifactUpdate"].get("append"),
        None,
        "a first chunk starts its artifact"
    );
    drop(first);

    permits.add_permits(20);
    let mut second = agent.subscribe(&task).await;
    permits.add_permits(20);
    let mut seen = second.task().await.result_text();
    let mut later = outline(&second.rest().await);
    assert_eq!(later.pop().unwrap(), "COMPLETED");
    seen.extend(later);
    assert_eq!(numbers(&seen), (1..=50).collect::<Vec<_>>());
    let task = agent.get(&task).await;
    assert_eq!(
        (
            task["artifacts"].as_array().unwrap().len(),
            task.result_text()
        ),
        (1, seen)
    );
}

#[tokio::test]
async fn a_slow_reader_holds_nobody_back_and_misses_nothing() {
    let (folder, permits) = (tempfile::tempdir().unwrap(), Arc::new(Semaphore::new(0)));
    let agent = counter(folder.as_ref(), &permits).await;
    // Far more than the sockets between them hold.
    let mut slow = agent.stream(text("300")).await;
    permits.add_permits(300);
    eventually("the end", async || {
        let listed = agent.list(json!({})).await;
        (listed["tasks"][0].state() == "COMPLETED").then_some(())
    })
    .await;
    let mut events = slow.rest().await;
    events.retain(|event| event.get("artifactUpdate").is_some());
    assert_eq!(
        numbers(&outline(&events).concat()),
        (1..=300).collect::<Vec<_>>()
    );
}
