//! MCP over streamable HTTP, for 2026-07-28 and the revisions of 2025.
//!
//! Nothing outlives a request here. What a client of 2025 expects a session to remember is in the
//! ids that it hands back, and everything else is in the task. So any node can take any request,
//! before or after a restart.

mod arguments;
mod blocks;
mod call;
mod channel;
mod client;
mod dispatch;
mod elicitation;
mod exports;
mod fault;
mod follow;
mod form;
mod headers;
mod legacy;
mod message;
mod observe;
mod opening;
mod outlet;
mod programs;
mod protection;
mod result;
mod tasks;
mod tools;
mod visit;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, post};
use serde_json::value::RawValue;

pub use self::exports::Subscriptions;
use self::fault::Fault;
use self::message::Incoming;
pub(crate) use self::programs::Program;
pub(crate) use self::protection::metadata_routes;
use self::visit::Visit;
use crate::auth::Identity;
use crate::body;
use crate::routes::App;

/// Where the endpoint is, beneath the server's public address.
pub(crate) const PATH: &str = "/mcp";

pub(crate) fn route() -> MethodRouter<Arc<App>> {
    post(receive).get(resume).delete(end_session)
}

/// Finds out who is calling. No handler reaches a task, or a body, in any other way.
async fn admit(app: &App, request: Request) -> Result<(Arc<Identity>, HeaderMap, Body), Response> {
    let (head, body) = request.into_parts();
    let identity = match programs::admit(app, &head).await {
        Some(program) => program,
        None => app.door.admit(&head).await,
    };
    let admitted = identity.and_then(|identity| {
        protection::check_origin(&app.options, &identity, &head.headers)?;
        Ok(identity)
    });
    match admitted {
        Ok(identity) => Ok((identity, head.headers, body)),
        Err(refusal) => Err(protection::challenge(&app.options, refusal, &[])),
    }
}

async fn receive(State(app): State<Arc<App>>, request: Request) -> Result<Response, Response> {
    let (identity, headers, body) = admit(&app, request).await?;
    let body = body::read_json(&headers, body, &app.options).await;
    let body = body.map_err(|(status, error)| Fault::unreadable(status, error).into_response())?;
    let accepted = match Incoming::parse(&body).map_err(|(id, fault)| fault.respond(id))? {
        Incoming::Request(request) => {
            let response = match Visit::new(app, identity, headers, &request) {
                Ok(visit) => Ok(observe::answer(visit, &request).await),
                Err(fault) => Err(fault),
            };
            return response.map_err(|fault| fault.respond(request.id));
        }
        Incoming::Notification { method, params } => {
            let params = params.map_or("{}", RawValue::get);
            Box::pin(legacy::notice(&app, &identity, &headers, &method, params)).await
        }
        Incoming::Response { id, result } => {
            Box::pin(legacy::take_reply(&app, &identity, &headers, id, result)).await
        }
    };
    accepted.map_err(IntoResponse::into_response)?;
    Ok(StatusCode::ACCEPTED.into_response())
}

async fn resume(State(app): State<Arc<App>>, request: Request) -> Result<Response, Response> {
    let (identity, headers, _) = admit(&app, request).await?;
    let resumed = legacy::resume(app, identity, headers).await;
    resumed.map_err(IntoResponse::into_response)
}

async fn end_session(State(app): State<Arc<App>>, request: Request) -> Result<Response, Response> {
    drop(admit(&app, request).await?);
    Err(Fault::post_only("a session holds nothing here, so it needs no ending").into_response())
}
