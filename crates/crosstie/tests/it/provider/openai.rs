//! OpenAI's Chat Completions.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::request::{demand, is_word, list, text};
use super::step::{Reply, fragments};
use super::{Format, INPUT_TOKENS, KEY, MODEL, OUTPUT_TOKENS, Request, Said, has_header};

pub(super) struct OpenAi;

impl Format for OpenAi {
    fn path(&self) -> (&'static str, String) {
        ("/v1", "/chat/completions".into())
    }

    fn is_authorized(&self, headers: &HeaderMap) -> bool {
        has_header(headers, "authorization", &format!("Bearer {KEY}"))
    }

    fn read(&self, body: &Value) -> Result<Request, String> {
        demand(
            body["model"] == MODEL && body["stream"] == true,
            "no such model",
        )?;
        demand(
            body["reasoning_effort"].is_null(),
            "this model does not reason",
        )?;
        demand(body["tools"] != json!([]), "tools is too short")?;
        let mut request = Request::default();
        for tool in list(&body["tools"]) {
            request.offer(&tool["function"], "parameters")?;
        }
        for message in list(&body["messages"]) {
            let (said, content) = (&mut request.said, &message["content"]);
            match text(&message["role"]).as_str() {
                "system" => request.system = text(content),
                "user" if content.is_string() => said.push(Said::User(text(content))),
                "user" => said.extend(list(content).map(part)),
                "tool" => said.push(Said::Result(message["tool_call_id"].clone(), text(content))),
                _ => {
                    said.extend((content != "").then(|| Said::Model(text(content))));
                    for call in list(&message["tool_calls"]) {
                        demand(is_word(&text(&call["id"]), "_-"), "a call needs an id")?;
                        demand(
                            call["function"]["arguments"].is_string(),
                            "expected a string",
                        )?;
                        said.push(Said::Call(
                            call["id"].clone(),
                            text(&call["function"]["name"]),
                        ));
                    }
                }
            }
        }
        Ok(request)
    }

    fn frames(&self, reply: &Reply, number: usize) -> (Vec<String>, Vec<String>) {
        let chunk = |choices, usage| {
            let chunk =
                json!({"object": "chat.completion.chunk", "choices": choices, "usage": usage});
            format!("data: {chunk}\n\n")
        };
        let choice = |delta: Value, reason: Option<&str>| {
            let choice = json!({"index": 0, "delta": delta, "finish_reason": reason});
            chunk(json!([choice]), Value::Null)
        };
        let mut text = vec![choice(json!({"role": "assistant", "content": ""}), None)];
        text.extend(reply.words().map(|it| choice(json!({"content": it}), None)));

        let mut rest = Vec::new();
        for (index, (name, arguments)) in reply.calls.iter().enumerate() {
            let first = json!({
                "index": index,
                "id": format!("call_{number}_{index}"),
                "type": "function",
                "function": {"name": name, "arguments": ""},
            });
            let more = fragments(arguments).into_iter();
            let more = more.map(|it| json!({"index": index, "function": {"arguments": it}}));
            let deltas = [first].into_iter().chain(more);
            rest.extend(deltas.map(|it| choice(json!({"tool_calls": [it]}), None)));
        }
        let usage = json!({"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS});
        rest.extend([
            choice(
                json!({}),
                Some(reply.reason(["stop", "tool_calls", "length"])),
            ),
            chunk(json!([]), usage),
            "data: [DONE]\n\n".into(),
        ]);
        (text, rest)
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let kind = if status < 500 {
            "invalid_request_error"
        } else {
            "server_error"
        };
        json!({"error": {"message": message, "type": kind, "param": null, "code": null}})
    }
}

fn part(part: &Value) -> Said {
    let url = part["image_url"]["url"].as_str();
    match url.or(part["file"]["file_data"].as_str()) {
        Some(url) => {
            let (kind, bytes) = url
                .strip_prefix("data:")
                .unwrap()
                .split_once(";base64,")
                .unwrap();
            Said::File(kind.into(), bytes.into())
        }
        None => Said::User(text(&part["text"])),
    }
}
