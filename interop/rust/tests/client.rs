//! `a2a-client-lf` on each binding, against the binary that `CROSSTIE_BIN` names.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use a2a::{
    CancelTaskRequest, Message, Part, Role, SendMessageRequest, SendMessageResponse,
    StreamResponse, Task, TaskState, error_code,
};
use a2a_client::agent_card::AgentCardResolver;
use a2a_client::{A2AClient, A2AClientFactory, Transport};
use futures::TryStreamExt;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

const CONFIG: &str = r#"
server:
  listen: 127.0.0.1:0
agents:
  other:
    description: Makes the tenant matter
    output: wrong agent
  greeter:
    description: Asks for a name
    steps:
      - {id: name, ask: "Who are you?"}
    output: Hello, ${{ steps.name.text }}
"#;

type Client = A2AClient<Box<dyn Transport>>;

#[tokio::test]
async fn over_jsonrpc() {
    converse_over("JSONRPC").await;
}

#[tokio::test]
async fn over_rest() {
    converse_over("HTTP+JSON").await;
}

#[tokio::test]
async fn over_grpc() {
    converse_over("GRPC").await;
}

async fn converse_over(binding: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("crosstie.yaml"), CONFIG).unwrap();
    let binary = std::env::var("CROSSTIE_BIN").expect("set CROSSTIE_BIN to the binary's full path");
    let mut server = Command::new(binary)
        .args(["serve", "--json"])
        .current_dir(&folder)
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let test = async {
        let mut announcement = String::new();
        let announcement = loop {
            announcement += &lines.next_line().await.unwrap().unwrap();
            if let Ok(whole) = serde_json::from_str::<Value>(&announcement) {
                break whole;
            }
        };
        converse(&connect(announcement["url"].as_str().unwrap(), binding).await).await;
    };
    let patience = Duration::from_secs(60);
    tokio::time::timeout(patience, test).await.unwrap();
}

async fn connect(url: &str, binding: &str) -> Client {
    let address = format!("{url}/agents/greeter");
    let card = AgentCardResolver::new(None).resolve(&address).await;
    let factory = A2AClientFactory::builder()
        .register(Arc::new(a2a_grpc::GrpcTransportFactory::new()))
        .preferred_bindings(vec![binding.into()])
        .build();
    let chosen = factory
        .create_from_card_with_interface(&card.unwrap())
        .await;
    let (client, interface) = chosen.unwrap();
    assert_eq!(interface.protocol_binding, binding);
    client
}

async fn converse(client: &Client) {
    let events = client.send_streaming_message(&saying("Hi")).await.unwrap();
    let events: Vec<_> = events.try_collect().await.unwrap();
    let [
        StreamResponse::Task(task),
        ..,
        StreamResponse::StatusUpdate(last),
    ] = &events[..]
    else {
        panic!("expected a task and its updates: {events:?}");
    };
    assert_eq!(last.status.state, TaskState::InputRequired);
    let question = last.status.message.as_ref().unwrap();
    assert_eq!(question.text(), Some("Who are you?"));

    let mut answer = saying("Zoë");
    answer.message.task_id = Some(task.id.clone());
    let done = send(client, answer).await;
    assert_eq!(done.status.state, TaskState::Completed);
    let result = &done.artifacts.unwrap()[0].parts[0];
    assert_eq!(result.as_text(), Some("Hello, Zoë"));

    let waiting = send(client, saying("Hi")).await;
    let query = serde_json::from_value(json!({"status": "TASK_STATE_INPUT_REQUIRED"})).unwrap();
    let listed = client.list_tasks(&query).await.unwrap().tasks;
    assert!(matches!(&listed[..], [only] if only.id == waiting.id));

    let cancel = CancelTaskRequest {
        id: waiting.id,
        metadata: None,
        tenant: None,
    };
    let canceled = client.cancel_task(&cancel).await.unwrap();
    assert_eq!(canceled.status.state, TaskState::Canceled);
    let again = client.cancel_task(&cancel).await.unwrap_err();
    assert_eq!(again.code, error_code::TASK_NOT_CANCELABLE);
}

fn saying(text: &str) -> SendMessageRequest {
    SendMessageRequest {
        message: Message::new(Role::User, vec![Part::text(text)]),
        configuration: None,
        metadata: None,
        tenant: None,
    }
}

async fn send(client: &Client, request: SendMessageRequest) -> Task {
    match client.send_message(&request).await.unwrap() {
        SendMessageResponse::Task(task) => task,
        other => panic!("expected a task: {other:?}"),
    }
}
