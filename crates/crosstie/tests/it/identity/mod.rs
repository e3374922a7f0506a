//! A scripted identity provider: OpenID discovery, a JWKS that can change, and tokens.

use std::sync::{Arc, Mutex};

use axum::routing::get;
use axum::{Json, Router};
use crosstie_a2a::signing::SigningKey;
use serde_json::{Value, json};

pub(crate) const AUDIENCE: &str = "agents";

#[derive(Clone)]
pub(crate) struct Provider {
    pub(crate) issuer: String,
    key: Arc<Mutex<SigningKey>>,
}

fn new_key() -> SigningKey {
    SigningKey::derive(&rand::random(), "tokens")
}

impl Provider {
    pub(crate) async fn start() -> Self {
        Self::with(|_| (Router::new(), json!({}))).await
    }

    /// `more` gets the issuer, and gives further routes and further fields for its configuration.
    pub(crate) async fn with(more: impl FnOnce(&str) -> (Router, Value)) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let provider = Self {
            issuer: format!("http://{}", listener.local_addr().unwrap()),
            key: Arc::new(Mutex::new(new_key())),
        };
        let (router, mut configuration) = more(&provider.issuer);
        configuration["issuer"] = provider.issuer.clone().into();
        configuration["jwks_uri"] = format!("{}/keys", provider.issuer).into();
        let keys = provider.clone();
        let router = router
            .route(
                "/.well-known/openid-configuration",
                get(move || async { Json(configuration) }),
            )
            .route("/keys", get(move || async move { Json(keys.jwks()) }));
        tokio::spawn(axum::serve(listener, router).into_future());
        provider
    }

    /// An entry for `auth.jwt`.
    pub(crate) fn entry(&self) -> Value {
        json!({"issuer": self.issuer, "audience": AUDIENCE})
    }

    pub(crate) fn jwks(&self) -> Value {
        SigningKey::publish(&[self.key.lock().unwrap().clone()])
    }

    /// Withdraws its key for a new one.
    pub(crate) fn rotate(&self) {
        *self.key.lock().unwrap() = new_key();
    }

    /// The claims of a valid token, with these on top. A null takes a claim away.
    pub(crate) fn claims(&self, subject: &str, changes: Value) -> Value {
        let expiry = jsonwebtoken::get_current_timestamp() + 3600;
        let mut claims =
            json!({"iss": self.issuer, "aud": AUDIENCE, "sub": subject, "exp": expiry});
        let fields = claims.as_object_mut().unwrap();
        fields.extend(changes.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        claims
    }

    pub(crate) fn token(&self, subject: &str, changes: Value) -> String {
        self.key
            .lock()
            .unwrap()
            .token(&self.claims(subject, changes))
            .unwrap()
    }
}
