//! The requests and responses of the protocol's operations.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::protojson::{int32, is_false, object, or_default};
use super::{
    Json, Message, Task, TaskArtifactUpdateEvent, TaskState, TaskStatusUpdateEvent, Timestamp,
    Version,
};

/// Starts a task, or answers one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SendMessageRequest {
    /// The routing value of the interface that the client chose.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tenant: String,
    /// The message. It is required.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<Message>,
    /// How to reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub configuration: Option<SendMessageConfiguration>,
    /// Anything else that the client attached.
    #[serde(deserialize_with = "object")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
}

/// How a client wants its message handled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SendMessageConfiguration {
    /// The media types that the client can use.
    #[serde(alias = "accepted_output_modes", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub accepted_output_modes: Vec<String>,
    /// A webhook for the task's updates.
    #[serde(alias = "task_push_notification_config")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_push_notification_config: Option<TaskPushNotificationConfig>,
    /// How many of the latest messages to return; all when absent.
    #[serde(alias = "history_length", deserialize_with = "int32")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history_length: Option<i32>,
    /// Reply once the message is accepted, without waiting for the task.
    #[serde(alias = "return_immediately", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "is_false")]
    pub return_immediately: bool,
}

/// The reply to a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SendMessageResponse {
    /// The task that the message started or continued.
    Task(Task),
    /// An answer that needed no task.
    Message(Message),
}

/// One event of a stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum StreamResponse {
    /// The whole task as it stands.
    Task(Task),
    /// An answer that needed no task.
    Message(Message),
    /// A new status.
    #[serde(alias = "status_update")]
    StatusUpdate(TaskStatusUpdateEvent),
    /// An artifact, or a chunk of one.
    #[serde(alias = "artifact_update")]
    ArtifactUpdate(TaskArtifactUpdateEvent),
}

/// Reads a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GetTaskRequest {
    /// The routing value of the interface that the client chose.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tenant: String,
    /// The task.
    #[serde(deserialize_with = "or_default")]
    pub id: String,
    /// How many of the latest messages to return; all when absent.
    #[serde(alias = "history_length", deserialize_with = "int32")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history_length: Option<i32>,
}

/// Lists tasks, newest status first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListTasksRequest {
    /// The routing value of the interface that the client chose.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tenant: String,
    /// Only the tasks of this conversation.
    #[serde(alias = "context_id", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub context_id: String,
    /// Only the tasks in this state.
    #[serde(skip_serializing_if = "TaskState::is_unspecified")]
    pub status: TaskState,
    /// From 1 to 100; 50 when absent.
    #[serde(alias = "page_size", deserialize_with = "int32")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_size: Option<i32>,
    /// The `next_page_token` of the page before.
    #[serde(alias = "page_token", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub page_token: String,
    /// How many of the latest messages to return; all when absent.
    #[serde(alias = "history_length", deserialize_with = "int32")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history_length: Option<i32>,
    /// Only the tasks whose status was set at or after this time.
    #[serde(alias = "status_timestamp_after")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_timestamp_after: Option<Timestamp>,
    /// Whether to return artifacts.
    #[serde(alias = "include_artifacts")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub include_artifacts: Option<bool>,
}

/// A page of tasks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListTasksResponse {
    /// The tasks.
    #[serde(deserialize_with = "or_default")]
    pub tasks: Vec<Task>,
    /// Empty on the last page.
    #[serde(alias = "next_page_token", deserialize_with = "or_default")]
    pub next_page_token: String,
    /// The page size that was used.
    #[serde(alias = "page_size", deserialize_with = "or_default")]
    pub page_size: i32,
    /// How many tasks match, on all pages.
    #[serde(alias = "total_size", deserialize_with = "or_default")]
    pub total_size: i32,
}

/// Cancels a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CancelTaskRequest {
    /// The routing value of the interface that the client chose.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tenant: String,
    /// The task.
    #[serde(deserialize_with = "or_default")]
    pub id: String,
    /// Anything else that the client attached.
    #[serde(deserialize_with = "object")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
}

/// Streams the updates of a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SubscribeToTaskRequest {
    /// The routing value of the interface that the client chose.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tenant: String,
    /// The task.
    #[serde(deserialize_with = "or_default")]
    pub id: String,
}

/// A webhook that gets a task's updates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TaskPushNotificationConfig {
    /// The routing value of the interface that the client chose.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tenant: String,
    /// Unique within the task.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// The task.
    #[serde(alias = "task_id", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub task_id: String,
    /// Where to POST.
    #[serde(deserialize_with = "or_default")]
    pub url: String,
    /// Sent back with each notification.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub token: String,
    /// What the receiver wants in `Authorization`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authentication: Option<AuthenticationInfo>,
    /// The version in which it was set, which its notifications are in too. It is not on the wire.
    #[serde(skip)]
    pub version: Version,
}

/// The value of an `Authorization` header.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AuthenticationInfo {
    /// Such as `Bearer`.
    #[serde(deserialize_with = "or_default")]
    pub scheme: String,
    /// The secret.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub credentials: String,
}

/// Reads or deletes a webhook.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TaskPushNotificationConfigRequest {
    /// The routing value of the interface that the client chose.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tenant: String,
    /// The task.
    #[serde(alias = "task_id", deserialize_with = "or_default")]
    pub task_id: String,
    /// The webhook.
    #[serde(deserialize_with = "or_default")]
    pub id: String,
}

/// Lists a task's webhooks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListTaskPushNotificationConfigsRequest {
    /// The routing value of the interface that the client chose.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tenant: String,
    /// The task.
    #[serde(alias = "task_id", deserialize_with = "or_default")]
    pub task_id: String,
    /// The most to return; all when absent.
    #[serde(alias = "page_size", deserialize_with = "int32")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_size: Option<i32>,
    /// The `next_page_token` of the page before.
    #[serde(alias = "page_token", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub page_token: String,
}

/// A page of webhooks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListTaskPushNotificationConfigsResponse {
    /// The webhooks.
    #[serde(deserialize_with = "or_default")]
    pub configs: Vec<TaskPushNotificationConfig>,
    /// Empty on the last page.
    #[serde(alias = "next_page_token", deserialize_with = "or_default")]
    pub next_page_token: String,
}
