//! Which method does what.

use axum::http::StatusCode;
use axum::response::Response;
use crosstie_engine::Offering;
use serde_json::json;

use super::message::Request;
use super::{Fault, Visit, exports, opening, programs, tasks, tools};

pub(super) async fn answer(visit: Visit, request: &Request<'_>) -> Result<Response, Fault> {
    let is_legacy = visit.client.revision.is_legacy();
    let is_program = visit.identity.program.is_some();
    match request.method.as_str() {
        "tools/call" if is_program => Box::pin(programs::call(visit, request)).await,
        "tools/list" if is_program => Ok(Box::pin(programs::list(visit)).await),
        "tools/call" => tools::call(visit, request.params()?).await,
        "tools/list" => Ok(Box::pin(tools::list(&visit)).await),
        "initialize" if is_legacy => Ok(opening::initialize(&visit, request.params()?)),
        "ping" if is_legacy => Ok(visit.reply(&json!({}))),
        "server/discover" if !is_legacy => Ok(opening::discover(&visit)),
        "tasks/get" if !is_legacy => Box::pin(tasks::get(visit)).await,
        "tasks/update" if !is_legacy => Box::pin(tasks::update(visit, request)).await,
        "tasks/cancel" if !is_legacy => Box::pin(tasks::cancel(visit)).await,
        "subscriptions/listen" if !is_legacy => {
            Box::pin(tasks::listen(visit, request.params()?)).await
        }
        _ if exports::are_open_to(&visit.app, &visit.identity) => {
            Box::pin(about_exports(visit, request)).await
        }
        method => Err(unknown(&visit, method)),
    }
}

async fn about_exports(visit: Visit, request: &Request<'_>) -> Result<Response, Fault> {
    let is_legacy = visit.client.revision.is_legacy();
    match request.method.as_str() {
        "resources/list" => Ok(exports::list(&visit, Offering::Resources, "resources").await),
        "resources/templates/list" => {
            Ok(exports::list(&visit, Offering::Templates, "resourceTemplates").await)
        }
        "prompts/list" => Ok(exports::list(&visit, Offering::Prompts, "prompts").await),
        "resources/read" => exports::read_resource(visit, request).await,
        "prompts/get" => exports::get_prompt(visit, request).await,
        "completion/complete" => exports::complete(visit, request.params()?).await,
        method @ ("resources/subscribe" | "resources/unsubscribe") if is_legacy => {
            exports::subscribe(visit, request.params()?, method == "resources/subscribe").await
        }
        method => Err(unknown(&visit, method)),
    }
}

fn unknown(visit: &Visit, method: &str) -> Fault {
    let revision = visit.client.revision;
    let fault = Fault::method_not_found(match method {
        "SendMessage" | "SendStreamingMessage" | "message/send" | "message/stream" => {
            format!("{method} is a method of A2A, which is served at /agents/NAME")
        }
        _ => format!(
            "there is no method {method:.80} here in MCP {}",
            revision.name()
        ),
    });
    // To a client of 2025 that status says that its session is gone.
    match revision.is_legacy() {
        true => fault,
        false => fault.with_status(StatusCode::NOT_FOUND),
    }
}
