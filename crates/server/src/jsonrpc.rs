//! A2A over JSON-RPC.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use crosstie_a2a::jsonrpc::{self, Failure, Success};
use crosstie_a2a::{Error, ErrorKind, VERSION};
use crosstie_engine::Update;
use serde_json::value::RawValue;

use crate::call::{Operation, Outcome, Visitor};
use crate::reply::Refusal;
use crate::routes::App;
use crate::{body, reply, sse};

pub(crate) async fn call(
    State(app): State<Arc<App>>,
    Path(agent): Path<String>,
    request: Request,
) -> Result<Response, Refusal> {
    let (visitor, body) = Visitor::admit(&app, request).await?;
    let call = visitor.calling(&agent)?;
    let body = match body::read_json(&visitor.head.headers, body, &app.options).await {
        Ok(body) => body,
        Err((status, error)) => return Ok(failure(status, RawValue::NULL, &error)),
    };
    let request = match jsonrpc::Request::parse(&body) {
        Ok(request) => request,
        Err((id, error)) => return Ok(failure(StatusCode::OK, id, &error)),
    };
    let id = request.id;
    let write = |outcome| match outcome {
        Ok(Outcome::Reply(result)) => reply::json(StatusCode::OK, &Success::new(id, result)),
        Ok(Outcome::Stream(events)) => {
            sse::respond(events, Envelope(id.to_owned()), app.options.keep_alive)
        }
        Err(error) => failure(StatusCode::OK, id, &error),
    };
    Ok(call.answer(operation(&request), write).await)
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
    let message = match method {
        "tasks/send" | "message/send" => format!("{method} is from an older A2A; use SendMessage"),
        "tasks/sendSubscribe" | "message/stream" => {
            format!("{method} is from an older A2A; use SendStreamingMessage")
        }
        _ => format!("A2A {VERSION} has no method {method:.80}"),
    };
    Error::new(ErrorKind::MethodNotFound, message)
}

/// Each event is a whole response to the request with this id.
struct Envelope(Box<RawValue>);

impl sse::Framing for Envelope {
    fn event(&self, update: &Update, line: &mut String) {
        line.extend([
            r#"{"jsonrpc":"2.0","id":"#,
            self.0.get(),
            r#","result":"#,
            update.json(),
            "}",
        ]);
    }

    fn error(&self, error: Error) -> String {
        serde_json::to_string(&Failure::new(&self.0, &error))
            .expect("an error has only string keys")
    }
}
