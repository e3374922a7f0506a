//! Runs the agents in the library's documentation, over a real socket.

use crosstie_a2a::client::{Client, Options};
use crosstie_a2a::{
    Message, Part, Payload, Role, SendMessageRequest, SendMessageResponse, TaskState,
};

use crate::{Agent, Context, Output, Result, Server};

/// [`converse_with`] a function.
pub fn converse<Fut, T>(function: fn(Context) -> Fut, messages: &[&str]) -> String
where
    Fut: Future<Output = Result<T>> + Send + 'static,
    T: Output,
{
    converse_with(Agent::new("example", function), messages)
}

/// Sends the messages to one task in turn, and gives its result, or its state with the reason.
pub fn converse_with(agent: Agent, messages: &[&str]) -> String {
    let runtime = tokio::runtime::Runtime::new().expect("a runtime can be had");
    let outcome = runtime.block_on(send_all(agent, messages));
    outcome.expect("the example can be served")
}

async fn send_all(agent: Agent, messages: &[&str]) -> anyhow::Result<String> {
    let folder = tempfile::tempdir()?;
    let server = Server::new().agent(agent).listen("127.0.0.1:0");
    let running = server.data_dir(folder.path()).start().await?;
    let client = Client::discover(&running.url().parse()?, &Options::default()).await?;
    let (mut task_id, mut outcome) = (String::new(), String::new());
    for text in messages {
        let request = SendMessageRequest {
            message: Some(Message {
                task_id: task_id.clone(),
                ..Message::new(Role::User, vec![Part::text(*text)])
            }),
            ..SendMessageRequest::default()
        };
        outcome = match client.send(request).await? {
            SendMessageResponse::Message(message) => format!("message: {}", message.text()),
            SendMessageResponse::Task(task) if task.status.state == TaskState::Completed => {
                let parts = task.artifacts.iter().flat_map(|artifact| &artifact.parts);
                parts.map(shown).collect()
            }
            SendMessageResponse::Task(task) => {
                task_id = task.id;
                let reason = task.status.message.unwrap_or_default().text();
                format!("{}: {reason}", task.status.state)
            }
        };
    }
    running.shutdown().await;
    Ok(outcome)
}

fn shown(part: &Part) -> &str {
    match &part.payload {
        Payload::Text(text) => text,
        Payload::Data(data) => data.as_str(),
        Payload::Raw(_) | Payload::Url(_) => "",
    }
}
