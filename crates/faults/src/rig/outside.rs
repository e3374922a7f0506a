//! What the nodes call over HTTP: webhooks, a program that streams, and the trap.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::routing::post;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use crosstie_a2a::StreamResponse;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::TcpListener;

use super::trap::Trap;
use crate::load::Seen;

/// What the program streams.
pub(crate) const CHUNKS: [&str; 4] = ["one ", "two ", "three ", "four"];

pub(crate) struct Outside {
    url: String,
    pub(crate) trap: Trap,
    /// What each job's webhook has got, in order of arrival.
    letters: Mutex<HashMap<String, Vec<Seen>>>,
}

impl Outside {
    pub(super) async fn serve() -> anyhow::Result<Arc<Self>> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let outside = Arc::new(Self {
            url: format!("http://{}", listener.local_addr()?),
            trap: Trap::default(),
            letters: Mutex::default(),
        });
        let pass = async |State(outside): State<Arc<Self>>, Path(node), Json(boundary)| {
            outside.trap.pass(node, boundary).await;
        };
        let router = Router::new()
            .route("/boundaries/{node}", post(pass))
            .route("/webhooks/{job}", post(receive))
            .route("/chunks", post(chunks))
            .with_state(outside.clone());
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(outside)
    }

    pub(super) fn boundaries_url(&self, node: usize) -> String {
        format!("{}/boundaries/{node}", self.url)
    }

    pub(super) fn chunks_url(&self) -> String {
        format!("{}/chunks", self.url)
    }

    pub(crate) fn webhook_url(&self, job: &str) -> String {
        format!("{}/webhooks/{job}", self.url)
    }

    pub(crate) fn letters(&self, job: &str) -> Vec<Seen> {
        self.letters.lock().get(job).cloned().unwrap_or_default()
    }
}

async fn receive(
    State(outside): State<Arc<Outside>>,
    Path(job): Path<String>,
    headers: HeaderMap,
    Json(event): Json<StreamResponse>,
) {
    let id = headers.get("crosstie-event-id");
    // No event has the id 0, so the check finds a letter that lacks one.
    let id = id.and_then(|id| id.to_str().ok()?.parse().ok());
    let seen = Seen::new(id.unwrap_or(0), &event);
    outside.letters.lock().entry(job).or_default().push(seen);
}

async fn chunks(_request: Bytes) -> Body {
    Body::from_stream(stream::iter(CHUNKS).then(|text| async move {
        tokio::time::sleep(Duration::from_millis(5)).await;
        Ok::<_, Infallible>(format!("{}\n", json!({ "text": text })))
    }))
}
