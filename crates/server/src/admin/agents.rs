//! The agents, what they use, and the operator's messages to them.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use crosstie_a2a::{
    Message, Part, Role, SendMessageConfiguration, SendMessageRequest, SendMessageResponse,
};
use crosstie_engine::Caller;
use crosstie_engine::map::{AgentProfile, Map};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{Body, Operator, Path, Reply};
use crate::Options;
use crate::reply::Refusal;
use crate::routes::App;

#[derive(Deserialize, JsonSchema)]
pub(super) struct AgentPath {
    /// An agent, even a private one, or a peer.
    name: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Sending {
    /// What the message says.
    parts: Vec<Part>,
    /// Makes a repeat of the request the same message.
    message_id: Option<String>,
    /// The operator's task whose question this answers.
    task_id: Option<String>,
    /// The conversation that it continues.
    context_id: Option<String>,
}

/// Where a message went.
#[derive(Serialize, JsonSchema)]
pub(super) struct Sent {
    /// The task that took it. Absent if the agent replied without one.
    task_id: Option<String>,
    /// Its conversation.
    context_id: String,
    /// What the agent replied, if it did so without a task.
    reply: Vec<Part>,
}

/// Who the operator is to agents: the same as when `crosstie send` calls them.
pub(crate) fn sender(options: &Options) -> Caller {
    match options.auth {
        Some(_) => Caller::operator(),
        None => Caller::local(),
    }
}

pub(super) async fn list(_: Operator, State(app): State<Arc<App>>) -> Reply<Vec<AgentProfile>> {
    Reply(AgentProfile::of_all(&app.engine.agents()[..]))
}

pub(super) async fn map(_: Operator, State(app): State<Arc<App>>) -> Reply<Map> {
    Reply(app.engine.map(&app.options.trust.pins).await)
}

pub(super) async fn send(
    _: Operator,
    State(app): State<Arc<App>>,
    Path(AgentPath { name }): Path<AgentPath>,
    Body(sending): Body<Sending>,
) -> Result<Reply<Sent>, Refusal> {
    if !app.engine.agents().iter().any(|agent| agent.name == name) {
        let message = format!("there is no agent named {name:.80}");
        return Err(Refusal::new(StatusCode::NOT_FOUND, message));
    }
    let fresh = Message::new(Role::User, sending.parts);
    let request = SendMessageRequest {
        message: Some(Message {
            message_id: sending.message_id.unwrap_or(fresh.message_id),
            task_id: sending.task_id.unwrap_or_default(),
            context_id: sending.context_id.unwrap_or_default(),
            ..fresh
        }),
        configuration: Some(SendMessageConfiguration {
            return_immediately: true,
            ..SendMessageConfiguration::default()
        }),
        ..SendMessageRequest::default()
    };
    let caller = sender(&app.options);
    let sent = match app.engine.send(&caller, &name, request).await? {
        SendMessageResponse::Task(task) => Sent {
            task_id: Some(task.id),
            context_id: task.context_id,
            reply: Vec::new(),
        },
        SendMessageResponse::Message(message) => Sent {
            task_id: None,
            context_id: message.context_id,
            reply: message.parts,
        },
    };
    Ok(Reply(sent))
}
