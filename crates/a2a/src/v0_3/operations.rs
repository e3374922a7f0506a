//! The parameters and results of the methods.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Form, Translate, translate_with};
use crate::protojson::{int32, object, or_default};
use crate::{
    AuthenticationInfo, Json, Message, SendMessageConfiguration, SendMessageRequest,
    SendMessageResponse, StreamResponse, TaskPushNotificationConfig, TaskStatusUpdateEvent,
    Version,
};

translate_with! {
    SendMessageRequest => SendForm,
    SendMessageConfiguration => ConfigurationForm,
    AuthenticationInfo => AuthenticationForm,
}

/// The parameters of every method that names a task and sends nothing to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TaskParams {
    /// The task.
    #[serde(deserialize_with = "or_default")]
    pub id: String,
    /// How many of the latest messages `tasks/get` returns; all when absent.
    #[serde(alias = "history_length")]
    #[serde(deserialize_with = "int32", skip_serializing_if = "Option::is_none")]
    pub history_length: Option<i32>,
    /// The webhook to read or delete.
    #[serde(alias = "push_notification_config_id", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub push_notification_config_id: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SendMessageRequest", default = "Default::default")]
struct SendForm {
    #[serde(skip)]
    tenant: String,
    #[serde(with = "Translate")]
    message: Option<Message>,
    #[serde(with = "Translate", skip_serializing_if = "Option::is_none")]
    configuration: Option<SendMessageConfiguration>,
    #[serde(deserialize_with = "object", skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
}

#[derive(Serialize, Deserialize)]
#[serde(
    remote = "SendMessageConfiguration",
    default = "Default::default",
    rename_all = "camelCase"
)]
struct ConfigurationForm {
    /// Written even when empty, because 0.2 requires it.
    #[serde(alias = "accepted_output_modes", deserialize_with = "or_default")]
    accepted_output_modes: Vec<String>,
    #[serde(rename = "pushNotificationConfig", alias = "push_notification_config")]
    #[serde(with = "inline_webhook", skip_serializing_if = "Option::is_none")]
    task_push_notification_config: Option<TaskPushNotificationConfig>,
    #[serde(alias = "history_length")]
    #[serde(deserialize_with = "int32", skip_serializing_if = "Option::is_none")]
    history_length: Option<i32>,
    #[serde(rename = "blocking", with = "negated")]
    return_immediately: bool,
}

mod negated {
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(flag: &bool, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bool(!flag)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(reader: D) -> Result<bool, D::Error> {
        Ok(Option::deserialize(reader)? == Some(false))
    }
}

/// A webhook without its task.
#[derive(Serialize, Deserialize)]
#[serde(expecting = "a push notification config")]
struct Webhook {
    #[serde(default, deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    id: String,
    url: String,
    #[serde(default, deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    token: String,
    #[serde(default, with = "Translate", skip_serializing_if = "Option::is_none")]
    authentication: Option<AuthenticationInfo>,
}

impl Webhook {
    fn new(config: &TaskPushNotificationConfig) -> Self {
        Self {
            id: config.id.clone(),
            url: config.url.clone(),
            token: config.token.clone(),
            authentication: config.authentication.clone(),
        }
    }

    fn of_task(self, task_id: String) -> TaskPushNotificationConfig {
        TaskPushNotificationConfig {
            tenant: String::new(),
            id: self.id,
            task_id,
            url: self.url,
            token: self.token,
            authentication: self.authentication,
            version: Version::V0_3,
        }
    }
}

mod inline_webhook {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Webhook;

    type Config = Option<crate::TaskPushNotificationConfig>;

    pub(super) fn serialize<S: Serializer>(config: &Config, writer: S) -> Result<S::Ok, S::Error> {
        config.as_ref().map(Webhook::new).serialize(writer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(reader: D) -> Result<Config, D::Error> {
        let webhook = Option::<Webhook>::deserialize(reader)?;
        Ok(webhook.map(|webhook| webhook.of_task(String::new())))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TaskWebhook {
    #[serde(alias = "task_id")]
    task_id: String,
    #[serde(alias = "push_notification_config")]
    push_notification_config: Webhook,
}

impl Translate for TaskPushNotificationConfig {
    fn serialize<S: Serializer>(config: &Self, serializer: S) -> Result<S::Ok, S::Error> {
        let form = TaskWebhook {
            task_id: config.task_id.clone(),
            push_notification_config: Webhook::new(config),
        };
        form.serialize(serializer)
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let form = TaskWebhook::deserialize(deserializer)?;
        Ok(form.push_notification_config.of_task(form.task_id))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "AuthenticationInfo", default = "Default::default")]
struct AuthenticationForm {
    #[serde(rename = "schemes", with = "first_of_list")]
    scheme: String,
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    credentials: String,
}

mod first_of_list {
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(item: &str, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(Some(item).filter(|item| !item.is_empty()))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(reader: D) -> Result<String, D::Error> {
        let items = Vec::deserialize(reader)?;
        Ok(items.into_iter().next().unwrap_or_default())
    }
}

/// An event as a 0.3 stream has it.
#[derive(Debug)]
pub struct StreamEvent<'a> {
    /// What happened.
    pub event: &'a StreamResponse,
    /// Whether the stream ends here. Only a status update can say so.
    pub is_final: bool,
}

#[derive(Serialize)]
struct StatusInStream<'a> {
    #[serde(flatten)]
    update: Form<&'a TaskStatusUpdateEvent>,
    r#final: bool,
}

impl Serialize for StreamEvent<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.event {
            StreamResponse::Task(task) => Form(task).serialize(serializer),
            StreamResponse::Message(message) => Form(message).serialize(serializer),
            StreamResponse::ArtifactUpdate(update) => Form(update).serialize(serializer),
            StreamResponse::StatusUpdate(update) => StatusInStream {
                update: Form(update),
                r#final: self.is_final,
            }
            .serialize(serializer),
        }
    }
}

/// What tells results apart. Not `kind`, which writers that omit defaults leave out.
#[derive(Deserialize)]
#[serde(expecting = "a task, a message or an update")]
struct Marks {
    parts: Option<IgnoredAny>,
    artifact: Option<IgnoredAny>,
    status: Option<IgnoredAny>,
    #[serde(rename = "taskId")]
    task_id: Option<IgnoredAny>,
}

fn read_event(json: &Json) -> serde_json::Result<StreamResponse> {
    fn read<T: Translate>(json: &Json) -> serde_json::Result<T> {
        json.parse().map(|Form(value)| value)
    }
    let marks: Marks = json.parse()?;
    match (marks.status, marks.task_id) {
        (Some(_), Some(_)) => read(json).map(StreamResponse::StatusUpdate),
        (Some(_), None) => read(json).map(StreamResponse::Task),
        _ if marks.artifact.is_some() => read(json).map(StreamResponse::ArtifactUpdate),
        _ if marks.parts.is_some() => read(json).map(StreamResponse::Message),
        _ => Err(de::Error::custom(
            "expected a task, a message or an update in the form of A2A 0.3",
        )),
    }
}

/// Written like this, a status update is final when the task has ended.
impl Translate for StreamResponse {
    fn serialize<S: Serializer>(event: &Self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_final = matches!(event, Self::StatusUpdate(it) if it.status.state.is_terminal());
        StreamEvent { event, is_final }.serialize(serializer)
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        read_event(&Json::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl Translate for SendMessageResponse {
    fn serialize<S: Serializer>(response: &Self, serializer: S) -> Result<S::Ok, S::Error> {
        match response {
            Self::Task(task) => Form(task).serialize(serializer),
            Self::Message(message) => Form(message).serialize(serializer),
        }
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Translate::deserialize(deserializer)? {
            StreamResponse::Task(task) => Ok(Self::Task(task)),
            StreamResponse::Message(message) => Ok(Self::Message(message)),
            _ => Err(de::Error::custom("expected a task or a message")),
        }
    }
}
