//! The endpoint as a running `command` or `http` agent sees it: its own `tools` and `delegates`.
//!
//! Nothing here starts a task. Each request goes to the program's task, wherever that runs.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Query;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use crosstie_a2a::Json;
use crosstie_engine::{Content, Failure, Menu, Pass, Registration, Subcall};
use serde::Deserialize;
use serde_json::{Value, json};

use super::message::{self, Request};
use super::outlet::{self, Ending, Outlet};
use super::visit::Kind;
use super::{Fault, Visit, arguments, exports, result, tools};
use crate::auth::{self, Identity};
use crate::reply::Refusal;
use crate::routes::App;

/// A call that takes longer becomes a stream, so that it is kept alive.
const QUICK: Duration = Duration::from_millis(250);

/// How often a call that is held open reports progress. Some clients wait longer for that.
const PROGRESS_EVERY: Duration = Duration::from_secs(10);

/// The arguments of an agent's tool that are about a task of the caller's own.
const ABOUT_TASKS: [&str; 3] = ["task_id", "context_id", "message_id"];

/// One run of a program.
pub(crate) struct Program {
    pass: Pass,
    /// If it sees only the tools of one server: what their names leave out.
    prefix: Option<String>,
}

/// What a client that takes only an address can be given in it.
#[derive(Default, Deserialize)]
struct Address {
    token: Option<String>,
    server: Option<String>,
}

/// Admits a request that brings a program's token. For any other this gives nothing.
pub(super) async fn admit(app: &App, head: &Parts) -> Option<Result<Arc<Identity>, Refusal>> {
    let address = head.uri.query().map(|_| Query::try_from_uri(&head.uri));
    let Query(Address { token, server }) = address.and_then(Result::ok).unwrap_or_default();
    let tokens = [token.as_deref(), auth::credential(&head.headers)];
    let token = tokens
        .into_iter()
        .flatten()
        .find(|it| Pass::is_meant_by(it))?;
    let Some(pass) = app.engine.pass(token) else {
        return Some(Err(run_is_over()));
    };
    Some(
        match Box::pin(app.engine.subcall(&pass, Subcall::Ping)).await {
            Ok(Some(_)) => {
                let prefix = server.map(|server| format!("{server}."));
                Ok(Arc::new(Identity::of_program(Program { pass, prefix })))
            }
            Ok(None) => Err(run_is_over()),
            Err(error) => Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error.message)),
        },
    )
}

const OVER: &str = "this token belongs to no running program; each run is given its own";

fn run_is_over() -> Refusal {
    Refusal::new(StatusCode::UNAUTHORIZED, OVER)
}

#[derive(Deserialize)]
struct Call {
    arguments: Option<Json>,
}

pub(super) async fn list(visit: Visit) -> Response {
    outlet::respond(visit, |visit, outlet| async move {
        let Some(result) = make(&visit, &outlet, Subcall::List).await? else {
            return Ok(None);
        };
        let content = result.map_err(|failure| Fault::internal(failure.reason))?;
        let menu = content.data().and_then(|menu| menu.parse().ok());
        let tools = offered(&visit, menu.unwrap_or_default());
        Ok(Some(visit.listing_line(&json!({ "tools": tools }))))
    })
    .await
}

fn prefix(visit: &Visit) -> Option<&str> {
    visit.identity.program.as_ref()?.prefix.as_deref()
}

fn offered(visit: &Visit, Menu { tools, delegates }: Menu) -> Vec<Value> {
    let tools = tools.into_iter().filter_map(|mut tool| {
        let name = tool["name"].as_str()?;
        tool["name"] = name.strip_prefix(prefix(visit).unwrap_or(""))?.into();
        exports::fitted(tool, visit)
    });
    let agents = visit.app.engine.agents();
    let delegates = (agents.iter())
        .filter(|agent| prefix(visit).is_none() && delegates.contains(&agent.name))
        .map(describe);
    tools.chain(delegates).collect()
}

/// Its questions go to the caller of the program's task, so a call to it always runs to its end.
fn describe(agent: &Registration) -> Value {
    let mut schema = tools::input_schema(agent);
    if let Some(properties) = schema["properties"].as_object_mut() {
        properties.retain(|name, _| !ABOUT_TASKS.contains(&name.as_str()));
    }
    schema["properties"]["message"]["description"] = "The request in words.".into();
    let card = agent.known_card();
    let description = tools::description(card.as_deref().unwrap_or(&agent.card));
    json!({"name": agent.name, "description": description, "inputSchema": schema})
}

pub(super) async fn call(visit: Visit, request: &Request<'_>) -> Result<Response, Fault> {
    let Call { arguments } = request.params()?;
    let name = format!("{}{}", prefix(&visit).unwrap_or(""), visit.subject);
    let subcall = if name.contains('.') {
        let arguments = arguments.unwrap_or_else(|| json!({}).into());
        Subcall::Tool { name, arguments }
    } else {
        let work = arguments::work(&name, arguments.as_ref());
        let content = work.map(|work| work.message.parts.into());
        match content {
            Ok(content) => Subcall::Delegate {
                agent: name,
                content,
            },
            Err(error) => return Ok(visit.reply(&result::refusal(error.message))),
        }
    };
    Ok(outlet::respond(visit, |visit, outlet| finish(visit, outlet, subcall)).await)
}

async fn finish(visit: Visit, outlet: Outlet, subcall: Subcall) -> Ending {
    let Some(result) = make(&visit, &outlet, subcall).await? else {
        return Ok(None);
    };
    let failure = match result {
        Ok(content) => return Ok(Some(visit.line(&exports::whole(&visit, &content)))),
        Err(failure) => failure,
    };
    let reply = failure.reply.as_ref();
    Ok(Some(
        match reply.and_then(|it| exports::refusal(&visit, it)) {
            Some(refusal) => visit.line(&refusal?),
            None => visit.line(&visit.stamp(Kind::Complete, result::refusal(failure.reason))),
        },
    ))
}

/// Holds the request open until the subcall ends, or gives nothing if the program hangs up. The
/// subcall goes on then, and a repeat of one that waits for a person finds it.
async fn make(
    visit: &Visit,
    outlet: &Outlet,
    subcall: Subcall,
) -> Result<Option<Result<Content, Failure>>, Fault> {
    let over = || Fault::invalid_params(OVER);
    let program = visit.identity.program.as_ref().ok_or_else(over)?;
    tokio::select! {
        biased;
        ended = visit.app.engine.subcall(&program.pass, subcall) => ended?.map(Some).ok_or_else(over),
        () = outlet.closed() => Ok(None),
        () = keep_waiting(visit, outlet) => Ok(None),
    }
}

async fn keep_waiting(visit: &Visit, outlet: &Outlet) {
    tokio::time::sleep(QUICK).await;
    outlet.open().await;
    for progress in 1_u64.. {
        tokio::time::sleep(PROGRESS_EVERY).await;
        if let Some(token) = &visit.progress_token {
            let params = json!({"progressToken": token, "progress": progress});
            let line = message::notification("notifications/progress", params);
            outlet.send(None, &line).await;
        }
    }
}
