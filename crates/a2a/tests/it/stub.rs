//! A server that gives its replies in a set order, and remembers what it was asked.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use crosstie_a2a::client::{Client, Options};
use crosstie_a2a::{Message, Part, Role};
use serde_json::{Value, json};
use url::Url;

#[derive(Clone)]
pub(crate) struct Seen {
    pub(crate) uri: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
}

#[derive(Default)]
struct Script {
    replies: VecDeque<Response>,
    seen: Vec<Seen>,
}

pub(crate) struct Stub {
    pub(crate) url: Url,
    script: Arc<Mutex<Script>>,
}

impl Stub {
    /// Once the replies are used up, it answers 404.
    pub(crate) async fn start(replies: impl IntoIterator<Item = Response>) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let script = Arc::new(Mutex::new(Script {
            replies: replies.into_iter().collect(),
            seen: Vec::new(),
        }));
        let app = axum::Router::new()
            .fallback(answer)
            .with_state(script.clone());
        tokio::spawn(axum::serve(listener, app).into_future());
        let url = url.parse().unwrap();
        Self { url, script }
    }

    pub(crate) fn client(&self) -> Client {
        Client::at(self.url.clone(), &Options::default()).unwrap()
    }

    pub(crate) fn seen(&self) -> Vec<Seen> {
        self.script.lock().unwrap().seen.clone()
    }

    pub(crate) fn methods(&self) -> Vec<Value> {
        let seen = self.seen().into_iter();
        seen.map(|request| request.body["method"].clone()).collect()
    }
}

async fn answer(
    State(script): State<Arc<Mutex<Script>>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut script = script.lock().unwrap();
    script.seen.push(Seen {
        uri: uri.to_string(),
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
    });
    let reply = script.replies.pop_front();
    reply.unwrap_or_else(|| status(404))
}

pub(crate) fn status(code: u16) -> Response {
    StatusCode::from_u16(code).unwrap().into_response()
}

pub(crate) fn plain(body: Value) -> Response {
    axum::Json(body).into_response()
}

pub(crate) fn result(result: Value) -> Response {
    plain(json!({"jsonrpc": "2.0", "id": 1, "result": result}))
}

pub(crate) fn refusal(code: i64) -> Response {
    plain(json!({"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": "no"}}))
}

pub(crate) fn event_stream(body: impl Into<axum::body::Body>) -> Response {
    ([(header::CONTENT_TYPE, "text/event-stream")], body.into()).into_response()
}

/// A stream whose events are numbered from `first_id`, if that is given.
pub(crate) fn events(first_id: Option<usize>, events: &[Value]) -> Response {
    let lines = events.iter().enumerate().map(|(index, event)| {
        let id = first_id.map(|first| format!("id: {}\r\n", first + index));
        let data = json!({"jsonrpc": "2.0", "id": 1, "result": event});
        format!(
            ": hello\r\n\r\n{}data: {data}\r\n\r\n",
            id.unwrap_or_default()
        )
    });
    event_stream(lines.collect::<String>())
}

pub(crate) fn card(url: &str, streaming: bool) -> Response {
    plain(json!({
        "name": "stub",
        "capabilities": {"streaming": streaming},
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "WEBSOCKET", "protocolVersion": "1.0"},
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "acme"},
        ],
    }))
}

pub(crate) fn task(state: &str) -> Value {
    json!({"id": "t", "contextId": "c", "status": {"state": format!("TASK_STATE_{state}")}})
}

pub(crate) fn hello() -> Message {
    Message::new(Role::User, vec![Part::text("hello")])
}
