//! An A2A agent that does not stream, and answers each message at once.

use std::sync::{Arc, PoisonError};

use axum::Json;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::http::header::HOST;
use crosstie_a2a::{
    Artifact, ErrorKind, Message, Part, Role, Task, TaskState, TaskStatus, Timestamp, VERSION,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Rpc, StandIns};
use crate::testing::case::Reply;
use crate::testing::pattern::of_content;
use crate::testing::script::{Kind, Request};

pub(super) async fn card(
    State(stand_ins): State<Arc<StandIns>>,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Json<Value> {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    let skills = stand_ins.case.skills.get(&name).into_iter().flatten();
    let skills = skills.map(|id| json!({"id": id, "name": id, "description": id, "tags": [id]}));
    Json(json!({
        "name": name,
        "description": name,
        "version": "0",
        "supportedInterfaces": [{
            "url": format!("http://{}/peers/{name}", host.unwrap_or_default()),
            "protocolBinding": "JSONRPC",
            "protocolVersion": VERSION,
        }],
        "capabilities": {},
        "defaultInputModes": ["*/*"],
        "defaultOutputModes": ["*/*"],
        "skills": Vec::from_iter(skills),
    }))
}

pub(super) async fn answer(
    State(stand_ins): State<Arc<StandIns>>,
    Path(name): Path<String>,
    Json(rpc): Json<Rpc>,
) -> Answer {
    let mut tasks = stand_ins
        .tasks
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    let known = rpc.params["id"].as_str().and_then(|id| tasks.get_mut(id));
    match (rpc.method.as_str(), known) {
        ("SendMessage", _) => {
            let message = Message::deserialize(&rpc.params["message"]).unwrap_or_default();
            let (reply, parts) = stand_ins.reply(Request {
                kind: Kind::Peer,
                name,
                input: of_content(&message.parts),
                identity: message.message_id.clone(),
            })?;
            let id = match message.task_id.as_str() {
                "" => format!("task-{}", tasks.len() + 1),
                id => id.to_owned(),
            };
            let task = tasks.entry(id.clone()).or_default();
            (task.id, task.context_id) = (id.clone(), id);
            task.history.push(message);
            go_on(task, reply, parts);
            rpc.result(json!({ "task": task }))
        }
        ("GetTask", Some(task)) => rpc.result(task),
        ("CancelTask", Some(task)) => {
            task.status.state = TaskState::Canceled;
            rpc.result(task)
        }
        ("GetTask" | "CancelTask", None) => {
            rpc.error(ErrorKind::TaskNotFound.code(), "no such task")
        }
        _ => rpc.unknown(),
    }
}

fn go_on(task: &mut Task, reply: Reply, parts: Vec<Part>) {
    let (state, words) = match (reply.ask, reply.reject, reply.error) {
        (Some(question), ..) => (TaskState::InputRequired, Some(question)),
        (_, Some(reason), _) => (TaskState::Rejected, Some(reason)),
        (.., Some(reason)) => (TaskState::Failed, Some(reason)),
        _ => (TaskState::Completed, None),
    };
    task.status = TaskStatus {
        state,
        message: words.map(|words| Message::new(Role::Agent, vec![Part::text(words)])),
        timestamp: Some(Timestamp::now()),
    };
    if !parts.is_empty() {
        task.artifacts.push(Artifact {
            artifact_id: "result".into(),
            parts,
            ..Artifact::default()
        });
    }
}
