//! Signing in through a scripted identity provider.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::http::HeaderMap;
use axum::routing::post;
use axum::{Form, Json, Router};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::Browser;
use crate::harness::Server;
use crate::identity::Provider;

type Fields = HashMap<String, String>;

/// What the token endpoint gives, and what it was last sent.
#[derive(Default)]
struct Endpoint {
    tokens: Value,
    asked: Option<(HeaderMap, Fields)>,
}

struct Scene {
    provider: Provider,
    endpoint: Arc<Mutex<Endpoint>>,
    server: Server,
}

impl Scene {
    async fn with_subjects(kind: &str) -> Self {
        let endpoint = Arc::<Mutex<Endpoint>>::default();
        let shared = Arc::clone(&endpoint);
        let token = move |headers: HeaderMap, Form(fields): Form<Fields>| async move {
            let mut endpoint = shared.lock().unwrap();
            endpoint.asked = Some((headers, fields));
            Json(endpoint.tokens.clone())
        };
        let provider = Provider::with(|issuer| {
            let configuration = json!({
                "authorization_endpoint": format!("{issuer}/authorize"),
                "token_endpoint": format!("{issuer}/token"),
                "subject_types_supported": [kind],
            });
            (Router::new().route("/token", post(token)), configuration)
        });
        let provider = provider.await;
        let mut entry = provider.entry();
        entry["console"] = json!({"client_id": "console", "client_secret": "planted-a:b"});
        let config = format!("auth: {{jwt: [{entry}]}}\nagents: {{a: {{output: x}}}}");
        Self {
            server: Server::start(&config).await,
            provider,
            endpoint,
        }
    }

    /// Goes to the provider, which will give an ID token with these claims changed.
    async fn leave(&self, next: &str, changes: Value, access_token: &str) -> (Browser, Fields) {
        let mut browser = Browser::at(&self.server);
        let away = browser.get(&format!("/oidc?provider=0&next={next}")).await;
        let url = Url::parse(away.headers()["location"].to_str().unwrap()).unwrap();
        let asked: Fields = url.query_pairs().into_owned().collect();
        let mut claims = json!({"aud": "console", "nonce": asked["nonce"], "roles": ["finance"]});
        let changes = changes.as_object().unwrap().clone();
        claims.as_object_mut().unwrap().extend(changes);
        let id_token = self.provider.token("7", claims);
        self.endpoint.lock().unwrap().tokens =
            json!({"id_token": id_token, "access_token": access_token});
        (browser, asked)
    }

    /// The session that a whole visit ends in, or null.
    async fn visit(&self, changes: Value, access_token: &str) -> Value {
        let (mut browser, asked) = self.leave("", changes, access_token).await;
        browser.get(&callback(&asked)).await;
        browser.session().await
    }
}

fn callback(asked: &Fields) -> String {
    format!("/callback?code=the-code&state={}", asked["state"])
}

#[tokio::test]
async fn the_code_is_redeemed_with_its_verifier_and_leads_only_to_our_own_pages() {
    let scene = Scene::with_subjects("public").await;
    for (next, page) in [("inbox/7", "/inbox/7"), ("../..//example.com", "/")] {
        let (mut browser, asked) = scene.leave(next, json!({}), "opaque").await;
        assert_eq!(asked["scope"], "openid profile");
        let back = browser.get(&callback(&asked)).await;
        assert_eq!(back.headers()["location"], browser.console.clone() + page);
        let session = browser.session().await;
        assert_eq!(session["id"], format!("jwt:{}#7", scene.provider.issuer));
        assert_eq!(session["roles"], json!(["finance"]));

        let (headers, fields) = scene.endpoint.lock().unwrap().asked.take().unwrap();
        let basic = BASE64_STANDARD.encode("console:planted-a%3Ab");
        assert_eq!(headers["authorization"], format!("Basic {basic}"));
        assert_eq!(fields["code"], "the-code");
        assert_eq!(fields["redirect_uri"], asked["redirect_uri"]);
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&fields["code_verifier"]));
        assert_eq!(asked["code_challenge"], challenge);
    }
}

#[tokio::test]
async fn an_answer_that_is_not_for_this_visit_signs_nobody_in() {
    let scene = Scene::with_subjects("public").await;
    for changes in [
        json!({"nonce": "another"}),
        json!({"nonce": null}),
        json!({"aud": "another"}),
        json!({"azp": "another"}),
        json!({"iss": "https://sso.example.com"}),
        json!({"exp": 1}),
    ] {
        let session = scene.visit(changes.clone(), "").await;
        assert_eq!(session, Value::Null, "{changes}");
    }
    let (mut browser, asked) = scene.leave("", json!({}), "").await;
    let elsewhere = Browser::at(&scene.server).get(&callback(&asked)).await;
    assert_eq!(elsewhere.status(), 401);
    for path in [
        "/callback?code=the-code&state=another".to_owned(),
        callback(&asked) + "&iss=another",
        format!("/callback?error=%22%3E%3Cb%3E&state={}", asked["state"]),
    ] {
        let refused = browser.get(&path).await;
        assert_eq!(refused.status(), 401);
        assert!(!refused.text().await.unwrap().contains("<b>"));
    }
    assert_eq!(browser.session().await, Value::Null);
}

#[tokio::test]
async fn where_each_client_has_its_own_ids_a_person_is_who_they_are_to_the_agents() {
    let scene = Scene::with_subjects("pairwise").await;
    assert_eq!(scene.visit(json!({}), "opaque").await, Value::Null);
    let access = scene.provider.token("8", json!({"roles": ["legal"]}));
    let session = scene.visit(json!({}), &access).await;
    assert_eq!(session["id"], format!("jwt:{}#8", scene.provider.issuer));
    assert_eq!(session["roles"], json!(["legal"]));
}

#[tokio::test]
async fn beginning_to_sign_in_costs_the_provider_one_request_however_often() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let issuer = format!("http://{}", listener.local_addr().unwrap());
    let configuration = json!({"issuer": issuer, "authorization_endpoint": issuer});
    let reads = Arc::<Mutex<u32>>::default();
    let counter = Arc::clone(&reads);
    let router = Router::new().fallback(move || async move {
        *counter.lock().unwrap() += 1;
        Json(configuration)
    });
    tokio::spawn(axum::serve(listener, router).into_future());
    let entry = json!({"issuer": issuer, "audience": "a", "console": {"client_id": "c"}});
    let config = format!("auth: {{jwt: [{entry}]}}\nagents: {{a: {{output: x}}}}");
    let server = Server::start(&config).await;
    for _ in 0..5 {
        assert_eq!(Browser::at(&server).get("/oidc").await.status(), 303);
    }
    assert_eq!(*reads.lock().unwrap(), 1);
}
