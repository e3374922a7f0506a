//! A model, in the form of OpenAI's Chat Completions.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use crosstie_agents::mcp::{LIST_RESOURCES, READ_RESOURCE};
use crosstie_agents::model::function_name::{ASK, REJECT, of_delegate, of_tool};
use serde_json::{Value, json};

use super::{Answer, StandIns};
use crate::testing::case::Pick;
use crate::testing::script::{Kind, Request};

pub(super) async fn answer(
    State(stand_ins): State<Arc<StandIns>>,
    Path(name): Path<String>,
    Json(request): Json<Value>,
) -> Answer {
    let messages = request["messages"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    let own_last = messages.iter().rposition(|it| it["role"] == "assistant");
    let news = &messages[own_last.map_or(0, |place| place + 1)..];
    let is_system = |message: &&Value| message["role"] == "system";
    let (reply, _) = stand_ins.reply(Request {
        kind: Kind::Model,
        name,
        input: json!({
            "text": text_of(news.iter().filter(|it| !is_system(it))),
            "instructions": text_of(messages.iter().filter(is_system)),
        }),
        identity: request["messages"].to_string(),
    })?;
    if let Some(message) = reply.error {
        let error = Json(json!({"error": {"message": message}}));
        return Ok((StatusCode::BAD_REQUEST, error).into_response());
    }

    let ask = reply
        .ask
        .map(|it| (ASK.to_owned(), json!({ "question": it })));
    let reject = reply
        .reject
        .map(|it| (REJECT.to_owned(), json!({ "reason": it })));
    let calls = reply
        .calls
        .into_iter()
        .map(function)
        .chain(ask)
        .chain(reject);
    let calls = Vec::from_iter(calls.enumerate().map(|(index, (name, arguments))| {
        json!({
            "index": index,
            "id": format!("call_{}_{index}", messages.len()),
            "type": "function",
            "function": {"name": name, "arguments": arguments.to_string()},
        })
    }));
    let text = reply.text.or(reply.data.map(|data| data.to_string()));
    let reason = if calls.is_empty() {
        "stop"
    } else {
        "tool_calls"
    };
    let deltas = [json!({"role": "assistant", "content": text.unwrap_or_default()})].into_iter();
    let deltas = deltas.chain(calls.into_iter().map(|call| json!({"tool_calls": [call]})));
    let choices = deltas.map(|delta| json!({"index": 0, "delta": delta}));
    let choices = choices.chain([json!({"index": 0, "delta": {}, "finish_reason": reason})]);
    let events = choices.map(|choice| format!("data: {}\n\n", json!({"choices": [choice]})));
    let body = events.collect::<String>() + "data: [DONE]\n\n";
    Ok(([(CONTENT_TYPE, "text/event-stream")], body).into_response())
}

/// The function that a pick calls, with its arguments.
fn function(pick: Pick) -> (String, Value) {
    let with = pick.with.unwrap_or_else(|| json!({}));
    if let Some((server, tool)) = pick.tool.as_deref().and_then(|it| it.split_once('.')) {
        let function = match tool {
            READ_RESOURCE => "read_resource",
            LIST_RESOURCES => "list_resources",
            tool => tool,
        };
        return (of_tool(server, function), with);
    }
    let key = if with.is_string() { "message" } else { "data" };
    (
        of_delegate(&pick.agent.unwrap_or_default()),
        json!({ key: with }),
    )
}

fn text_of<'a>(messages: impl Iterator<Item = &'a Value>) -> String {
    let texts = messages.flat_map(|message| {
        let parts = message["content"].as_array().into_iter().flatten();
        parts.map(|part| &part["text"]).chain([&message["content"]])
    });
    Vec::from_iter(texts.filter_map(Value::as_str)).join("\n")
}
