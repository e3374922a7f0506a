//! A2A over HTTP+JSON, beneath an agent's address.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use crosstie_a2a::jsonrpc::read_object;
use crosstie_a2a::{
    CancelTaskRequest, Error, ErrorKind, GetTaskRequest, ListTaskPushNotificationConfigsRequest,
    SubscribeToTaskRequest, TaskPushNotificationConfig, TaskPushNotificationConfigRequest,
};
use crosstie_engine::telemetry::Binding;
use percent_encoding::percent_decode_str;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};

use crate::call::{Operation, Outcome, Visitor};
use crate::reply::{self, JSON, Refusal};
use crate::routes::App;
use crate::{body, sse};

const A2A_JSON: &str = "application/a2a+json";
const WEBHOOKS: &str = "pushNotificationConfigs";

pub(crate) async fn call(
    State(app): State<Arc<App>>,
    Path((agent, resource)): Path<(String, String)>,
    request: Request,
) -> Response {
    let is_a2a_json = uses_a2a_json(request.headers());
    let mut response = answer(&app, &agent, &resource, request)
        .await
        .into_response();
    let headers = response.headers_mut();
    if is_a2a_json && headers.get(header::CONTENT_TYPE) == Some(&JSON) {
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(A2A_JSON));
    }
    response
}

async fn answer(
    app: &App,
    agent: &str,
    resource: &str,
    request: Request,
) -> Result<Response, Refusal> {
    let (visitor, body) = Visitor::admit(app, request).await?;
    let call = visitor.calling(agent, Binding::Rest)?;
    let head = &visitor.head;
    let body = body::read_json(&head.headers, body, &app.options).await?;
    let operation = operation(head, &segments(head.uri.path(), resource), &body);
    let write = |outcome| match outcome {
        Ok(Outcome::Reply(reply)) => reply::json(StatusCode::OK, &reply),
        Ok(Outcome::Stream(events)) => sse::respond(events, sse::Bare, app.options.keep_alive),
        Err(error) => Refusal::from(error).into_response(),
    };
    Ok(call.answer(operation, write).await)
}

/// Not every client knows the protocol's own media type, so only those that use it get it.
fn uses_a2a_json(headers: &HeaderMap) -> bool {
    let used = headers.get(header::CONTENT_TYPE);
    let used = used.or_else(|| headers.get(header::ACCEPT));
    used.and_then(|value| value.to_str().ok())
        .is_some_and(|value| value.to_ascii_lowercase().contains(A2A_JSON))
}

/// The segments of `resource`, which is the decoded end of `path`. They are taken from `path`,
/// because a webhook's id may hold an encoded slash.
fn segments(path: &str, resource: &str) -> Vec<String> {
    let mut missing = resource.trim_end_matches('/').len() + 1;
    let mut segments = Vec::new();
    for segment in path.trim_end_matches('/').rsplit('/') {
        if missing == 0 {
            break;
        }
        let segment = percent_decode_str(segment).decode_utf8_lossy();
        missing = missing.saturating_sub(segment.len() + 1);
        segments.push(segment.into_owned());
    }
    segments.reverse();
    segments
}

fn operation(head: &Parts, segments: &[String], body: &[u8]) -> Result<Operation, Error> {
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    let webhook = |task_id: &str, id: &str| TaskPushNotificationConfigRequest {
        tenant: String::new(),
        task_id: task_id.into(),
        id: id.into(),
    };
    Ok(match (&head.method, &segments[..]) {
        (&Method::POST, ["message:send"]) => Operation::Send(from_body(body)?),
        (&Method::POST, ["message:stream"]) => Operation::Stream(from_body(body)?),
        (&Method::GET, ["tasks"]) => Operation::List(from_query(head)?),
        // The specification's text has POST here, and its proto file GET.
        (&Method::GET | &Method::POST, ["tasks", task])
            if let Some(id) = task.strip_suffix(":subscribe") =>
        {
            Operation::Subscribe(SubscribeToTaskRequest {
                tenant: String::new(),
                id: id.into(),
            })
        }
        (&Method::POST, ["tasks", task]) if let Some(id) = task.strip_suffix(":cancel") => {
            Operation::Cancel(CancelTaskRequest {
                id: id.into(),
                ..from_body(body)?
            })
        }
        (&Method::GET, ["tasks", id]) if !id.ends_with(":cancel") => {
            Operation::Get(GetTaskRequest {
                id: (*id).into(),
                ..from_query(head)?
            })
        }
        (&Method::POST, ["tasks", task, WEBHOOKS]) => {
            Operation::SetWebhook(TaskPushNotificationConfig {
                task_id: (*task).into(),
                ..from_body(body)?
            })
        }
        (&Method::GET, ["tasks", task, WEBHOOKS]) => {
            Operation::ListWebhooks(ListTaskPushNotificationConfigsRequest {
                task_id: (*task).into(),
                ..from_query(head)?
            })
        }
        (&Method::GET, ["tasks", task, WEBHOOKS, id]) => Operation::GetWebhook(webhook(task, id)),
        (&Method::DELETE, ["tasks", task, WEBHOOKS, id]) => {
            Operation::DeleteWebhook(webhook(task, id))
        }
        (&Method::GET, ["extendedAgentCard"]) => Operation::GetExtendedCard,
        (method, _) => {
            let hint = match segments.first() {
                Some(&"v1") => "since 1.0, paths have no /v1",
                _ => "a message goes to POST /message:send",
            };
            let path = segments.join("/");
            let message = format!("A2A has no operation {method} /{path:.200}; {hint}");
            return Err(Error::new(ErrorKind::MethodNotFound, message));
        }
    })
}

fn from_body<T: DeserializeOwned + Default>(body: &[u8]) -> Result<T, Error> {
    let body = body.trim_ascii();
    if body.is_empty() {
        return Ok(T::default());
    }
    read_object(body).map_err(|error| match serde_json::from_slice::<IgnoredAny>(body) {
        Err(cause) => Error::new(
            ErrorKind::Parse,
            format!("the request is not JSON: {cause}"),
        ),
        Ok(_) if body.starts_with(b"{") => error,
        Ok(_) => Error::new(ErrorKind::InvalidRequest, "send one JSON object"),
    })
}

/// A query is read as the JSON that it stands for, so that its errors are those of a body.
fn from_query<T: DeserializeOwned + Default>(head: &Parts) -> Result<T, Error> {
    let Some(query) = head.uri.query() else {
        return Ok(T::default());
    };
    let mut fields = Map::new();
    for (name, text) in url::form_urlencoded::parse(query.as_bytes()) {
        let value = match &*name {
            _ if text.is_empty() => continue,
            "includeArtifacts" | "include_artifacts" | "status" => text.parse().ok(),
            _ => None,
        };
        fields.insert(name.into(), value.unwrap_or_else(|| text.into()));
    }
    read_object(Value::Object(fields).to_string().as_bytes())
}
