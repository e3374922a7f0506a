//! A2A over JSON-RPC.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use crosstie_a2a::jsonrpc::{self, Failure, Success};
use crosstie_a2a::{Error, ErrorKind, Version};
use crosstie_engine::Update;
use crosstie_engine::telemetry::Binding;
use serde_json::value::RawValue;

use crate::call::{Operation, Outcome, Visitor};
use crate::jsonrpc_v0_3::{self, OldEnvelope};
use crate::negotiation::stated_version;
use crate::reply::Refusal;
use crate::routes::App;
use crate::{body, reply, sse};

pub(crate) async fn call(
    State(app): State<Arc<App>>,
    Path(agent): Path<String>,
    request: Request,
) -> Result<Response, Refusal> {
    let (visitor, body) = Visitor::admit(&app, request).await?;
    let call = visitor.calling(&agent, Binding::JsonRpc)?;
    let body = match body::read_json(&visitor.head.headers, body, &app.options).await {
        Ok(body) => body,
        Err((status, error)) => return Ok(failure(status, RawValue::NULL, &error)),
    };
    let request = match jsonrpc::Request::parse(&body) {
        Ok(request) => request,
        Err((id, error)) => return Ok(failure(StatusCode::OK, id, &error)),
    };
    let id = request.id;
    let (version, operation) = match jsonrpc_v0_3::operation(&request) {
        Some(operation) => (Version::V0_3, operation),
        None => match operation(&request) {
            // A method that no version has is missing from the one that the caller speaks.
            Err(error) if error.kind == ErrorKind::MethodNotFound => {
                let stated = Version::named(&stated_version(&visitor.head));
                (stated.unwrap_or_default(), Err(error))
            }
            operation => (Version::V1_0, operation),
        },
    };
    let keep_alive = app.options.keep_alive;
    let respond = |outcome| match (outcome, version) {
        (Outcome::Reply(result), Version::V1_0) => {
            Ok(reply::json(StatusCode::OK, &Success::new(id, result)))
        }
        (Outcome::Reply(result), Version::V0_3) => jsonrpc_v0_3::respond(&request, result),
        (Outcome::Stream(events), Version::V1_0) => {
            Ok(sse::respond(events, Envelope::new(&request), keep_alive))
        }
        (Outcome::Stream(events), Version::V0_3) => {
            Ok(sse::respond(events, OldEnvelope::new(&request), keep_alive))
        }
    };
    let write = |outcome: Result<Outcome, Error>| {
        let response = outcome.and_then(respond);
        response.unwrap_or_else(|error| {
            // Clients of 0.3 read the reply to such a method only as a stream.
            match jsonrpc_v0_3::streams(&request) {
                true => sse::refuse(&OldEnvelope::new(&request), error),
                false => failure(StatusCode::OK, id, &error),
            }
        })
    };
    Ok(call.answer_in(version, operation, write).await)
}

fn operation(request: &jsonrpc::Request<'_>) -> Result<Operation, Error> {
    Ok(match request.method.as_str() {
        "SendMessage" => Operation::Send(request.params()?),
        "SendStreamingMessage" => Operation::Stream(request.params()?),
        "GetTask" => Operation::Get(request.params()?),
        "ListTasks" => Operation::List(request.params()?),
        "CancelTask" => Operation::Cancel(request.params()?),
        "SubscribeToTask" => Operation::Subscribe(request.params()?),
        "CreateTaskPushNotificationConfig" => Operation::SetWebhook(request.params()?),
        "GetTaskPushNotificationConfig" => Operation::GetWebhook(request.params()?),
        "ListTaskPushNotificationConfigs" => Operation::ListWebhooks(request.params()?),
        "DeleteTaskPushNotificationConfig" => Operation::DeleteWebhook(request.params()?),
        "GetExtendedAgentCard" => Operation::GetExtendedCard,
        method => return Err(unknown_method(method)),
    })
}

fn failure(status: StatusCode, id: &RawValue, error: &Error) -> Response {
    reply::json(status, &Failure::new(id, error))
}

fn unknown_method(method: &str) -> Error {
    let gone =
        |current, old| format!("{method} ended with A2A 0.1; use {current}, or {old} in 0.3");
    let message = match method {
        "tasks/send" => gone("SendMessage", "message/send"),
        "tasks/sendSubscribe" => gone("SendStreamingMessage", "message/stream"),
        "tasks/pushNotification/set" => gone(
            "CreateTaskPushNotificationConfig",
            "tasks/pushNotificationConfig/set",
        ),
        "tasks/pushNotification/get" => gone(
            "GetTaskPushNotificationConfig",
            "tasks/pushNotificationConfig/get",
        ),
        "initialize" | "server/discover" | "tools/list" | "tools/call" => {
            format!("{method} is a method of MCP, and this is an A2A agent")
        }
        _ => format!("A2A has no JSON-RPC method {method:.80}"),
    };
    Error::new(ErrorKind::MethodNotFound, message)
}

/// Each event is a whole response to the request with this id.
pub(crate) struct Envelope(Box<RawValue>);

impl Envelope {
    pub(crate) fn new(request: &jsonrpc::Request<'_>) -> Self {
        Self(request.id.to_owned())
    }

    pub(crate) fn wrap(&self, result: &str, line: &mut String) {
        line.extend([
            r#"{"jsonrpc":"2.0","id":"#,
            self.0.get(),
            r#","result":"#,
            result,
            "}",
        ]);
    }
}

impl sse::Framing for Envelope {
    fn event(&self, update: &Update, line: &mut String) {
        self.wrap(update.json(), line);
    }

    fn error(&self, error: Error) -> String {
        serde_json::to_string(&Failure::new(&self.0, &error))
            .expect("an error has only string keys")
    }
}
