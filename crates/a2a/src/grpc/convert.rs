//! Our types to and from protobuf's. Values are moved, not copied, wherever both sides allow it.

use std::fmt::Display;
use std::sync::Arc;

use bytes::Bytes;

use super::pb;
use crate::*;

/// Turns one of our types into its protobuf counterpart, or the reverse.
pub trait Convert<T> {
    /// An error names the field that the other side cannot hold, as the proto file spells it.
    fn convert(self) -> Result<T, Error>;
}

pub(super) fn invalid(problem: impl Display) -> Error {
    Error::new(ErrorKind::InvalidParams, problem.to_string())
}

/// Puts a step before the path of the field that is wrong.
fn within(step: impl Display, error: Error) -> Error {
    let (dot, field) = match &error.field {
        None => return Error::invalid_field(step.to_string(), error.message),
        Some(field) if field.starts_with('[') => ("", field),
        Some(field) => (".", field),
    };
    Error {
        message: format!("{step}{dot}{}", error.message),
        field: Some(format!("{step}{dot}{field}")),
        ..error
    }
}

fn field<T>(name: &str, value: impl Convert<T>) -> Result<T, Error> {
    value.convert().map_err(|error| within(name, error))
}

impl<A: Convert<B>, B> Convert<Option<B>> for Option<A> {
    fn convert(self) -> Result<Option<B>, Error> {
        self.map(A::convert).transpose()
    }
}

impl<A: Convert<B>, B> Convert<Vec<B>> for Vec<A> {
    fn convert(self) -> Result<Vec<B>, Error> {
        let mut items = Vec::with_capacity(self.len());
        for (index, item) in self.into_iter().enumerate() {
            let located = |error| within(format_args!("[{index}]"), error);
            items.push(item.convert().map_err(located)?);
        }
        Ok(items)
    }
}

/// Conversions that cannot fail.
macro_rules! plain {
    ($($from:ty => $to:ty: $how:expr;)*) => {$(
        impl Convert<$to> for $from {
            fn convert(self) -> Result<$to, Error> {
                let how: fn($from) -> $to = $how;
                Ok(how(self))
            }
        }
    )*};
}

plain! {
    String => String: |same| same;
    bool => bool: |same| same;
    i32 => i32: |same| same;
    i32 => Option<i32>: |size| (size != 0).then_some(size);
    Option<i32> => i32: Option::unwrap_or_default;
    String => Arc<str>: Arc::from;
    Arc<str> => String: |text| String::from(&*text);
    Vec<u8> => Bytes: Bytes::from;
    Bytes => Vec<u8>: Vec::from;
    Role => i32: |role| role as i32;
    TaskState => i32: |state| state as i32;
    Timestamp => prost_types::Timestamp: |time| prost_types::Timestamp {
        seconds: time.as_micros().div_euclid(1_000_000),
        nanos: time.as_micros().rem_euclid(1_000_000) as i32 * 1000,
    };
    prost_types::Timestamp => Timestamp: |time| {
        let micros = time.seconds.saturating_mul(1_000_000);
        Timestamp::from_micros(micros.saturating_add((time.nanos / 1000).into()))
    };
}

fn numbered<T: Copy>(all: &[T], number: i32) -> Result<T, Error> {
    let known = usize::try_from(number).ok().and_then(|at| all.get(at));
    known
        .copied()
        .ok_or_else(|| invalid(format_args!("{number} is not one of the enum's values")))
}

impl Convert<Role> for i32 {
    fn convert(self) -> Result<Role, Error> {
        numbered(&Role::ALL, self)
    }
}

impl Convert<TaskState> for i32 {
    fn convert(self) -> Result<TaskState, Error> {
        numbered(&TaskState::ALL, self)
    }
}

/// Messages whose fields have the same names on both sides. Protobuf's side is spelled out in
/// full, so a field that a new release adds does not compile until it is listed.
macro_rules! messages {
    ($($ours:ident = $theirs:ident { $($field:ident),* })*) => {$(
        impl Convert<pb::$theirs> for $ours {
            fn convert(self) -> Result<pb::$theirs, Error> {
                Ok(pb::$theirs { $($field: field(stringify!($field), self.$field)?),* })
            }
        }

        impl Convert<$ours> for pb::$theirs {
            #[allow(clippy::needless_update, reason = "a few of ours have more fields")]
            fn convert(self) -> Result<$ours, Error> {
                Ok($ours {
                    $($field: field(stringify!($field), self.$field)?,)*
                    ..Default::default()
                })
            }
        }
    )*};
}

messages! {
    Message = Message {
        message_id, context_id, task_id, role, parts, metadata, extensions, reference_task_ids
    }
    Task = Task { id, context_id, status, artifacts, history, metadata }
    TaskStatus = TaskStatus { state, message, timestamp }
    Artifact = Artifact { artifact_id, name, description, parts, metadata, extensions }
    TaskStatusUpdateEvent = TaskStatusUpdateEvent { task_id, context_id, status, metadata }
    TaskArtifactUpdateEvent = TaskArtifactUpdateEvent {
        task_id, context_id, artifact, append, last_chunk, metadata
    }
    SendMessageRequest = SendMessageRequest { tenant, message, configuration, metadata }
    SendMessageConfiguration = SendMessageConfiguration {
        accepted_output_modes, task_push_notification_config, history_length, return_immediately
    }
    GetTaskRequest = GetTaskRequest { tenant, id, history_length }
    ListTasksRequest = ListTasksRequest {
        tenant, context_id, status, page_size, page_token, history_length, status_timestamp_after,
        include_artifacts
    }
    ListTasksResponse = ListTasksResponse { tasks, next_page_token, page_size, total_size }
    CancelTaskRequest = CancelTaskRequest { tenant, id, metadata }
    SubscribeToTaskRequest = SubscribeToTaskRequest { tenant, id }
    TaskPushNotificationConfig = TaskPushNotificationConfig {
        tenant, id, task_id, url, token, authentication
    }
    AuthenticationInfo = AuthenticationInfo { scheme, credentials }
    TaskPushNotificationConfigRequest = GetTaskPushNotificationConfigRequest { tenant, task_id, id }
    TaskPushNotificationConfigRequest = DeleteTaskPushNotificationConfigRequest {
        tenant, task_id, id
    }
    ListTaskPushNotificationConfigsRequest = ListTaskPushNotificationConfigsRequest {
        tenant, task_id, page_size, page_token
    }
    ListTaskPushNotificationConfigsResponse = ListTaskPushNotificationConfigsResponse {
        configs, next_page_token
    }
}

/// Messages that we always have where protobuf may leave them out.
macro_rules! required {
    ($($name:ident),*) => {$(
        impl Convert<Option<pb::$name>> for $name {
            fn convert(self) -> Result<Option<pb::$name>, Error> {
                self.convert().map(Some)
            }
        }

        impl Convert<$name> for Option<pb::$name> {
            fn convert(self) -> Result<$name, Error> {
                self.unwrap_or_default().convert()
            }
        }
    )*};
}

required!(TaskStatus, Artifact);

/// Our enums that are a `oneof` in protobuf.
macro_rules! oneofs {
    ($($ours:ident = $module:ident::$theirs:ident { $($variant:ident: $name:literal),* })*) => {$(
        impl Convert<Option<pb::$module::$theirs>> for $ours {
            fn convert(self) -> Result<Option<pb::$module::$theirs>, Error> {
                Ok(Some(match self {
                    $(Self::$variant(it) => pb::$module::$theirs::$variant(field($name, it)?)),*
                }))
            }
        }

        impl Convert<$ours> for Option<pb::$module::$theirs> {
            fn convert(self) -> Result<$ours, Error> {
                match self {
                    $(Some(pb::$module::$theirs::$variant(it)) => {
                        field($name, it).map($ours::$variant)
                    })*
                    None => Err(invalid(format_args!("needs one of {}", [$($name),*].join(", ")))),
                }
            }
        }
    )*};
}

oneofs! {
    Payload = part::Content { Text: "text", Raw: "raw", Url: "url", Data: "data" }
    SendMessageResponse = send_message_response::Payload { Task: "task", Message: "message" }
    StreamResponse = stream_response::Payload {
        Task: "task", Message: "message", StatusUpdate: "status_update",
        ArtifactUpdate: "artifact_update"
    }
}

/// Messages that hold a `oneof` and nothing else.
macro_rules! wrappers {
    ($($name:ident),*) => {$(
        impl Convert<pb::$name> for $name {
            fn convert(self) -> Result<pb::$name, Error> {
                self.convert().map(|payload| pb::$name { payload })
            }
        }

        impl Convert<$name> for pb::$name {
            fn convert(self) -> Result<$name, Error> {
                self.payload.convert()
            }
        }
    )*};
}

wrappers!(SendMessageResponse, StreamResponse);

impl Convert<pb::Part> for Part {
    fn convert(self) -> Result<pb::Part, Error> {
        Ok(pb::Part {
            content: self.payload.convert()?,
            metadata: field("metadata", self.metadata)?,
            filename: self.filename,
            media_type: self.media_type,
        })
    }
}

impl Convert<Part> for pb::Part {
    fn convert(self) -> Result<Part, Error> {
        Ok(Part {
            payload: self.content.convert()?,
            metadata: field("metadata", self.metadata)?,
            filename: self.filename,
            media_type: self.media_type,
        })
    }
}
