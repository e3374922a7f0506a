//! Ollama's own chat API, behind a proxy that wants a key.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::openai::OpenAi;
use super::request::{demand, list, text};
use super::step::Reply;
use super::{Format, INPUT_TOKENS, MODEL, OUTPUT_TOKENS, Request, Said};

pub(super) struct Ollama;

impl Format for Ollama {
    fn path(&self) -> (&'static str, String) {
        ("", "/api/chat".into())
    }

    fn is_authorized(&self, headers: &HeaderMap) -> bool {
        OpenAi.is_authorized(headers)
    }

    fn read(&self, body: &Value) -> Result<Request, String> {
        demand(body["model"] == MODEL, "no such model")?;
        let mut request = Request::default();
        for tool in list(&body["tools"]) {
            request.offer(&tool["function"], "parameters")?;
        }
        for message in list(&body["messages"]) {
            let (said, content) = (&mut request.said, text(&message["content"]));
            match text(&message["role"]).as_str() {
                "system" => request.system = content,
                "tool" => said.push(Said::Result(Value::Null, content)),
                _ if content.is_empty() => {}
                "user" => said.push(Said::User(content)),
                _ => said.push(Said::Model(content)),
            }
            let images = list(&message["images"]);
            said.extend(images.map(|image| Said::File("image/png".into(), text(image))));
            for call in list(&message["tool_calls"]) {
                demand(
                    call["function"]["arguments"].is_object(),
                    "expected an object",
                )?;
                said.push(Said::Call(Value::Null, text(&call["function"]["name"])));
            }
        }
        Ok(request)
    }

    fn frames(&self, reply: &Reply, _: usize) -> (Vec<String>, Vec<String>) {
        let line = |content: &str, calls: Value| {
            let message = json!({"role": "assistant", "content": content, "tool_calls": calls});
            format!("{}\n", json!({"message": message, "done": false}))
        };
        let text = reply.words().map(|word| line(word, json!([])));
        let calls = reply.calls.iter().map(|(name, arguments)| {
            line(
                "",
                json!([{"function": {"name": name, "arguments": arguments}}]),
            )
        });
        let end = json!({
            "message": {"role": "assistant", "content": ""},
            "done": true,
            "done_reason": reply.reason(["stop", "stop", "length"]),
            "prompt_eval_count": INPUT_TOKENS,
            "eval_count": OUTPUT_TOKENS,
        });
        (text.collect(), calls.chain([format!("{end}\n")]).collect())
    }

    fn error(&self, _: u16, message: &str) -> Value {
        json!({"error": message})
    }

    fn error_frame(&self, error: Value) -> String {
        format!("{error}\n")
    }
}
