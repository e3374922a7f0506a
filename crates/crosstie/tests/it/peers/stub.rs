//! A peer that says what a test tells it to, for what our own server never does.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde_json::{Value, json};
use tokio::sync::Notify;

pub(crate) enum Reply {
    Result(Value),
    Error(i32, &'static str),
    /// These events, and then the end of the stream.
    Events(Vec<Value>),
    Status(StatusCode),
    /// This, once the test calls [`Stub::release`].
    Held(Box<Reply>),
}

pub(crate) struct Stub {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Value>>>,
    released: Arc<Notify>,
}

/// The stub's one task, with `text` as its status message.
pub(crate) fn task(state: &str, text: &str) -> Value {
    json!({"id": "t", "contextId": "c", "status": status(state, text)})
}

pub(crate) fn status(state: &str, text: &str) -> Value {
    let mut status = json!({"state": format!("TASK_STATE_{state}")});
    if !text.is_empty() {
        status["message"] =
            json!({"messageId": text, "role": "ROLE_AGENT", "parts": [{"text": text}]});
    }
    status
}

impl Stub {
    /// `script` gets a request's method, and the number of messages so far, this one included.
    pub(crate) async fn start(
        can_stream: bool,
        script: impl Fn(&str, usize) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stub = Self {
            url: format!("http://{}/team/stub", listener.local_addr().unwrap()),
            requests: Arc::default(),
            released: Arc::default(),
        };
        let card = json!({
            "name": "stub",
            "supportedInterfaces": [
                {"url": stub.url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"},
            ],
            "capabilities": {"streaming": can_stream},
        });
        let (requests, released) = (stub.requests.clone(), stub.released.clone());
        let script = Arc::new(script);
        let call = async move |headers: HeaderMap, Json(mut request): Json<Value>| {
            request["key"] = json!(headers.get("x-api-key").map(|key| key.to_str().unwrap()));
            requests.lock().unwrap().push(request.clone());
            let messages = of_method(&requests, "Send").len();
            let mut reply = script(request["method"].as_str().unwrap(), messages);
            if let Reply::Held(later) = reply {
                released.notified().await;
                reply = *later;
            }
            reply.respond(&request["id"])
        };
        // Only under the old name, and beneath a prefix.
        let router = axum::Router::new()
            .route("/team/stub/.well-known/agent.json", get(Json(card)))
            .route("/team/stub", post(call));
        tokio::spawn(async { axum::serve(listener, router).await });
        stub
    }

    /// The requests whose method begins with this. Each has its `X-API-Key` header as `key`.
    pub(crate) fn requests(&self, method: &str) -> Vec<Value> {
        of_method(&self.requests, method)
    }

    pub(crate) fn release(&self) {
        self.released.notify_one();
    }
}

fn of_method(requests: &Mutex<Vec<Value>>, method: &str) -> Vec<Value> {
    let mut requests = requests.lock().unwrap().clone();
    requests.retain(|request| request["method"].as_str().unwrap().starts_with(method));
    requests
}

impl Reply {
    fn respond(self, id: &Value) -> Response {
        let envelope = |key: &str, value| json!({"jsonrpc": "2.0", "id": id, key: value});
        match self {
            Self::Result(result) => Json(envelope("result", result)).into_response(),
            Self::Error(code, message) => {
                Json(envelope("error", json!({"code": code, "message": message}))).into_response()
            }
            Self::Events(events) => {
                let events = events.into_iter().map(|event| envelope("result", event));
                let body: String = events.map(|event| format!("data: {event}\n\n")).collect();
                ([("content-type", "text/event-stream")], body).into_response()
            }
            Self::Status(status) => status.into_response(),
            Self::Held(reply) => reply.respond(id),
        }
    }
}
