//! A2A over JSON-RPC.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use crosstie_a2a::jsonrpc::{self, Failure, Success};
use crosstie_a2a::{
    CancelTaskRequest, Error, ErrorKind, SubscribeToTaskRequest, VERSION, VERSION_HEADER,
};
use crosstie_engine::{Caller, Update, View};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::routes::App;
use crate::{body, reply, sse};

pub(crate) async fn call(
    State(app): State<Arc<App>>,
    Path(agent): Path<String>,
    request: Request,
) -> Response {
    if let Err(refusal) = app.card(&agent) {
        return refusal.into_response();
    }
    let (head, body) = request.into_parts();
    let body = match body::read_json(&head.headers, body, &app.options).await {
        Ok(body) => body,
        Err((status, error)) => return reply::json(status, &Failure::new(RawValue::NULL, &error)),
    };
    let (id, result) = match jsonrpc::Request::parse(&body) {
        Ok(request) => (request.id, dispatch(&app, &agent, &head, &request).await),
        Err((id, error)) => (id, Err(error)),
    };
    result.unwrap_or_else(|error| reply::json(StatusCode::OK, &Failure::new(id, &error)))
}

async fn dispatch(
    app: &App,
    agent: &str,
    head: &Parts,
    request: &jsonrpc::Request<'_>,
) -> Result<Response, Error> {
    check_version(head)?;
    let (engine, caller) = (&app.engine, &Caller::local());
    let view = || View::of(caller, agent);
    let stream = |subscription| {
        sse::respond(
            subscription,
            Envelope(request.id.to_owned()),
            app.options.keep_alive,
        )
    };
    match request.method.as_str() {
        "SendMessage" => Ok(success(
            request,
            engine.send(caller, agent, request.params()?).await?,
        )),
        "SendStreamingMessage" => engine
            .stream(caller, agent, request.params()?)
            .await
            .map(stream),
        "GetTask" => Ok(success(
            request,
            engine.get(&view(), request.params()?).await?,
        )),
        "ListTasks" => Ok(success(
            request,
            engine.list(&view(), request.params()?).await?,
        )),
        "CancelTask" => {
            let CancelTaskRequest { id, .. } = request.params()?;
            Ok(success(request, engine.cancel(&view(), &id).await?))
        }
        "SubscribeToTask" => {
            let SubscribeToTaskRequest { id, .. } = request.params()?;
            engine
                .subscribe(&view(), &id, sse::last_event_id(&head.headers)?)
                .await
                .map(stream)
        }
        "CreateTaskPushNotificationConfig" => Ok(success(
            request,
            engine.set_webhook(&view(), request.params()?).await?,
        )),
        "GetTaskPushNotificationConfig" => Ok(success(
            request,
            engine.get_webhook(&view(), request.params()?).await?,
        )),
        "ListTaskPushNotificationConfigs" => Ok(success(
            request,
            engine.list_webhooks(&view(), request.params()?).await?,
        )),
        "DeleteTaskPushNotificationConfig" => {
            engine.delete_webhook(&view(), request.params()?).await?;
            Ok(success(request, serde_json::Map::new()))
        }
        "GetExtendedAgentCard" => Err(Error::new(
            ErrorKind::UnsupportedOperation,
            "this agent has no extended card",
        )),
        method => Err(unknown_method(method)),
    }
}

fn success(request: &jsonrpc::Request<'_>, result: impl Serialize) -> Response {
    reply::json(StatusCode::OK, &Success::new(request.id, result))
}

/// Method names tell the versions apart, so a request without a version is taken at its method.
fn check_version(head: &Parts) -> Result<(), Error> {
    let version = match head.headers.get(VERSION_HEADER) {
        Some(header) => String::from_utf8_lossy(header.as_bytes()),
        None => url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
            .find_map(|(name, value)| name.eq_ignore_ascii_case(VERSION_HEADER).then_some(value))
            .unwrap_or_default(),
    };
    if version.is_empty() || version.split('.').take(2).eq(VERSION.split('.')) {
        return Ok(());
    }
    let message = format!("this agent speaks A2A {VERSION}, not {version:.20}");
    Err(Error::new(ErrorKind::VersionNotSupported, message))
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
