//! The methods of A2A 0.3, which share their address with those of 1.0.

use axum::http::StatusCode;
use axum::response::Response;
use crosstie_a2a::jsonrpc::{Request, Success};
use crosstie_a2a::v0_3::{Form, StreamEvent, TaskParams, Translate};
use crosstie_a2a::{
    CancelTaskRequest, Error, ErrorKind, GetTaskRequest, ListTaskPushNotificationConfigsRequest,
    StreamResponse, SubscribeToTaskRequest, TaskPushNotificationConfigRequest, TaskState,
};
use crosstie_engine::Update;
use serde_json::value::RawValue;

use crate::call::{Operation, Reply};
use crate::jsonrpc::Envelope;
use crate::{reply, sse};

const GET_WEBHOOK: &str = "tasks/pushNotificationConfig/get";
const RESUBSCRIBE: &str = "tasks/resubscribe";
const STREAM: &str = "message/stream";

/// The operation, if the method is one of 0.3.
pub(crate) fn operation(request: &Request<'_>) -> Option<Result<Operation, Error>> {
    let on_task = |operation: fn(TaskParams) -> Operation| request.params().map(operation);
    Some(match request.method.as_str() {
        "message/send" => params(request).map(Box::new).map(Operation::Send),
        STREAM => params(request).map(Box::new).map(Operation::Stream),
        "tasks/get" => on_task(|task| {
            Operation::Get(GetTaskRequest {
                id: task.id,
                history_length: task.history_length,
                ..Default::default()
            })
        }),
        "tasks/cancel" => on_task(|task| {
            Operation::Cancel(CancelTaskRequest {
                id: task.id,
                ..Default::default()
            })
        }),
        RESUBSCRIBE => on_task(|task| {
            Operation::Subscribe(SubscribeToTaskRequest {
                id: task.id,
                ..Default::default()
            })
        }),
        "tasks/pushNotificationConfig/set" => params(request).map(Operation::SetWebhook),
        // Without an id, the caller takes the task to have one webhook.
        GET_WEBHOOK => on_task(|task| match task.push_notification_config_id.is_empty() {
            true => list_webhooks(task),
            false => Operation::GetWebhook(webhook(task)),
        }),
        "tasks/pushNotificationConfig/list" => on_task(list_webhooks),
        "tasks/pushNotificationConfig/delete" => request.params().and_then(delete_webhook),
        "agent/getAuthenticatedExtendedCard" => Ok(Operation::GetExtendedCard),
        _ => return None,
    })
}

/// Whether the method is one of 0.3 that is answered with a stream.
pub(crate) fn streams(request: &Request<'_>) -> bool {
    matches!(request.method.as_str(), STREAM | RESUBSCRIBE)
}

fn params<T: Translate>(request: &Request<'_>) -> Result<T, Error> {
    request.params().map(|Form(params)| params)
}

fn webhook(task: TaskParams) -> TaskPushNotificationConfigRequest {
    TaskPushNotificationConfigRequest {
        task_id: task.id,
        id: task.push_notification_config_id,
        ..Default::default()
    }
}

fn list_webhooks(task: TaskParams) -> Operation {
    Operation::ListWebhooks(ListTaskPushNotificationConfigsRequest {
        task_id: task.id,
        ..Default::default()
    })
}

fn delete_webhook(task: TaskParams) -> Result<Operation, Error> {
    if task.push_notification_config_id.is_empty() {
        let field = "pushNotificationConfigId";
        return Err(Error::invalid_field(field, "is required"));
    }
    Ok(Operation::DeleteWebhook(webhook(task)))
}

pub(crate) fn respond(request: &Request<'_>, result: Reply) -> Result<Response, Error> {
    fn success(id: &RawValue, result: &impl Translate) -> Response {
        reply::json(StatusCode::OK, &Success::new(id, Form(result)))
    }
    let id = request.id;
    Ok(match result {
        Reply::Sent(response) => success(id, &response),
        Reply::Task(task) => success(id, &task),
        Reply::Tasks(page) => success(id, &page.tasks),
        Reply::Webhook(webhook) => success(id, &webhook),
        Reply::Webhooks(page) if request.method == GET_WEBHOOK => {
            let message = "the task has no push notification config";
            let none = || Error::new(ErrorKind::TaskNotFound, message);
            success(id, page.configs.first().ok_or_else(none)?)
        }
        Reply::Webhooks(page) => success(id, &page.configs),
        Reply::Card(card) => {
            let card = crosstie_a2a::v0_3::card::for_both_versions(&card);
            reply::json(StatusCode::OK, &Success::new(id, card))
        }
        Reply::Empty {} => reply::json(StatusCode::OK, &Success::new(id, ())),
    })
}

/// Frames the events of a stream, and marks the one at which it ends.
pub(crate) struct OldEnvelope {
    envelope: Envelope,
    ends_at_question: bool,
}

impl OldEnvelope {
    pub(crate) fn new(request: &Request<'_>) -> Self {
        Self {
            envelope: Envelope::new(request),
            ends_at_question: request.method == STREAM,
        }
    }

    fn ends_at(&self, state: TaskState) -> bool {
        state.is_terminal() || self.ends_at_question && state == TaskState::InputRequired
    }
}

impl sse::Framing for OldEnvelope {
    fn event(&self, update: &Update, line: &mut String) {
        let event = &update.response;
        let is_final =
            matches!(event, StreamResponse::StatusUpdate(it) if self.ends_at(it.status.state));
        let json = serde_json::to_string(&StreamEvent { event, is_final });
        (self.envelope).wrap(&json.expect("A2A types have only string keys"), line);
    }

    fn error(&self, error: Error) -> String {
        self.envelope.error(error)
    }
}
