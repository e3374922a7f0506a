//! Server-sent events.

use std::sync::Arc;
use std::time::Duration;

use crosstie_agents::egress::Egress;
use crosstie_agents::push::Webhooks;
use crosstie_engine::{Chunk, Content, Context, Engine, Failure, Registration, Setup};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::harness::{Agent, Server, Stream, TaskJson, text};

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

/// Counts to the number that it is sent, in chunks, each when the test lets it.
struct Counter(Arc<Semaphore>);

#[async_trait::async_trait]
impl crosstie_engine::Agent for Counter {
    async fn run(&self, task: Context) -> Result<Content, Failure> {
        for n in 1..=task.input().text().parse().unwrap() {
            self.0.acquire().await.unwrap().forget();
            task.artifact("count", format!("{n:0>4} ").repeat(200).into(), Chunk::Next);
            tokio::task::yield_now().await;
        }
        Ok(Content::default())
    }
}

impl crosstie_engine::Toolbox for Counter {
    fn find(&self, name: &str) -> Result<Arc<dyn crosstie_engine::Callee>, Failure> {
        Err(Failure::permanent(format!("there is no tool {name}")))
    }
}

async fn counter(folder: &std::path::Path, permits: &Arc<Semaphore>) -> (Engine, Agent) {
    let counter = Arc::new(Counter(Arc::clone(permits)));
    let setup = Setup {
        store: Arc::new(crosstie_store::Sqlite::open(folder).unwrap()),
        agents: vec![Registration {
            name: "counter".into(),
            card: Default::default(),
            private: false,
            definition: None,
            agent: counter.clone(),
        }],
        toolbox: counter,
        compiler: None,
        courier: Arc::new(Webhooks(Arc::new(Egress::new(Default::default())))),
        vault: crosstie_engine::Vault::new(&[0; 32]),
        settings: Default::default(),
    };
    let engine = Engine::start(setup).await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let options = crosstie_server::Options {
        a2a_versions: crosstie_a2a::Version::ALL.into(),
        public_url: url.parse().unwrap(),
        keep_alive: Duration::from_secs(3),
        operator_token: "unused".into(),
        request_body: 4096,
        json_depth: 64,
    };
    let router = crosstie_server::router(engine.clone(), options);
    let port = crosstie_server::Port {
        listener,
        tls: None,
        keep_alive: Duration::from_secs(3),
    };
    tokio::spawn(crosstie_server::serve(port, router, std::future::pending()));
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    (engine, Agent::new(http, format!("{url}/agents/counter")))
}

fn numbers(text: &str) -> Vec<u32> {
    let mut numbers: Vec<_> = text
        .split_whitespace()
        .map(|n| n.parse().unwrap())
        .collect();
    assert_eq!(numbers.len() % 200, 0);
    numbers = numbers.into_iter().step_by(200).collect();
    numbers
}

#[tokio::test]
async fn a_snapshot_and_the_later_events_give_each_chunk_once() {
    let (folder, permits) = (tempfile::tempdir().unwrap(), Arc::new(Semaphore::new(10)));
    let (_engine, agent) = counter(folder.as_ref(), &permits).await;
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
    let (engine, agent) = counter(folder.as_ref(), &permits).await;
    let task = agent.start(text("300")).await;
    let mut slow = engine.watch(task.id()).await.unwrap();
    permits.add_permits(300);
    agent.wait_for(&task, "COMPLETED").await;
    let mut events = Vec::new();
    while let Some(update) = slow.next().await {
        events.push(serde_json::from_str::<Value>(update.unwrap().json()).unwrap());
    }
    events.retain(|event| event.get("artifactUpdate").is_some());
    assert_eq!(
        numbers(&outline(&events).concat()),
        (1..=300).collect::<Vec<_>>()
    );
}
