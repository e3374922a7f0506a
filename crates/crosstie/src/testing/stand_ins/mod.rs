//! Scripted MCP servers, models, peers and programs, on one port of this machine.

mod agent;
mod model;
mod peer;
mod tool;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use crosstie_a2a::{CARD_PATH, Part, Task};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::case::{Case, Reply};
use super::script::{Ledger, Request};
use super::{Suite, rewrite};

pub(super) struct StandIns {
    case: Case,
    folder: PathBuf,
    /// The tools that each server lists.
    tools: HashMap<String, Vec<String>>,
    /// The agents whose stand-ins do not talk in events.
    plain: Vec<String>,
    ledger: Mutex<Ledger>,
    /// The peers' tasks, by id.
    tasks: Mutex<HashMap<String, Task>>,
}

/// An answer, or in its place a status that says that there is none.
type Answer = Result<Response, StatusCode>;

/// A JSON-RPC request, or without an id a notification.
#[derive(Deserialize)]
struct Rpc {
    id: Option<Value>,
    method: String,
    #[serde(default)]
    params: Value,
}

impl StandIns {
    pub(super) fn new(suite: &Suite, case: &Case) -> Self {
        let outline = &suite.outline;
        let tools = outline.servers().into_iter().map(|server| {
            let tools = rewrite::tools_of(server, outline, case).into_iter();
            (server.to_owned(), tools.map(String::from).collect())
        });
        let programs = outline.programs().into_iter();
        let plain = programs.filter(|name| outline.written["agents"][*name]["events"] != true);
        Self {
            case: case.clone(),
            folder: suite.folder.clone(),
            tools: tools.collect(),
            plain: plain.map(String::from).collect(),
            ledger: Mutex::default(),
            tasks: Mutex::default(),
        }
    }

    /// Serves until the runtime ends, and gives the address.
    pub(super) async fn serve(self: &Arc<Self>) -> io::Result<String> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = format!("http://{}", listener.local_addr()?);
        let router = Router::new()
            .route("/tools/{server}", post(tool::answer))
            .route("/models/{model}/chat/completions", post(model::answer))
            .route("/peers/{peer}", post(peer::answer))
            .route(&format!("/peers/{{peer}}{CARD_PATH}"), get(peer::card))
            .route("/agents/{agent}", post(agent::answer))
            .layer(DefaultBodyLimit::disable())
            .with_state(self.clone());
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(address)
    }

    pub(super) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The next reply with its result. One that is `lost` is what a gateway says of that.
    fn reply(&self, request: Request) -> Result<(Reply, Vec<Part>), StatusCode> {
        let reply = self.ledger().reply(&self.case, request);
        if reply.lost {
            return Err(StatusCode::BAD_GATEWAY);
        }
        let parts = reply.said().parts(&self.folder);
        Ok((reply, parts.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?))
    }
}

impl Rpc {
    fn result(&self, result: impl Serialize) -> Answer {
        Ok(Json(json!({"jsonrpc": "2.0", "id": self.id, "result": result})).into_response())
    }

    fn error(&self, code: i64, message: &str) -> Answer {
        let error = json!({"code": code, "message": message});
        Ok(Json(json!({"jsonrpc": "2.0", "id": self.id, "error": error})).into_response())
    }

    fn unknown(&self) -> Answer {
        self.error(-32601, &format!("a stand-in has no method {}", self.method))
    }
}
