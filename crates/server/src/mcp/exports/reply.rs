//! Another server's reply, as this client's revision wants it.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use crosstie_a2a::{Artifact, Json, Part};
use crosstie_engine::{Content, RESULT};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::mcp::blocks::Block;
use crate::mcp::result::Body;
use crate::mcp::visit::{Kind, Stamped};
use crate::mcp::{Fault, Visit, message};

/// The media type of a data part that is a whole MCP result.
const WHOLE: &str = "application/vnd.crosstie.mcp-result+json";

/// Before 2026, the code of a resource that is not there.
const NO_RESOURCE: i64 = -32002;

type Members = BTreeMap<String, Json>;

/// The result that is among these parts. Without one they are a result's content, as when a person
/// has settled the call.
pub(in crate::mcp) fn whole(visit: &Visit, content: &Content) -> Stamped<Body> {
    let whole = content.parts.iter().find(|part| part.media_type == WHOLE);
    let members = whole.and_then(|part| part.as_data()?.parse().ok());
    passed_on(visit, members.unwrap_or_else(|| members_of(visit, content)))
}

fn members_of(visit: &Visit, content: &Content) -> Members {
    let artifact = Artifact {
        artifact_id: RESULT.into(),
        parts: content.parts.clone(),
        ..Artifact::default()
    };
    let blocks = Vec::from_iter(Block::all_of("call", &artifact, visit.client.revision));
    let blocks = message::line(&blocks).parse().ok();
    let data = content.parts.iter().find_map(Part::as_data).cloned();
    let members = [("content", blocks), ("structuredContent", data)].into_iter();
    let members = members.filter_map(|(name, value)| Some((name.to_owned(), value?)));
    members.collect()
}

fn passed_on(visit: &Visit, mut members: Members) -> Stamped<Body> {
    members.remove("resultType");
    if visit.client.revision.is_legacy() {
        members.retain(|name, it| name != "structuredContent" || it.as_str().starts_with('{'));
    } else if !visit.is_tool_call && members.contains_key("contents") {
        // Whether a resource may be read depends on the caller here, whatever its server thinks.
        members.insert("cacheScope".into(), json!("private").into());
        members.entry("ttlMs".into()).or_insert(json!(0).into());
    }
    let meta = members.remove("_meta");
    let mut result = visit.stamp(Kind::Complete, Body::Verbatim(members));
    if let Some(meta) = meta {
        result.meta.adopt(&meta);
    }
    result
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Refusal {
    Result(Members),
    Error {
        code: i64,
        message: String,
        data: Option<Value>,
    },
}

/// How the server said no, if `reply` has that: with `isError`, or with an error of the protocol.
pub(in crate::mcp) fn refusal(visit: &Visit, reply: &Json) -> Option<Result<Stamped<Body>, Fault>> {
    let (code, message, data) = match reply.parse().ok()? {
        Refusal::Result(members) => return Some(Ok(passed_on(visit, members))),
        Refusal::Error {
            code,
            message,
            data,
        } => (code, message, data),
    };
    let is_legacy = visit.client.revision.is_legacy();
    let fault = match code {
        NO_RESOURCE if !is_legacy => Fault::invalid_params(message),
        -32021 if !is_legacy => Fault::new(code, message).with_status(StatusCode::BAD_REQUEST),
        // These are about our request to the server, and the caller would try to mend its own.
        -32020 | -32022 => Fault::internal(message),
        _ => Fault::new(code, message),
    };
    Some(Err(match data {
        Some(data) => fault.with_data(data),
        None => fault,
    }))
}

pub(super) fn no_resource(visit: &Visit, uri: &str) -> Fault {
    let message = format!("no server here has the resource {uri:.200}");
    let fault = match visit.client.revision.is_legacy() {
        true => Fault::new(NO_RESOURCE, message),
        false => Fault::invalid_params(message),
    };
    fault.with_data(json!({ "uri": uri }))
}
