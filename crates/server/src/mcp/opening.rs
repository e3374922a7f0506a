//! What the server says of itself.

use axum::http::HeaderValue;
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Capabilities, Client, Revision, TASKS};
use super::visit::SERVER;
use super::{Visit, exports, headers};

const INSTRUCTIONS: &str = "A tool that takes a `task_id` is an agent. Its work is a task that \
    goes on when the call ends. If a result's `state` is `working`, `input-required` or \
    `auth-required`, do what its `next` says, and do not send the first message again. Give an \
    earlier result's `context_id` to continue that conversation.";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Initialize {
    protocol_version: String,
    #[serde(default)]
    capabilities: Capabilities,
}

pub(super) fn initialize(visit: &Visit, params: Initialize) -> Response {
    let wanted = Revision::named(&params.protocol_version).ok();
    let revision = wanted.filter(|it| it.is_legacy());
    let revision = revision.unwrap_or(Revision::November2025);
    let mut response = visit.reply(&json!({
        "protocolVersion": revision.name(),
        "capabilities": capabilities(visit),
        "serverInfo": SERVER,
        "instructions": INSTRUCTIONS,
    }));
    let session = Client::new(revision, &params.capabilities).new_session();
    let session = HeaderValue::try_from(session).expect("a session id is visible ASCII");
    response.headers_mut().insert(headers::SESSION, session);
    response
}

pub(super) fn discover(visit: &Visit) -> Response {
    visit.reply_listing(&json!({
        "supportedVersions": Revision::NAMES,
        "capabilities": capabilities(visit),
        "instructions": INSTRUCTIONS,
    }))
}

fn capabilities(visit: &Visit) -> Value {
    let mut capabilities = json!({"tools": {}});
    exports::add_capabilities(visit, &mut capabilities);
    if !visit.client.revision.is_legacy() {
        capabilities["extensions"] = json!({ TASKS: {} });
    }
    capabilities
}
