use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::protojson::{self, is_false, object, or_default};
use super::{Json, Message, Part, Role, Timestamp};

/// A unit of work, and what has come of it so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Task {
    /// Chosen by the server.
    #[serde(deserialize_with = "or_default")]
    pub id: String,
    /// The conversation that it belongs to.
    #[serde(alias = "context_id", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub context_id: String,
    /// Where it stands.
    #[serde(deserialize_with = "or_default")]
    pub status: TaskStatus,
    /// What it has produced.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    /// The turns so far, oldest first.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Message>,
    /// Anything else that the server attached.
    #[serde(deserialize_with = "object")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
}

impl Task {
    /// A message from the caller to this task. It names the context too, as some servers need.
    pub fn answer(&self, parts: Vec<Part>) -> Message {
        Message {
            task_id: self.id.clone(),
            context_id: self.context_id.clone(),
            ..Message::new(Role::User, parts)
        }
    }

    /// Keeps only the latest `length` messages of the history; all of them for `None`.
    pub fn limit_history(&mut self, length: Option<usize>) {
        if let Some(length) = length {
            self.history
                .drain(..self.history.len().saturating_sub(length));
        }
    }

    /// Takes in an artifact update. A chunk for an artifact that is not there yet starts it.
    pub fn put_artifact(&mut self, artifact: Artifact, append: bool) {
        let mut newest_first = self.artifacts.iter_mut().rev();
        match newest_first.find(|known| known.artifact_id == artifact.artifact_id) {
            Some(known) if append => known.parts.extend(artifact.parts),
            Some(known) => *known = artifact,
            None => self.artifacts.push(artifact),
        }
    }
}

/// A task's state, with the reason for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TaskStatus {
    /// The state.
    pub state: TaskState,
    /// Progress, a question, or the reason for a wait or a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<Message>,
    /// When the status was set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<Timestamp>,
}

/// The states of a task. The discriminants are the protocol's numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TaskState {
    /// Not set.
    #[default]
    Unspecified,
    /// Accepted, and not yet begun.
    Submitted,
    /// Under way.
    Working,
    /// Done.
    Completed,
    /// Tried, and failed.
    Failed,
    /// Called off.
    Canceled,
    /// Waiting for the caller's next message.
    InputRequired,
    /// Refused by the agent.
    Rejected,
    /// Waiting for a credential or an approval.
    AuthRequired,
}

impl TaskState {
    /// Every state, at the index of its number.
    pub const ALL: [Self; 9] = [
        Self::Unspecified,
        Self::Submitted,
        Self::Working,
        Self::Completed,
        Self::Failed,
        Self::Canceled,
        Self::InputRequired,
        Self::Rejected,
        Self::AuthRequired,
    ];
    const NAMES: [&str; 9] = [
        "TASK_STATE_UNSPECIFIED",
        "TASK_STATE_SUBMITTED",
        "TASK_STATE_WORKING",
        "TASK_STATE_COMPLETED",
        "TASK_STATE_FAILED",
        "TASK_STATE_CANCELED",
        "TASK_STATE_INPUT_REQUIRED",
        "TASK_STATE_REJECTED",
        "TASK_STATE_AUTH_REQUIRED",
    ];
    const WORDS: [&str; 9] = [
        "unknown",
        "submitted",
        "working",
        "completed",
        "failed",
        "canceled",
        "input-required",
        "rejected",
        "auth-required",
    ];

    /// The protocol's name for it, such as `TASK_STATE_WORKING`.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// Whether the task has ended for good.
    pub fn is_terminal(self) -> bool {
        matches!(
            self,
            Self::Completed | Self::Failed | Self::Canceled | Self::Rejected
        )
    }

    /// Whether the task waits for someone.
    pub fn is_interrupted(self) -> bool {
        matches!(self, Self::InputRequired | Self::AuthRequired)
    }

    /// Whether a blocking send returns in this state.
    pub fn is_settled(self) -> bool {
        self.is_terminal() || self.is_interrupted()
    }

    /// Whether the state is not set.
    pub fn is_unspecified(&self) -> bool {
        *self == Self::Unspecified
    }
}

/// Writes the state as people say it, such as `input-required`.
impl fmt::Display for TaskState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::WORDS[*self as usize])
    }
}

/// Reads the state as people say it, or by the protocol's name.
impl FromStr for TaskState {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_named = |state: &Self| {
            text == Self::WORDS[*state as usize] || text == Self::NAMES[*state as usize]
        };
        let state = Self::ALL.into_iter().find(is_named);
        state.ok_or_else(|| format!("expected one of {}", Self::WORDS[1..].join(", ")))
    }
}

impl Serialize for TaskState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for TaskState {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        protojson::enumeration(deserializer, &Self::NAMES).map(|number| Self::ALL[number])
    }
}

/// A result of a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Artifact {
    /// Unique within the task.
    #[serde(alias = "artifact_id", deserialize_with = "or_default")]
    pub artifact_id: String,
    /// A name for people.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// A description for people.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// What it holds.
    #[serde(deserialize_with = "or_default")]
    pub parts: Vec<Part>,
    /// Anything else that the agent attached.
    #[serde(deserialize_with = "object")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    /// The URIs of the extensions that it uses.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
}

/// A task has a new status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TaskStatusUpdateEvent {
    /// The task.
    #[serde(alias = "task_id", deserialize_with = "or_default")]
    pub task_id: String,
    /// The task's conversation.
    #[serde(alias = "context_id", deserialize_with = "or_default")]
    pub context_id: String,
    /// The new status.
    #[serde(deserialize_with = "or_default")]
    pub status: TaskStatus,
    /// Anything else that the server attached.
    #[serde(deserialize_with = "object")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
}

/// A task has produced an artifact, or a chunk of one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TaskArtifactUpdateEvent {
    /// The task.
    #[serde(alias = "task_id", deserialize_with = "or_default")]
    pub task_id: String,
    /// The task's conversation.
    #[serde(alias = "context_id", deserialize_with = "or_default")]
    pub context_id: String,
    /// The artifact or chunk.
    #[serde(deserialize_with = "or_default")]
    pub artifact: Artifact,
    /// Whether it extends the artifact of that id, rather than replacing it.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "is_false")]
    pub append: bool,
    /// Whether the artifact is now whole.
    #[serde(alias = "last_chunk", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "is_false")]
    pub last_chunk: bool,
    /// Anything else that the server attached.
    #[serde(deserialize_with = "object")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
}
