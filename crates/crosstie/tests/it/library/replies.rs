//! A direct message instead of a task.

use crosstie::{Agent, Context, Reply, Result};
use crosstie_a2a::client::{Client, Options, find_card};
use futures::StreamExt;
use serde_json::{Value, json};

use super::{file, note, restart, start};
use crate::harness::{self, TaskJson, text, until};

pub(super) fn agents() -> Vec<Agent> {
    vec![Agent::new("chat", chat)]
}

async fn chat(task: Context) -> Result<Reply> {
    note("runs", "once");
    match task.input().text().as_str() {
        "slow" => file("go").await,
        "status" => task.status("Thinking"),
        "task" => return Reply::task("Hello"),
        _ => {}
    }
    Reply::message("Hello")
}

async fn send(agent: &harness::Agent, message: &Value, at_once: bool) -> Value {
    let params = json!({"message": message, "configuration": {"returnImmediately": at_once}});
    agent.call("SendMessage", params).await.unwrap()
}

#[tokio::test]
async fn a_direct_reply_is_the_same_on_every_binding_and_after_a_kill() {
    let mut server = start().await;
    let (agent, message) = (server.agent("chat"), text("hi"));
    let events = agent.stream(message.clone()).await.rest().await;
    let [reply] = &events[..] else {
        panic!("not one event: {events:?}");
    };
    assert_eq!(reply["message"]["parts"], json!([{"text": "Hello"}]));
    assert_eq!(reply["message"]["role"], "ROLE_AGENT");
    assert_eq!(reply["message"].get("taskId"), None);

    restart(&mut server).await;
    assert_eq!(&send(&agent, &message, false).await, reply);
    assert_eq!(&send(&agent, &message, true).await, reply);
    let (address, options) = (agent.url.parse().unwrap(), Options::default());
    let mut card = find_card(&address, &options).await.unwrap();
    let interfaces = std::mem::take(&mut card.supported_interfaces);
    assert!(interfaces.len() >= 4, "three bindings, and 0.3");
    for interface in interfaces {
        card.supported_interfaces = vec![interface];
        let client = Client::from_card(&card, &address, &options).unwrap();
        let request = || serde_json::from_value(json!({"message": message})).unwrap();
        assert_eq!(&json!(client.send(request()).await.unwrap()), reply);
        let streamed = client.stream(request()).await.unwrap();
        let streamed = streamed.map(|event| json!(event.unwrap().body));
        assert_eq!(streamed.collect::<Vec<_>>().await, events);
    }
    assert_eq!(server.project.read("runs"), "once\n");

    let listed = agent.list(json!({"includeArtifacts": true})).await;
    let task = &listed["tasks"][0];
    assert_eq!((task.state(), &*task.result_text()), ("COMPLETED", "Hello"));
    assert_eq!(task["contextId"], reply["message"]["contextId"]);
    for at_once in [false, true] {
        assert!(send(&agent, &text("hi"), at_once).await["message"].is_object());
    }
}

#[tokio::test]
async fn a_task_that_has_shown_something_stays_a_task() {
    let server = start().await;
    let agent = server.agent("chat");
    for input in ["status", "task"] {
        assert_eq!(agent.send(text(input)).await.result_text(), "Hello");
        let mut stream = agent.stream(text(input)).await;
        assert_eq!(stream.task().await.state(), "SUBMITTED");
        let events = stream.rest().await;
        assert_eq!(events.last().unwrap()["statusUpdate"].state(), "COMPLETED");
    }
}

#[tokio::test]
async fn a_slow_agents_caller_gets_the_task_and_so_does_a_repeat() {
    let mut server = start().await;
    let (agent, message) = (server.agent("chat"), text("slow"));
    let task = agent.stream(message.clone()).await.task().await;
    restart(&mut server).await;
    assert_eq!(send(&agent, &message, true).await["task"].id(), task.id());
    server.project.write("go", "");
    assert_eq!(agent.send(message).await.result_text(), "Hello");
}

#[tokio::test]
async fn a_caller_who_blocks_gets_a_slow_reply_as_a_message() {
    let server = start().await;
    let (agent, message) = (server.agent("chat"), text("slow"));
    let (reply, ()) = tokio::join!(send(&agent, &message, false), async {
        until("the start", || !server.project.read("runs").is_empty()).await;
        // This one gets its task only when the time for a reply has run out.
        agent.start(text("slow")).await;
        server.project.write("go", "");
    });
    assert_eq!(reply["message"]["parts"][0]["text"], "Hello");
}

#[tokio::test]
async fn a_parent_gets_the_reply_as_its_childs_result() {
    let server = start().await;
    let task = server.agent("relay").send(text("hi")).await;
    assert_eq!(task.result_text(), "Hello");
}
