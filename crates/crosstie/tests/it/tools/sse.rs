//! The tools over the HTTP+SSE transport of 2024.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::sse::{Event, Sse};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::StreamExt;
use futures::channel::mpsc;
use rmcp::ServiceExt;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};

use super::Tools;

/// The stream is at `/mcp`, so that nothing but its behaviour gives the transport away.
/// The text of the file `origin` goes before the address for messages.
pub(super) fn router(tools: Tools) -> Router {
    let sessions = Arc::new(Mutex::new(HashMap::new()));
    let known = sessions.clone();
    let open = async move || {
        let (to_server, from_client) = mpsc::unbounded::<ClientJsonRpcMessage>();
        let (to_client, from_server) = mpsc::unbounded::<ServerJsonRpcMessage>();
        let id: u64 = rand::random();
        let origin = std::fs::read_to_string(tools.dir.join("origin")).unwrap_or_default();
        sessions.lock().unwrap().insert(id, to_server);
        tokio::spawn(async move {
            let running = tools.serve((to_client, from_client)).await.ok()?;
            running.waiting().await.ok()
        });

        let greeting = Event::default().event("endpoint");
        let greeting = greeting.data(format!("{origin}/messages/{id}"));
        let messages = from_server.map(|it| Event::default().event("message").json_data(it));
        Sse::new(futures::stream::iter([Ok(greeting)]).chain(messages))
    };
    let take = async move |Path(id): Path<u64>, Json(message): Json<ClientJsonRpcMessage>| {
        let session = known.lock().unwrap().get(&id).cloned();
        match session.map(|session| session.unbounded_send(message).is_ok()) {
            Some(true) => StatusCode::ACCEPTED,
            _ => StatusCode::NOT_FOUND,
        }
    };
    Router::new()
        .route("/mcp", get(open))
        .route("/messages/{id}", post(take))
}
