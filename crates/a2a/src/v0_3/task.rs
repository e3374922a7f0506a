//! Messages, tasks and their updates: the fields of 1.0, with a `kind` and enums in plain words.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Translate, translate_with};
use crate::protojson::{object, or_default};
use crate::{
    Artifact, Json, Message, Part, Role, Task, TaskArtifactUpdateEvent, TaskState, TaskStatus,
    TaskStatusUpdateEvent, Timestamp,
};

translate_with! {
    Role => RoleForm,
    Message => MessageForm,
    Task => TaskForm,
    TaskStatus => StatusForm,
    Artifact => ArtifactForm,
    TaskStatusUpdateEvent => StatusUpdateForm,
    TaskArtifactUpdateEvent => ArtifactUpdateForm,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Role", rename_all = "lowercase")]
enum RoleForm {
    User,
    Agent,
    #[serde(rename = "agent", skip_deserializing)]
    Unspecified,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Message", tag = "kind", rename = "message")]
#[serde(default = "Default::default", rename_all = "camelCase")]
struct MessageForm {
    #[serde(alias = "message_id", deserialize_with = "or_default")]
    message_id: String,
    #[serde(alias = "context_id", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    context_id: String,
    #[serde(alias = "task_id", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    task_id: String,
    #[serde(with = "Translate")]
    role: Role,
    #[serde(with = "Translate")]
    parts: Vec<Part>,
    #[serde(deserialize_with = "object", skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    extensions: Vec<String>,
    #[serde(alias = "reference_task_ids")]
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    reference_task_ids: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Task", tag = "kind", rename = "task")]
#[serde(default = "Default::default", rename_all = "camelCase")]
struct TaskForm {
    id: String,
    #[serde(deserialize_with = "or_default")]
    context_id: String,
    #[serde(with = "Translate")]
    status: TaskStatus,
    #[serde(with = "Translate", skip_serializing_if = "Vec::is_empty")]
    artifacts: Vec<Artifact>,
    #[serde(with = "Translate", skip_serializing_if = "Vec::is_empty")]
    history: Vec<Message>,
    #[serde(deserialize_with = "object", skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TaskStatus", default = "Default::default")]
struct StatusForm {
    #[serde(with = "Translate")]
    state: TaskState,
    #[serde(with = "Translate", skip_serializing_if = "Option::is_none")]
    message: Option<Message>,
    #[serde(deserialize_with = "time", skip_serializing_if = "Option::is_none")]
    timestamp: Option<Timestamp>,
}

/// 0.3 asks only for ISO 8601, and many agents leave the zone out.
fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    let text: String = or_default(deserializer)?;
    Ok(text.parse().or_else(|_| format!("{text}Z").parse()).ok())
}

impl Translate for TaskState {
    fn serialize<S: Serializer>(state: &Self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(state)
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = String::deserialize(deserializer)?;
        word.parse().map_err(de::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(
    remote = "Artifact",
    default = "Default::default",
    rename_all = "camelCase"
)]
struct ArtifactForm {
    #[serde(deserialize_with = "or_default")]
    artifact_id: String,
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
    #[serde(with = "Translate")]
    parts: Vec<Part>,
    #[serde(deserialize_with = "object", skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    extensions: Vec<String>,
}

/// Without `final`, which belongs to a stream: see [`StreamEvent`](super::StreamEvent).
#[derive(Serialize, Deserialize)]
#[serde(remote = "TaskStatusUpdateEvent", tag = "kind")]
#[serde(
    rename = "status-update",
    default = "Default::default",
    rename_all = "camelCase"
)]
struct StatusUpdateForm {
    task_id: String,
    #[serde(deserialize_with = "or_default")]
    context_id: String,
    #[serde(with = "Translate")]
    status: TaskStatus,
    #[serde(deserialize_with = "object", skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TaskArtifactUpdateEvent", tag = "kind")]
#[serde(
    rename = "artifact-update",
    default = "Default::default",
    rename_all = "camelCase"
)]
struct ArtifactUpdateForm {
    task_id: String,
    #[serde(deserialize_with = "or_default")]
    context_id: String,
    #[serde(with = "Translate")]
    artifact: Artifact,
    #[serde(deserialize_with = "or_default")]
    append: bool,
    #[serde(deserialize_with = "or_default")]
    last_chunk: bool,
    #[serde(deserialize_with = "object", skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
}
