//! What a caller can see of a task, as a sequence. The first event has sequence number 1.

mod stored;

use std::collections::HashMap;

use crosstie_a2a::{
    Artifact, Json, Message, Part, StreamResponse, Task, TaskArtifactUpdateEvent, TaskState,
    TaskStatus, TaskStatusUpdateEvent, Timestamp,
};
use serde::Serialize;

pub(crate) use self::stored::{decode, encode};
use crate::Content;
use crate::reaction::Reacted;
use crate::store::Head;

/// Messages are kept without the ids of their task and context, which [`address`] puts back.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Event {
    /// The message that started the task.
    Submitted { message: Message, at: Timestamp },
    /// A later message from the caller.
    Message(Message),
    Status {
        status: TaskStatus,
        /// Progress of one branch, while the status is about another that waits.
        progress: Option<String>,
    },
    Artifact {
        artifact: Artifact,
        append: bool,
        last_chunk: bool,
    },
    /// Progress of one branch, kept for when the question of another has been answered.
    Held(String),
    /// The caller gets the result as a message, and not the task.
    Replied,
    /// What the caller did about a wait.
    Reacted(Reacted),
}

impl Event {
    /// The event as a stream carries it. Streams do not repeat the caller's messages.
    pub(crate) fn into_response(self, head: &Head) -> Option<StreamResponse> {
        let (task_id, context_id) = (head.id.to_string(), head.context_id.clone());
        match self {
            Self::Submitted { .. }
            | Self::Message(_)
            | Self::Held(_)
            | Self::Replied
            | Self::Reacted(_) => None,
            Self::Status {
                mut status,
                progress,
            } => {
                status.message = status.message.map(|it| address(it, &task_id, &context_id));
                let metadata = progress.map(|text| serde_json::json!({ "progress": text }));
                Some(StreamResponse::StatusUpdate(TaskStatusUpdateEvent {
                    task_id,
                    context_id,
                    status,
                    metadata: metadata.map(Json::from),
                }))
            }
            Self::Artifact {
                artifact,
                append,
                last_chunk,
            } => Some(StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
                task_id,
                context_id,
                artifact,
                append,
                last_chunk,
                metadata: None,
            })),
        }
    }
}

fn address(mut message: Message, task_id: &str, context_id: &str) -> Message {
    task_id.clone_into(&mut message.task_id);
    context_id.clone_into(&mut message.context_id);
    message
}

/// The task that these events add up to. Its history is the caller's messages and the questions.
pub(crate) fn fold(head: &Head, events: impl IntoIterator<Item = Event>) -> Task {
    let mut task = Task {
        id: head.id.to_string(),
        context_id: head.context_id.clone(),
        ..Task::default()
    };
    for event in events {
        match event {
            Event::Submitted { message, at } => {
                task.history.push(message);
                task.status.state = TaskState::Submitted;
                task.status.timestamp = Some(at);
            }
            Event::Message(message) => task.history.push(message),
            Event::Status { status, .. } => {
                if status.state == TaskState::InputRequired {
                    task.history.extend(status.message.clone());
                }
                task.status = status;
            }
            Event::Artifact {
                artifact, append, ..
            } => task.put_artifact(artifact, append),
            Event::Held(_) | Event::Replied | Event::Reacted(_) => {}
        }
    }
    let (id, context_id) = (&task.id, &task.context_id);
    task.history = task
        .history
        .into_iter()
        .map(|it| address(it, id, context_id))
        .collect();
    task.status.message = task.status.message.map(|it| address(it, id, context_id));
    task
}

/// All artifacts as one content, in which the chunks of a text have become that text again.
pub(crate) fn result(events: &[Event]) -> Content {
    let mut places = HashMap::new();
    let mut artifacts: Vec<Vec<&[Part]>> = Vec::new();
    for event in events {
        if let Event::Artifact {
            artifact, append, ..
        } = event
        {
            let place = *places
                .entry(&artifact.artifact_id)
                .or_insert(artifacts.len());
            artifacts.resize_with(places.len(), Vec::new);
            if !append {
                artifacts[place].clear();
            }
            artifacts[place].push(&artifact.parts);
        }
    }
    let parts = artifacts.iter().flat_map(|chunks| match chunks[..] {
        [whole] => whole.to_vec(),
        _ => Content::from_appended(&chunks.concat()).parts,
    });
    parts.collect::<Vec<_>>().into()
}

/// Adds a value to the journal, which is JSON Lines.
pub(crate) fn write_line(column: &mut Vec<u8>, value: &impl Serialize) {
    column.reserve(if column.is_empty() { 256 } else { 0 });
    serde_json::to_writer(&mut *column, value).expect("our types have only string keys");
    column.push(b'\n');
}

pub(crate) fn encoded(value: &impl Serialize) -> Vec<u8> {
    let mut line = Vec::new();
    write_line(&mut line, value);
    line
}

pub(crate) fn read_lines<T: serde::de::DeserializeOwned>(
    column: &[u8],
) -> impl Iterator<Item = serde_json::Result<T>> {
    serde_json::Deserializer::from_slice(column).into_iter()
}
