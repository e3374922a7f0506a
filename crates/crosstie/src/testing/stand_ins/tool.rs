//! An MCP server over streamable HTTP, without sessions.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use crosstie_a2a::{ErrorKind, Part, Payload};
use crosstie_agents::mcp::{GET_PROMPT, IDEMPOTENCY_KEY, LIST_RESOURCES, READ_RESOURCE};
use crosstie_agents::rules::EffectSpec;
use serde_json::{Value, json};

use super::{Answer, Rpc, StandIns};
use crate::testing::script::{Kind, Request};

/// The methods that are scripted as if they were tools, under the names that rules have for them.
const READINGS: [&str; 3] = [READ_RESOURCE, LIST_RESOURCES, GET_PROMPT];

pub(super) async fn answer(
    State(stand_ins): State<Arc<StandIns>>,
    Path(server): Path<String>,
    Json(rpc): Json<Rpc>,
) -> Answer {
    match rpc.method.as_str() {
        _ if rpc.id.is_none() => Err(StatusCode::ACCEPTED),
        "initialize" => rpc.result(json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}, "resources": {}, "prompts": {}},
            "serverInfo": {"name": server, "version": "0"},
        })),
        "tools/list" => {
            let tools = stand_ins.tools.get(&server).into_iter().flatten();
            let tools = tools.filter(|tool| !READINGS.contains(&tool.as_str()));
            let tools = tools.map(|tool| {
                let effect = stand_ins.case.effects.get(&format!("{server}.{tool}"));
                json!({"name": tool, "inputSchema": {"type": "object"}, "annotations": annotations(effect)})
            });
            rpc.result(json!({"tools": Vec::from_iter(tools)}))
        }
        "tools/call" => {
            let tool = rpc.params["name"].as_str().unwrap_or_default();
            let (reply, parts) = stand_ins.reply(Request {
                kind: Kind::Tool,
                name: format!("{server}.{tool}"),
                input: rpc.params["arguments"].clone(),
                identity: rpc.params["_meta"][IDEMPOTENCY_KEY].to_string(),
            })?;
            let is_error = reply.error.is_some();
            let parts = reply.error.map(Part::text).into_iter().chain(parts);
            let content = Vec::from_iter(parts.filter_map(block));
            let mut result = json!({"content": content, "isError": is_error});
            if let Some(data) = reply.data {
                result["structuredContent"] = data;
            }
            rpc.result(result)
        }
        "resources/templates/list" => rpc.result(json!({"resourceTemplates": []})),
        method if READINGS.contains(&method) => read(&stand_ins, &server, &rpc),
        _ => rpc.unknown(),
    }
}

fn read(stand_ins: &StandIns, server: &str, rpc: &Rpc) -> Answer {
    let params = rpc.params.as_object().into_iter().flatten();
    let params = params.filter(|(key, _)| *key != "_meta");
    let input = Value::from_iter(params.map(|(key, value)| (key, value.clone())));
    let (reply, parts) = stand_ins.reply(Request {
        kind: Kind::Tool,
        name: format!("{server}.{}", rpc.method),
        identity: input.to_string(),
        input,
    })?;
    if let Some(reason) = reply.error {
        return rpc.error(ErrorKind::Internal.code(), &reason);
    }
    rpc.result(match rpc.method.as_str() {
        READ_RESOURCE => {
            let uri = rpc.params["uri"].as_str().unwrap_or_default();
            json!({"contents": Vec::from_iter(parts.iter().map(|part| resource(part, uri)))})
        }
        GET_PROMPT => {
            let blocks = parts.into_iter().filter_map(block);
            let messages = blocks.map(|block| json!({"role": "user", "content": block}));
            json!({"messages": Vec::from_iter(messages)})
        }
        _ => json!({"resources": reply.data.unwrap_or(json!([]))}),
    })
}

fn annotations(effect: Option<&EffectSpec>) -> Value {
    match effect {
        None => json!({}),
        Some(EffectSpec::Read) => json!({"readOnlyHint": true}),
        Some(EffectSpec::Idempotent) => json!({"idempotentHint": true}),
        Some(EffectSpec::Write) => json!({"destructiveHint": false}),
        Some(EffectSpec::Irreversible) => json!({"destructiveHint": true}),
    }
}

/// A part as content. Data travels beside the content.
fn block(part: Part) -> Option<Value> {
    match &part.payload {
        Payload::Text(text) => Some(json!({"type": "text", "text": text})),
        Payload::Data(_) => None,
        Payload::Raw(_) | Payload::Url(_) => {
            let uri = format!("file:///{}", part.filename);
            Some(json!({"type": "resource", "resource": resource(&part, &uri)}))
        }
    }
}

fn resource(part: &Part, uri: &str) -> Value {
    let (media_type, key, content) = match &part.payload {
        Payload::Text(text) => ("text/plain", "text", text.to_string()),
        Payload::Url(url) => ("text/uri-list", "text", url.clone()),
        Payload::Data(data) => ("application/json", "text", data.to_string()),
        Payload::Raw(bytes) => (&*part.media_type, "blob", BASE64_STANDARD.encode(bytes)),
    };
    json!({"uri": uri, "mimeType": media_type, key: content})
}
