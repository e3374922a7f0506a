//! An A2A request as the traces, the metrics and the log see it.

use std::borrow::Cow;

use axum::http::HeaderMap;
use axum::response::Response;
use crosstie_a2a::{Error, SendMessageResponse, Task};
use crosstie_engine::telemetry::{Method, OpenSpan, Request};

use crate::call::{Operation, Outcome, Reply};
use crate::reply;

pub(crate) fn method(operation: &Operation) -> Method {
    match operation {
        Operation::Send(_) => Method::SendMessage,
        Operation::Stream(_) => Method::SendStreamingMessage,
        Operation::Get(_) => Method::GetTask,
        Operation::List(_) => Method::ListTasks,
        Operation::Cancel(_) => Method::CancelTask,
        Operation::Subscribe(_) => Method::SubscribeToTask,
        Operation::SetWebhook(_) => Method::SetWebhook,
        Operation::GetWebhook(_) => Method::GetWebhook,
        Operation::ListWebhooks(_) => Method::ListWebhooks,
        Operation::DeleteWebhook(_) => Method::DeleteWebhook,
        Operation::GetExtendedCard => Method::GetExtendedCard,
    }
}

/// A header's value. A list may come in several lines.
pub(crate) fn header(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(name).iter().map(|line| line.to_str().ok());
    Some(lines.collect::<Option<Vec<_>>>()?.join(","))
}

/// Ends a request, and gives the span to hand to [`until_the_end`].
pub(crate) fn end(mut request: Request<'_>, outcome: &Result<Outcome, Error>) -> Option<OpenSpan> {
    let task: Option<&Task> = match outcome {
        Ok(Outcome::Reply(Reply::Sent(SendMessageResponse::Task(task)) | Reply::Task(task))) => {
            Some(task)
        }
        _ => None,
    };
    if let Some((span, task)) = request.span().zip(task) {
        span.set("a2a.task.state", task.status.state.name());
        span.text("gen_ai.conversation.id", &task.context_id);
    }
    let id = match outcome {
        Ok(Outcome::Stream(events)) => Some(events.task_id().to_string().into()),
        _ => task.map(|task| Cow::from(&task.id)),
    };
    let fault = outcome.as_ref().err().map(|error| error.kind.into());
    request.end(id.as_deref(), fault)
}

/// Keeps a span open for as long as a stream is being sent.
pub(crate) fn until_the_end(response: Response, span: Option<OpenSpan>) -> Response {
    match span {
        Some(span) => reply::holding(response, span),
        None => response,
    }
}
