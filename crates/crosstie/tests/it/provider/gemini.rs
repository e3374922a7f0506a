//! Google's generateContent, with a model that signs its calls.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::request::{demand, list, text};
use super::step::Reply;
use super::{Format, INPUT_TOKENS, KEY, MODEL, OUTPUT_TOKENS, Request, Said, has_header};

pub(super) struct Gemini;

impl Format for Gemini {
    fn path(&self) -> (&'static str, String) {
        (
            "/v1beta",
            format!("/models/{MODEL}:streamGenerateContent?alt=sse"),
        )
    }

    fn is_authorized(&self, headers: &HeaderMap) -> bool {
        has_header(headers, "x-goog-api-key", KEY)
    }

    fn read(&self, body: &Value) -> Result<Request, String> {
        let thinking = &body["generationConfig"]["thinkingConfig"];
        demand(thinking.is_null(), "this model's thinking cannot be set")?;
        let mut request = Request {
            system: text(&body["systemInstruction"]["parts"][0]["text"]),
            ..Request::default()
        };
        for function in list(&body["tools"][0]["functionDeclarations"]) {
            request.offer(function, "parametersJsonSchema")?;
        }
        let mut calls = 0;
        for content in list(&body["contents"]) {
            demand(content["parts"] != json!([]), "parts must not be empty")?;
            let having =
                |key| list(&content["parts"]).filter(move |it| it.get::<&str>(key).is_some());
            let responses = having("functionResponse").count();
            demand(
                responses == calls,
                "all responses must be in the turn after their calls",
            )?;
            calls = having("functionCall").count();
            if let Some(first) = having("functionCall").next() {
                let is_signed =
                    first["thoughtSignature"] == signature(&first["functionCall"]["name"]);
                demand(
                    is_signed,
                    "a function call is missing its thought signature",
                )?;
            }
            for part in list(&content["parts"]) {
                request.said.push(said(part, content["role"] == "user")?);
            }
        }
        Ok(request)
    }

    fn frames(&self, reply: &Reply, _: usize) -> (Vec<String>, Vec<String>) {
        let frame = |parts: Value, reason: Option<&str>| {
            let mut candidate = json!({"content": {"role": "model", "parts": parts}});
            let mut usage = json!({"promptTokenCount": INPUT_TOKENS});
            if let Some(reason) = reason {
                candidate["finishReason"] = reason.into();
                usage["candidatesTokenCount"] = OUTPUT_TOKENS.into();
            }
            let response = json!({"candidates": [candidate], "usageMetadata": usage});
            format!("data: {response}\r\n\r\n")
        };
        let text = reply.words().map(|it| frame(json!([{"text": it}]), None));
        let calls = reply.calls.iter().enumerate().map(|(index, (name, args))| {
            let mut part = json!({"functionCall": {"name": name, "args": args}});
            if index == 0 {
                part["thoughtSignature"] = signature(&name.as_str().into()).into();
            }
            frame(json!([part]), None)
        });
        let reason = reply.reason(["STOP", "STOP", "MAX_TOKENS"]);
        let end = frame(json!([{"text": ""}]), Some(reason));
        (text.collect(), calls.chain([end]).collect())
    }

    fn error(&self, status: u16, message: &str) -> Value {
        json!({"error": {"code": status, "message": message}})
    }
}

fn said(part: &Value, is_user: bool) -> Result<Said, String> {
    Ok(if let Some(call) = part.get("functionCall") {
        demand(call["args"].is_object(), "args must be an object")?;
        Said::Call(Value::Null, text(&call["name"]))
    } else if let Some(response) = part.get("functionResponse") {
        Said::Result(Value::Null, text(&response["response"]["content"]))
    } else if let Some(file) = part.get("inline_data") {
        Said::File(text(&file["mime_type"]), text(&file["data"]))
    } else if is_user {
        Said::User(text(&part["text"]))
    } else {
        Said::Model(text(&part["text"]))
    })
}

fn signature(name: &Value) -> String {
    format!("signed {}", text(name))
}

pub(super) fn retry_info(seconds: u64) -> Value {
    let kind = "type.googleapis.com/google.rpc.RetryInfo";
    json!([{"@type": kind, "retryDelay": format!("{seconds}s")}])
}
