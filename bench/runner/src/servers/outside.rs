//! What Crosstie calls over HTTP: an agent that streams, a model and a webhook. All answer at once.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::post;
use axum::serve::ListenerExt;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::load::chunked_text;

/// The tasks whose completion the webhook has been told of.
type Told = Arc<watch::Sender<HashSet<String>>>;

/// It runs on the thread of the load, and stops when it is dropped.
pub struct Outside {
    url: String,
    told: Told,
    _serving: JoinSet<std::io::Result<()>>,
}

impl Outside {
    pub async fn start() -> anyhow::Result<Self> {
        let told = Told::default();
        let router = Router::new()
            .route("/agent", post(agent))
            .route("/v1/chat/completions", post(model))
            .route("/webhook", post(webhook))
            .layer(DefaultBodyLimit::disable())
            .with_state(Arc::clone(&told));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let mut serving = JoinSet::new();
        serving.spawn(axum::serve(listener, router).into_future());
        Ok(Self {
            url,
            told,
            _serving: serving,
        })
    }

    /// A configuration whose agent asks a question on `wait`, and streams on `COUNT WORD`.
    pub fn streaming(&self) -> Value {
        let agent =
            json!({"http": format!("{}/agent", self.url), "events": true, "effect": "read"});
        json!({"agents": {"echo": agent}})
    }

    /// A model that repeats the last message. If that is a number, it takes so many turns.
    pub fn model(&self) -> Value {
        json!({"provider": "openai", "model": "instant", "base_url": format!("{}/v1", self.url)})
    }

    pub fn webhook(&self) -> String {
        format!("{}/webhook", self.url)
    }

    /// Waits until the webhook has heard of the completion of so many tasks.
    pub async fn told_of(&self, count: usize) -> anyhow::Result<()> {
        let mut told = self.told.subscribe();
        told.wait_for(|tasks| tasks.len() >= count).await?;
        Ok(())
    }
}

/// A body that is not JSON gets an answer that fails the reply's check.
fn read(body: &str) -> Value {
    serde_json::from_str(body).unwrap_or_default()
}

async fn agent(body: String) -> String {
    let request = read(&body);
    let text = request["message"]["parts"][0]["text"].as_str();
    match text.and_then(|text| text.split_once(' ')) {
        Some((count, word)) => chunked_text(count.parse().unwrap_or(0), word)
            .map(|chunk| format!("{{\"text\":\"{chunk}\"}}\n"))
            .collect(),
        None => "{\"ask\":\"Yes?\"}\n".into(),
    }
}

async fn model(body: String) -> impl IntoResponse {
    let request = read(&body);
    let messages = || request["messages"].as_array().into_iter().flatten();
    let last = messages().rfind(|message| message["role"] == "user");
    let said = last.and_then(|it| it["content"].as_str().or(it["content"][0]["text"].as_str()));
    let turn = 1 + messages().filter(|it| it["role"] == "tool").count();
    let (delta, ending) = match said.and_then(|said| said.parse::<usize>().ok()) {
        Some(turns) if turn < turns => {
            let name = &request["tools"][0]["function"]["name"];
            let function = json!({"name": name, "arguments": r#"{"text":"more"}"#});
            let id = format!("call-{turn}");
            let call = json!({"index": 0, "id": id, "type": "function", "function": function});
            (json!({"tool_calls": [call]}), "tool_calls")
        }
        _ => (json!({"content": said}), "stop"),
    };
    let events = [
        json!({"choices": [{"index": 0, "delta": delta}]}),
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": ending}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 1}}),
    ];
    let events = events.map(|event| format!("data: {event}\n\n")).concat();
    let body = format!("{events}data: [DONE]\n\n");
    ([(CONTENT_TYPE, "text/event-stream")], body)
}

async fn webhook(State(told): State<Told>, body: String) {
    let event = read(&body);
    for (about, id) in [("statusUpdate", "taskId"), ("task", "id")] {
        if event[about]["status"]["state"] == "TASK_STATE_COMPLETED" {
            told.send_if_modified(|tasks| tasks.insert(event[about][id].to_string()));
        }
    }
}
