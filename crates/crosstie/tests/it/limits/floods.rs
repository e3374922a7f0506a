//! Tools, peers, models and programs whose reply has no end, or no bottom.

use std::convert::Infallible;

use axum::body::{Body, Bytes};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::nested;
use crate::harness::Project;

const SIZE: &str = "limits.reply";
const DEPTH: &str = "limits.json_depth";

const SSE: &str = "text/event-stream";
const JSON: &str = "application/json";

/// An MCP server with one tool, whose call it answers with the file `$1`, and then `$2` for ever.
const STDIO_SERVER: &str = r#"
while read -r line; do
  id=$(printf %s "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
  reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
  case $line in
    *server/discover*) reply '"error":{"code":-32601,"message":"no"}';;
    *'"initialize"'*) reply '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}';;
    *tools/list*) reply '"result":{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}';;
    *tools/call*) sed "s/ID/$id/" "$1"; eval "$2";;
  esac
done
"#;

/// A configuration with one agent for each way of going too far.
pub(super) struct Floods {
    config: Value,
    /// Each agent, and what its failure must say.
    pub(super) cases: Vec<(&'static str, &'static str)>,
    stubs: JoinSet<()>,
}

impl Floods {
    /// Writes the configuration, which also has the agent `hello`.
    pub(super) async fn new(project: &Project, limits: Value) -> Self {
        let mut floods = Self {
            config: json!({"limits": limits, "agents": {"hello": {"output": "Hello"}}}),
            cases: Vec::new(),
            stubs: JoinSet::new(),
        };
        floods.add_commands(project);
        floods.add_stdio_tools(project);
        floods.add_remote_callees().await;
        floods.add_models().await;
        let sections = floods.config.as_object().unwrap().iter();
        let lines: Vec<_> = sections
            .map(|(key, value)| format!("{key}: {value}\n"))
            .collect();
        project.configure(&lines.concat());
        floods
    }

    fn add(&mut self, name: &'static str, agent: Value, words: &'static str) {
        self.config["agents"][name] = agent;
        self.cases.push((name, words));
    }

    fn add_commands(&mut self, project: &Project) {
        project.write("deep", nested(10_000));
        project.write("deep-event", format!(r#"{{"data":{}}}"#, nested(10_000)));
        for (name, command, events, words) in [
            ("command-lines", ["yes", "y"], false, SIZE),
            ("command-line", ["cat", "/dev/zero"], true, SIZE),
            ("command-chunks", ["yes", r#"{"text":"a"}"#], true, SIZE),
            (
                "command-statuses",
                [
                    "yes",
                    r#"{"status":"still at work on it, and nowhere near the end of it"}"#,
                ],
                true,
                SIZE,
            ),
            ("command-deep", ["cat", "deep"], false, DEPTH),
            ("command-deep-event", ["cat", "deep-event"], true, DEPTH),
        ] {
            self.add(
                name,
                json!({"command": command, "events": events, "effect": "read"}),
                words,
            );
        }
    }

    fn add_tool(&mut self, name: &'static str, mut server: Value, words: &'static str) {
        server["effect"] = "read".into();
        self.config["mcp"][name] = server;
        self.add(
            name,
            json!({"steps": [{"tool": format!("{name}.t")}]}),
            words,
        );
    }

    fn add_stdio_tools(&mut self, project: &Project) {
        project.write("server.sh", STDIO_SERVER);
        for (name, head, tail, words) in [
            (
                "stdio-line",
                tool_text(),
                r"yes aaaaaaaaaaaaaaa | tr -d '\n'",
                SIZE,
            ),
            ("stdio-lines", String::new(), "yes", SIZE),
            ("stdio-deep", tool_data(65), "echo", DEPTH),
            ("stdio-deeper", tool_data(10_000), "echo", DEPTH),
        ] {
            project.write(name, head);
            let server = json!({"command": "sh", "args": ["server.sh", name, tail]});
            self.add_tool(name, server, words);
        }
    }

    async fn add_remote_callees(&mut self) {
        for (name, media_type, head, tail, words) in [
            ("tool-body", JSON, tool_text(), "a", SIZE),
            (
                "tool-event",
                SSE,
                format!("data: {}", tool_text()),
                "a",
                SIZE,
            ),
            ("tool-deep", JSON, tool_data(10_000), "", DEPTH),
        ] {
            let url = self.stub(200, media_type, head, tail).await;
            self.add_tool(name, json!({"url": url}), words);
        }
        for (name, head, tail, words) in [
            ("http-body", String::new(), "a", SIZE),
            ("http-deep", nested(10_000), "", DEPTH),
        ] {
            let url = self.stub(200, JSON, head, tail).await;
            self.add(name, json!({"http": url, "effect": "read"}), words);
        }
        let event = |result: &str| {
            format!("data: {{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{result}}}\n\n")
        };
        let task = |state, rest: &str| {
            event(&format!(
                r#"{{"task":{{"id":"t","contextId":"c","status":{{"state":"TASK_STATE_{state}"}}{rest}}}}}"#
            ))
        };
        let chunk = event(
            r#"{"artifactUpdate":{"taskId":"t","contextId":"c","append":true,"artifact":{"artifactId":"a","parts":[{"text":"a"},{"text":"b"},{"text":"c"},{"text":"d"}]}}}"#,
        );
        let deep = format!(r#"[{{"data":{}}}]"#, nested(10_000));
        let artifacts = format!(r#","artifacts":[{{"artifactId":"a","parts":{deep}}}]"#);
        let message =
            format!(r#"{{"message":{{"messageId":"m","role":"ROLE_AGENT","parts":{deep}}}}}"#);
        for (name, media_type, head, tail, words) in [
            ("peer-body", JSON, String::new(), " ", SIZE),
            ("peer-event", SSE, task("WORKING", "") + "data: ", "a", SIZE),
            ("peer-chunks", SSE, task("WORKING", ""), &chunk, SIZE),
            ("peer-deep", SSE, task("COMPLETED", &artifacts), "", DEPTH),
            ("peer-deep-message", SSE, event(&message), "", DEPTH),
        ] {
            let (peer, url) = (
                format!("far-{name}"),
                self.stub(200, media_type, head, tail).await,
            );
            self.config["peers"][&peer] = json!({"url": url, "effect": "read"});
            self.add(name, json!({"steps": [{"agent": peer}]}), words);
        }
    }

    async fn add_models(&mut self) {
        let delta = json!({"choices": [{"index": 0, "delta": {"content": "a".repeat(1000)}}]});
        let delta = format!("data: {delta}\n\n");
        for (name, provider, status, tail, words) in [
            ("openai-line", "openai", 200, "a", SIZE),
            ("openai-frame", "openai", 200, "data: a\r\n", SIZE),
            ("openai-words", "openai", 200, &delta, SIZE),
            ("openai-error", "openai", 400, "a", "answered 400"),
            ("anthropic-line", "anthropic", 200, "a", SIZE),
            ("gemini-line", "gemini", 200, "a", SIZE),
            ("ollama-line", "ollama", 200, "a", SIZE),
        ] {
            let url = self.stub(status, SSE, String::new(), tail).await;
            self.config["models"][name] =
                json!({"provider": provider, "model": "m", "base_url": url});
            self.add(name, json!({"model": name}), words);
        }
    }

    /// A server that is a peer, an MCP server or anything else up to the first real request. That
    /// it answers with `head`, and then with `tail` for ever.
    async fn stub(
        &mut self,
        status: u16,
        media_type: &'static str,
        head: String,
        tail: &str,
    ) -> String {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/stub", listener.local_addr().unwrap());
        let tail = Bytes::from(tail.repeat(65_536 / tail.len().max(1)));
        let answer = async move |body: Bytes| {
            let request: Value = serde_json::from_slice(&body).unwrap_or_default();
            let result = match request["method"].as_str() {
                Some("server/discover") => return StatusCode::BAD_REQUEST.into_response(),
                Some("notifications/initialized") => return StatusCode::ACCEPTED.into_response(),
                Some("initialize") => json!({
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "s", "version": "1"},
                }),
                Some("tools/list") => {
                    json!({"tools": [{"name": "t", "inputSchema": {"type": "object"}}]})
                }
                Some("CancelTask") => json!({"id": "t"}),
                _ => {
                    let head = Bytes::from(head.replace("ID", &request["id"].to_string()));
                    let tail =
                        stream::repeat(tail).take_while(|it| std::future::ready(!it.is_empty()));
                    let body = Body::from_stream(
                        stream::iter([head]).chain(tail).map(Ok::<_, Infallible>),
                    );
                    let status = StatusCode::from_u16(status).unwrap();
                    return (status, [(header::CONTENT_TYPE, media_type)], body).into_response();
                }
            };
            Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response()
        };
        let card = json!({
            "name": "stub",
            "supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
            "capabilities": {"streaming": true},
        });
        let router = Router::new().route("/stub/.well-known/agent-card.json", get(Json(card)));
        let router = router.fallback_service(post(answer));
        self.stubs
            .spawn(async { axum::serve(listener, router).await.unwrap() });
        url
    }
}

/// The beginning of a tool's reply, up to the inside of a string.
fn tool_text() -> String {
    r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":""#.into()
}

fn tool_data(depth: usize) -> String {
    let data = nested(depth);
    format!(
        r#"{{"jsonrpc":"2.0","id":ID,"result":{{"content":[],"structuredContent":{{"a":{data}}}}}}}"#
    )
}
