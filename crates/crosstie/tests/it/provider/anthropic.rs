//! Anthropic's Messages, with a model that thinks before each call.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::request::{demand, is_word, list, text};
use super::step::{Reply, fragments};
use super::{Format, INPUT_TOKENS, KEY, MODEL, OUTPUT_TOKENS, Request, Said, has_header};

pub(super) struct Anthropic;

impl Format for Anthropic {
    fn path(&self) -> (&'static str, String) {
        ("/v1", "/messages".into())
    }

    fn is_authorized(&self, headers: &HeaderMap) -> bool {
        has_header(headers, "x-api-key", KEY)
            && has_header(headers, "anthropic-version", "2023-06-01")
    }

    fn read(&self, body: &Value) -> Result<Request, String> {
        demand(
            body["model"] == MODEL && body["stream"] == true,
            "no such model",
        )?;
        demand(body["max_tokens"].is_u64(), "max_tokens is required")?;
        let mut request = Request {
            system: text(&body["system"]),
            ..Request::default()
        };
        for tool in list(&body["tools"]) {
            request.offer(tool, "input_schema")?;
        }
        for message in list(&body["messages"]) {
            let blocks = match &message["content"] {
                Value::String(text) => json!([{"type": "text", "text": text}]),
                blocks => blocks.clone(),
            };
            demand(blocks != json!([]), "a message must have content")?;
            for block in list(&blocks) {
                request.said.push(match text(&block["type"]).as_str() {
                    "text" if message["role"] == "user" => Said::User(text(&block["text"])),
                    "text" => Said::Model(text(&block["text"])),
                    "image" | "document" => {
                        let source = &block["source"];
                        Said::File(text(&source["media_type"]), text(&source["data"]))
                    }
                    "tool_use" => tool_use(block, &blocks[0])?,
                    "tool_result" => {
                        Said::Result(block["tool_use_id"].clone(), text(&block["content"]))
                    }
                    _ => continue,
                });
            }
        }
        Ok(request)
    }

    fn frames(&self, reply: &Reply, number: usize) -> (Vec<String>, Vec<String>) {
        let mut index = 0;
        let mut block = |start: Value, deltas: Vec<Value>| {
            let mut frames = vec![event(
                "content_block_start",
                json!({"index": index, "content_block": start}),
            )];
            let delta = |it| event("content_block_delta", json!({"index": index, "delta": it}));
            frames.extend(deltas.into_iter().map(delta));
            frames.push(event("content_block_stop", json!({"index": index})));
            index += 1;
            frames
        };
        let usage = json!({"input_tokens": INPUT_TOKENS, "output_tokens": 1});
        let mut text = vec![
            event(
                "message_start",
                json!({"message": {"role": "assistant", "usage": usage}}),
            ),
            event("ping", json!({})),
        ];
        if !reply.calls.is_empty() {
            let deltas = vec![
                json!({"type": "thinking_delta", "thinking": format!("thought {number}")}),
                json!({"type": "signature_delta", "signature": format!("signed {number}")}),
            ];
            text.extend(block(json!({"type": "thinking", "thinking": ""}), deltas));
        }
        let words = reply
            .words()
            .map(|it| json!({"type": "text_delta", "text": it}));
        text.extend(block(json!({"type": "text", "text": ""}), words.collect()));

        let mut rest = Vec::new();
        for (place, (name, arguments)) in reply.calls.iter().enumerate() {
            let id = format!("toolu_{number}_{place}");
            let deltas = fragments(arguments).into_iter();
            let deltas = deltas.map(|it| json!({"type": "input_json_delta", "partial_json": it}));
            let start = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
            rest.extend(block(start, deltas.collect()));
        }
        let reason = reply.reason(["end_turn", "tool_use", "max_tokens"]);
        let end =
            json!({"delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT_TOKENS}});
        rest.extend([
            event("message_delta", end),
            event("message_stop", json!({})),
        ]);
        (text, rest)
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let kind = if status < 500 {
            "invalid_request_error"
        } else {
            "overloaded_error"
        };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }

    fn error_frame(&self, error: Value) -> String {
        event("error", error)
    }
}

/// A call of this model's must come back after the thought that led to it, unchanged.
fn tool_use(block: &Value, first: &Value) -> Result<Said, String> {
    let id = text(&block["id"]);
    demand(is_word(&id, "_-"), "the id of a call is illegal")?;
    demand(block["input"].is_object(), "input must be an object")?;
    match id.strip_prefix("toolu_").and_then(|it| it.split_once('_')) {
        Some((number, _)) => {
            let (thought, signature) = (format!("thought {number}"), format!("signed {number}"));
            let expected = json!({"type": "thinking", "thinking": thought, "signature": signature});
            demand(
                *first == expected,
                "the thinking block is missing or changed",
            )?;
        }
        None => demand(first["type"] != "thinking", "the signature is invalid")?,
    }
    Ok(Said::Call(id.into(), text(&block["name"])))
}

fn event(kind: &str, mut data: Value) -> String {
    data["type"] = kind.into();
    format!("event: {kind}\ndata: {data}\n\n")
}
