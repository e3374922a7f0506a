//! A strict OAuth authorization server: PKCE, registration, refresh tokens that work once, and
//! token exchange. Whoever visits it is the account in their `X-Account` header, and consents.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;
use axum::routing::post;
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub(crate) const CLIENT_SECRET: &str = "planted-client-secret";

type Fields = HashMap<String, String>;

#[derive(Clone)]
pub(crate) struct Authority {
    issuer: String,
    pub(crate) books: Arc<Mutex<Books>>,
}

#[derive(Default)]
pub(crate) struct Books {
    /// Each valid access token's account and resource.
    pub(crate) access: HashMap<String, (String, String)>,
    pub(crate) refresh: HashMap<String, String>,
    codes: HashMap<String, (String, Fields)>,
    /// The `grant_type` of each request for a token, and `register` for each registration.
    pub(crate) requests: Vec<String>,
    /// The callers' tokens that it refuses to exchange.
    pub(crate) revoked: Vec<String>,
    /// The `iss` of its answers, if not its own.
    pub(crate) poses_as: Option<String>,
    /// The scopes that the services want. It gives any but `withheld`.
    pub(crate) required: String,
    /// What was last consented to, which holds for all tokens.
    pub(crate) scope: String,
}

impl Authority {
    pub(crate) fn new(issuer: &str) -> Self {
        Self {
            issuer: issuer.into(),
            books: Arc::default(),
        }
    }

    pub(crate) fn metadata(&self) -> Value {
        let base = self.issuer.trim_end_matches('/');
        json!({
            "issuer": self.issuer,
            "authorization_endpoint": format!("{base}/authorize"),
            "token_endpoint": format!("{base}/token"),
            "registration_endpoint": format!("{base}/register"),
            "code_challenge_methods_supported": ["S256"],
            "authorization_response_iss_parameter_supported": true,
        })
    }

    pub(crate) fn routes(&self) -> Router {
        Router::new()
            .route("/authorize", axum::routing::get(authorize))
            .route("/token", post(token))
            .route("/register", post(register))
            .with_state(self.clone())
    }

    pub(crate) fn count(&self, request: &str) -> usize {
        let books = self.books.lock().unwrap();
        books
            .requests
            .iter()
            .filter(|it| it.ends_with(request))
            .count()
    }

    pub(crate) fn expire_access_tokens(&self) {
        self.books.lock().unwrap().access.clear();
    }
}

fn secret() -> String {
    format!("planted-{:032x}", rand::random::<u128>())
}

async fn register(State(authority): State<Authority>, Json(client): Json<Value>) -> Json<Value> {
    assert_eq!(client["application_type"], "native");
    authority
        .books
        .lock()
        .unwrap()
        .requests
        .push("register".into());
    Json(json!({"client_id": "crosstie", "client_secret": CLIENT_SECRET}))
}

async fn authorize(
    State(authority): State<Authority>,
    Query(asked): Query<Fields>,
    headers: HeaderMap,
) -> Redirect {
    assert_eq!(asked["code_challenge_method"], "S256");
    let (code, mut books) = (secret(), authority.books.lock().unwrap());
    let issuer = books.poses_as.as_ref().unwrap_or(&authority.issuer);
    let answer = [("code", &code), ("state", &asked["state"]), ("iss", issuer)];
    let back = url::Url::parse_with_params(&asked["redirect_uri"], answer).unwrap();
    let account = headers["x-account"].to_str().unwrap().to_owned();
    books.scope = asked
        .get("scope")
        .map_or_else(String::new, |it| it.replace("withheld", ""));
    books.codes.insert(code, (account, asked));
    Redirect::to(back.as_str())
}

async fn token(
    State(authority): State<Authority>,
    headers: HeaderMap,
    form: String,
) -> (StatusCode, Json<Value>) {
    let refuse = |code| (StatusCode::BAD_REQUEST, Json(json!({"error": code})));
    let form: Fields = url::form_urlencoded::parse(form.as_bytes())
        .into_owned()
        .collect();
    let mut books = authority.books.lock().unwrap();
    books.requests.push(form["grant_type"].clone());
    let basic = format!(
        "Basic {}",
        STANDARD.encode(format!("crosstie:{CLIENT_SECRET}"))
    );
    if headers.get("authorization").is_none_or(|it| *it != basic) {
        return refuse("invalid_client");
    }
    let mut reply = json!({"token_type": "Bearer", "expires_in": 3600});
    let account = match &*form["grant_type"] {
        "client_credentials" => Some("the service".to_owned()),
        "refresh_token" => books.refresh.remove(&form["refresh_token"]),
        "authorization_code" => books.codes.remove(&form["code"]).and_then(|(account, asked)| {
            let claims = json!({"iss": authority.issuer, "sub": account, "aud": "crosstie", "nonce": asked.get("nonce")});
            reply["id_token"] = format!("e30.{}.{}", URL_SAFE_NO_PAD.encode(claims.to_string()), secret()).into();
            let is_same = ["redirect_uri", "resource"].iter().all(|it| asked.get(*it) == form.get(*it));
            let challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"]));
            (is_same && challenge == asked["code_challenge"]).then_some(account)
        }),
        _ => Some(&form["subject_token"]).filter(|it| !books.revoked.contains(it)).map(|jwt| {
            let claims = URL_SAFE_NO_PAD.decode(jwt.split('.').nth(1).unwrap()).unwrap();
            let claims: Value = serde_json::from_slice(&claims).unwrap();
            claims["sub"].as_str().unwrap().to_owned()
        }),
    };
    let Some(account) = account else {
        return refuse("invalid_grant");
    };
    let (access, refresh) = (secret(), secret());
    (reply["access_token"], reply["refresh_token"]) = (json!(access), json!(refresh));
    let resource = form.get("resource").cloned().unwrap_or_default();
    books.refresh.insert(refresh, account.clone());
    books.access.insert(access, (account, resource));
    (StatusCode::OK, Json(reply))
}
