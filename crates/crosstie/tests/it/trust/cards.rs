//! Verified and pinned cards.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::routing::{get, post};
use crosstie_a2a::AgentCard;
use crosstie_a2a::signing::{self, SigningKey};
use serde_json::{Value, json};

use super::audit;
use crate::harness::{Project, Server, TaskJson, text};

/// A peer whose card and keys the test can change. It answers with the name of the endpoint.
struct Peer {
    url: String,
    documents: Arc<Mutex<(Value, Value)>>,
}

fn keys(labels: &[&str]) -> Vec<SigningKey> {
    labels
        .iter()
        .map(|label| SigningKey::derive(&[7; 32], label))
        .collect()
}

impl Peer {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let peer = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            documents: Arc::default(),
        };
        let (cards, jwks) = (peer.documents.clone(), peer.documents.clone());
        let answer = async |uri: axum::http::Uri, Json(request): Json<Value>| {
            let parts = json!([{"text": uri.path()}]);
            let message = json!({"messageId": "m", "role": "ROLE_AGENT", "parts": parts});
            Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": {"message": message}}))
        };
        let card = async move || Json(cards.lock().unwrap().0.clone());
        let published = async move || Json(jwks.lock().unwrap().1.clone());
        let router = axum::Router::new()
            .route("/.well-known/agent-card.json", get(card))
            .route("/jwks", get(published))
            .route("/first", post(answer))
            .route("/second", post(answer));
        tokio::spawn(async { axum::serve(listener, router).await });
        peer.publish("first", "translate", &["old"]);
        peer
    }

    fn publish(&self, endpoint: &str, skill: &str, labels: &[&str]) {
        let url = format!("{}/{endpoint}", self.url);
        let card = json!({
            "name": "Tradução",
            "supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
            "skills": [{"id": skill}],
        });
        let mut card: AgentCard = serde_json::from_value(card).unwrap();
        signing::sign(&mut card, &keys(labels), &format!("{}/jwks", self.url));
        *self.documents.lock().unwrap() = (json!(card), SigningKey::publish(&keys(labels)));
    }

    fn project(&self, settings: &str) -> Project {
        Project::new(&format!(
            "peers:\n  far: {{{settings} url: '{}'}}\nagents:\n  \
             front: {{steps: [{{skill: translate}}]}}\n",
            self.url
        ))
    }
}

/// The result of a delegation after a restart, or why there is none.
async fn outcome(near: &mut Server) -> String {
    near.restart().await;
    let task = near.agent("front").send(text("a")).await;
    task.result_text() + &task.status_text()
}

#[tokio::test]
async fn another_endpoint_or_key_or_no_signature_blocks_until_it_is_accepted() {
    let peer = Peer::start().await;
    let mut near = peer.project("").serve().await;
    assert_eq!(outcome(&mut near).await, "/first");
    for (labels, what) in [
        (&["old"][..], "endpoints"),
        (&["new"], "keys"),
        (&[], "keys"),
    ] {
        peer.publish("second", "translate", labels);
        let reason = outcome(&mut near).await;
        assert!(
            reason.contains(what) && reason.contains("crosstie trust"),
            "{reason}"
        );
        assert!(!reason.contains("127.0.0.1"), "{reason}");
        near.project
            .run(&["trust", "far"])
            .await
            .exits(0)
            .prints(&[what]);
        assert_eq!(
            near.agent("front").send(text("a")).await.result_text(),
            "/second"
        );
    }
}

#[tokio::test]
async fn a_card_that_the_old_key_signs_too_rolls_the_pin() {
    let peer = Peer::start().await;
    let mut near = peer.project("").serve().await;
    for labels in [&["old"][..], &["old", "new"], &["new"]] {
        peer.publish("first", "translate", labels);
        assert_eq!(outcome(&mut near).await, "/first", "{labels:?}");
    }
    assert!(
        audit(&near)
            .await
            .contains("a signed card of peers.far changed keys")
    );
    peer.publish("first", "translate", &["old"]);
    assert!(outcome(&mut near).await.contains("crosstie trust"));
}

#[tokio::test]
async fn skills_count_as_pinned_also_while_there_is_no_card() {
    let peer = Peer::start().await;
    let mut near = peer.project("").serve().await;
    assert_eq!(outcome(&mut near).await, "/first");
    peer.publish("first", "pay", &["old"]);
    assert_eq!(outcome(&mut near).await, "/first");
    near.project
        .run(&["trust"])
        .await
        .prints(&["skills has changed"]);
    peer.documents.lock().unwrap().0 = "gone".into();
    let reason = outcome(&mut near).await;
    assert!(reason.contains("agent far ended as failed"), "{reason}");
}

#[tokio::test]
async fn with_jwks_only_a_card_that_verifies_is_used() {
    let peer = Peer::start().await;
    let project = peer.project("jwks: far.jwks,");
    project.run(&["check"]).await.exits(1).notes("far.jwks");
    project.write("far.jwks", SigningKey::publish(&keys(&["old"])).to_string());
    let mut near = project.serve().await;
    assert_eq!(outcome(&mut near).await, "/first");
    peer.publish("second", "translate", &["old"]);
    assert_eq!(outcome(&mut near).await, "/second");

    peer.documents.lock().unwrap().0["name"] = "Edited".into();
    assert!(
        outcome(&mut near)
            .await
            .contains("does not match its signature")
    );
    for (labels, reason) in [
        (&["new"][..], "a key that we trust"),
        (&[], "is not signed"),
    ] {
        peer.publish("second", "translate", labels);
        assert!(outcome(&mut near).await.contains(reason));
    }
}

#[tokio::test]
async fn a_peer_that_is_not_pinned_may_change() {
    let peer = Peer::start().await;
    let mut near = peer.project("pin: false,").serve().await;
    assert_eq!(outcome(&mut near).await, "/first");
    peer.publish("second", "translate", &["new"]);
    assert_eq!(outcome(&mut near).await, "/second");
}
