//! What the revisions of 2025 keep in a session, done without one.

use std::sync::Arc;

use axum::http::HeaderMap;
use axum::response::Response;
use crosstie_a2a::{Json, jsonrpc};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::channel::EventId;
use super::client::Client;
use super::follow::{Follower, Purpose};
use super::{Fault, Visit, elicitation, exports, headers, outlet, tools};
use crate::auth::Identity;
use crate::routes::App;
use crate::sse::LAST_EVENT_ID;

/// A request among all requests. Without a session, its id may be anybody's.
pub(super) fn request_name(headers: &HeaderMap, id: &str) -> Option<String> {
    let session = headers::text(headers, headers::SESSION)?;
    Some(format!("{session} {id}"))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cancelled {
    request_id: Json,
}

/// Takes a notification. Only a cancellation means anything here.
pub(super) async fn notice(
    app: &App,
    identity: &Identity,
    headers: &HeaderMap,
    method: &str,
    params: &str,
) -> Result<(), Fault> {
    Client::of_headers(headers)?;
    if method == "notifications/cancelled"
        && let Ok(Cancelled { request_id }) = jsonrpc::read_object(params.as_bytes())
        && let Some(name) = request_name(headers, request_id.as_str())
    {
        app.engine.cancel_named(&identity.caller, &name).await?;
    }
    Ok(())
}

/// Takes the reply to an elicitation, which this node may never have sent.
pub(super) async fn take_reply(
    app: &App,
    identity: &Identity,
    headers: &HeaderMap,
    id: &RawValue,
    result: Option<&RawValue>,
) -> Result<(), Fault> {
    Client::of_headers(headers)?;
    let id: String = serde_json::from_str(id.get()).unwrap_or_default();
    let [task, wait, _nonce] = id.split('/').collect::<Vec<_>>()[..] else {
        return Err(Fault::invalid_request(
            "this server sent no request with that id",
        ));
    };
    let mut watch = tools::watch(app, identity, task).await?;
    // A client that fails to show a form has not answered it either.
    let reply = result.map_or(r#"{"action":"cancel"}"#, RawValue::get);
    elicitation::take(&app.options, &mut watch, wait, reply).await?;
    Ok(())
}

/// Takes up the stream that `Last-Event-ID` belongs to. The only other stream to get is that of
/// the exported servers' changes.
pub(super) async fn resume(
    app: Arc<App>,
    identity: Arc<Identity>,
    headers: HeaderMap,
) -> Result<Response, Fault> {
    let client = Client::of_headers(&headers)?;
    let last = headers::text(&headers, LAST_EVENT_ID).filter(|_| client.revision.is_legacy());
    if last.is_none()
        && client.revision.is_legacy()
        && headers::accepts_streams(&headers)
        && exports::are_open_to(&app, &identity)
    {
        let visit = Visit {
            app,
            identity,
            client,
            headers,
            id: RawValue::NULL.to_owned(),
            progress_token: None,
            subject: String::new(),
            is_tool_call: false,
        };
        return Ok(exports::stream(visit).await);
    }
    let last =
        last.ok_or_else(|| Fault::post_only("this is an MCP endpoint; POST JSON-RPC to it"))?;
    let EventId {
        request,
        progress_token,
        is_tool_call,
        cursor,
    } = EventId::decode(last).ok_or_else(|| {
        Fault::invalid_request("Last-Event-ID is not the id of one of our events")
    })?;
    let watch = tools::watch(&app, &identity, &cursor.task.to_string()).await?;
    let visit = Visit {
        app,
        identity,
        client,
        headers,
        id: request,
        progress_token,
        subject: String::new(),
        is_tool_call,
    };
    let follow = |visit, outlet| Follower::new(visit, outlet, watch, Purpose::Send).resume(cursor);
    Ok(outlet::respond(visit, follow).await)
}
