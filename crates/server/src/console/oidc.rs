//! Signing in through an identity provider: OpenID Connect's code flow, with PKCE.
//!
//! What a visit must remember is sealed in a cookie, so it may come back to any node.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use crosstie_a2a::Timestamp;
use crosstie_a2a::client::{self, Http};
use crosstie_engine::Caller;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::{Url, form_urlencoded};

use super::cookies::Jar;
use super::session::{Session, digest, issuers, new_secret};
use super::{address, pages};
use crate::Options;
use crate::auth::{ConsoleClient, Issuer, Proof, is_safe_for_keys};
use crate::reply::Refusal;
use crate::routes::App;

pub(super) const CALLBACK: &str = "/callback";

const COOKIE: Jar = Jar("visit");
const PURPOSE: &str = "console visit";
const LONGEST_VISIT: Duration = Duration::from_secs(15 * 60);
const TIMEOUT: Duration = Duration::from_secs(15);

/// For how long a provider's configuration is kept, and a failure to read it.
const FRESH: Duration = Duration::from_secs(5 * 60);
const BETWEEN_TRIES: Duration = Duration::from_secs(5);

type Parameters = HashMap<String, String>;

#[derive(Serialize, Deserialize)]
struct Visit {
    provider: usize,
    state: String,
    nonce: String,
    verifier: String,
    /// The page to come back to, beneath the console.
    next: String,
    expires_at: Timestamp,
}

/// An issuer at which the console is a client.
struct Provider<'a> {
    issuer: &'a Issuer,
    client: &'a ConsoleClient,
    configuration: Value,
}

/// The providers' configurations. Anyone can begin a sign-in, which must not cost them a request.
pub(crate) struct Discovery(Vec<Mutex<Discovered>>);

#[derive(Default)]
struct Discovered {
    configuration: Option<Value>,
    next_read: Option<Instant>,
}

impl Discovery {
    pub(crate) fn new(options: &Options) -> Self {
        Self(clients(options).map(|_| Mutex::default()).collect())
    }

    /// While a provider is down, its last configuration is used.
    async fn read(&self, index: usize, issuer: &Issuer) -> Option<Value> {
        let mut known = self.0.get(index)?.lock().await;
        if known.next_read.is_none_or(|next| next <= Instant::now()) {
            // Set first too, as this request may be dropped in the middle.
            known.next_read = Some(Instant::now() + BETWEEN_TRIES);
            let pause = match issuer.configuration().await {
                Ok(configuration) => {
                    known.configuration = Some(configuration);
                    FRESH
                }
                Err(why) => {
                    tracing::warn!("cannot read the configuration of {}: {why}", issuer.issuer);
                    BETWEEN_TRIES
                }
            };
            known.next_read = Some(Instant::now() + pause);
        }
        known.configuration.clone()
    }
}

fn clients(options: &Options) -> impl Iterator<Item = (&Issuer, &ConsoleClient)> {
    let issuers = issuers(options).iter();
    issuers.filter_map(|issuer| Some((issuer, issuer.console.as_ref()?)))
}

/// The name of each provider, and where a sign-in through it begins.
pub(super) fn providers(options: &Options) -> Vec<Value> {
    let providers = clients(options).enumerate().map(|(index, (_, client))| {
        let url = format!("{}/oidc?provider={index}", address(&options.public_url));
        json!({"name": client.name, "url": url})
    });
    providers.collect()
}

pub(super) async fn leave(
    State(app): State<Arc<App>>,
    Query(query): Query<Parameters>,
) -> Response {
    let left = send_away(&app, &query).await;
    left.unwrap_or_else(|why| pages::not_signed_in(&why))
}

pub(super) async fn come_back(
    State(app): State<Arc<App>>,
    Query(query): Query<Parameters>,
    headers: HeaderMap,
) -> Response {
    let back = receive(&app, &query, &headers).await;
    back.unwrap_or_else(|why| {
        Refusal::new(StatusCode::UNAUTHORIZED, why.as_str()).count();
        pages::not_signed_in(&why)
    })
}

async fn send_away(app: &App, query: &Parameters) -> Result<Response, String> {
    let options = &app.options;
    let is_page = |next: &&String| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/-_".contains(c);
        next.len() < 200 && next.chars().all(is_plain)
    };
    let provider = query.get("provider").and_then(|it| it.parse().ok());
    let next = query.get("next").filter(is_page);
    let visit = Visit {
        provider: provider.unwrap_or(0),
        state: new_secret(),
        nonce: new_secret(),
        verifier: new_secret(),
        next: next.cloned().unwrap_or_default(),
        expires_at: Timestamp::now() + LONGEST_VISIT,
    };
    let provider = Provider::find(app, visit.provider).await?;
    let mut url = provider.endpoint("authorization_endpoint")?;
    url.query_pairs_mut()
        .append_pair("response_type", "code")
        .append_pair("client_id", &provider.client.id)
        .append_pair("redirect_uri", &redirect_uri(options))
        .append_pair("scope", &provider.client.scopes.join(" "))
        .append_pair("state", &visit.state)
        .append_pair("nonce", &visit.nonce)
        .append_pair("code_challenge", &digest(&visit.verifier))
        .append_pair("code_challenge_method", "S256");
    let sealed = BASE64_URL_SAFE_NO_PAD.encode(options.keyring.seal(PURPOSE, &visit));
    let cookie = COOKIE.set(options, &sealed, LONGEST_VISIT);
    Ok(([cookie], Redirect::to(url.as_str())).into_response())
}

async fn receive(app: &App, query: &Parameters, headers: &HeaderMap) -> Result<Response, String> {
    let options = &app.options;
    let visit = COOKIE
        .read(options, headers)
        .and_then(|sealed| BASE64_URL_SAFE_NO_PAD.decode(sealed).ok())
        .and_then(|sealed| options.keyring.open::<Visit>(PURPOSE, sealed))
        .filter(|it| query.get("state") == Some(&it.state) && Timestamp::now() < it.expires_at)
        .ok_or("this sign-in was not begun in this browser, or took too long; try again")?;
    let provider = Provider::find(app, visit.provider).await?;
    // RFC 9207: one provider must not be able to have another's code sent to it.
    if (query.get("iss")).is_some_and(|issuer| *issuer != provider.issuer.issuer) {
        return Err("the answer is from another identity provider".into());
    }
    let Some(code) = query.get("code") else {
        let error = query.get("error").map_or("nothing", String::as_str);
        return Err(format!("the identity provider answered `{error:.60}`"));
    };
    let tokens = provider.redeem(options, code, &visit.verifier).await?;
    let (caller, name) = provider.identify(&tokens, &visit.nonce).await?;
    let proof = Proof::of_token(caller, issuers(options));
    let session = Session::begin(options, proof, name, None).await;
    let cookies = [session.map_err(|it| it.to_string())?, COOKIE.clear(options)];
    let page = format!("{}/{}", address(&options.public_url), visit.next);
    Ok((AppendHeaders(cookies), Redirect::to(&page)).into_response())
}

fn redirect_uri(options: &Options) -> String {
    address(&options.public_url) + CALLBACK
}

impl<'a> Provider<'a> {
    async fn find(app: &'a App, index: usize) -> Result<Self, String> {
        let found = clients(&app.options).nth(index);
        let (issuer, client) = found.ok_or("this server has no such identity provider")?;
        let configuration = app.discovery.read(index, issuer).await;
        let configuration = configuration
            .ok_or("the identity provider cannot be reached; the server's log says why")?;
        Ok(Self {
            issuer,
            client,
            configuration,
        })
    }

    fn endpoint(&self, name: &str) -> Result<Url, String> {
        let url = self.configuration[name].as_str().map(Url::parse);
        let url = url.and_then(Result::ok).filter(is_safe_for_keys);
        url.ok_or_else(|| format!("the identity provider has no `{name}` that is https"))
    }

    /// Whether its configuration has this list, without this value.
    fn lacks(&self, list: &str, value: &str) -> bool {
        let list = self.configuration[list].as_array();
        list.is_some_and(|list| !list.iter().any(|it| it == value))
    }

    async fn redeem(&self, options: &Options, code: &str, verifier: &str) -> Result<Value, String> {
        let url = self.endpoint("token_endpoint")?;
        let ConsoleClient { id, secret, .. } = self.client;
        let redirect_uri = redirect_uri(options);
        let mut fields = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", redirect_uri.as_str()),
        ];
        let reply = async {
            let http = Http::new(&url, &client::Options::default())?;
            let mut request = http.request(Method::POST, url.clone()).timeout(TIMEOUT);
            let methods = "token_endpoint_auth_methods_supported";
            match secret.as_deref() {
                Some(secret) if !self.lacks(methods, "client_secret_basic") => {
                    let [id, secret] = [id.as_str(), secret].map(|it| {
                        String::from_iter(form_urlencoded::byte_serialize(it.as_bytes()))
                    });
                    request = request.basic_auth(id, Some(secret));
                }
                secret => {
                    fields.push(("client_id", id.as_str()));
                    fields.extend(secret.map(|secret| ("client_secret", secret)));
                }
            }
            let form = form_urlencoded::Serializer::new(String::new())
                .extend_pairs(&fields)
                .finish();
            let request = request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
            http.json(request.body(form).send().await?).await
        };
        reply.await.map_err(|why: client::Error| {
            tracing::warn!("{url} gave no token for a sign-in to the console: {why}");
            "the identity provider gave no token; the server's log says why".into()
        })
    }

    /// Who has signed in, and their name. An access token that is valid here has the last word,
    /// since it is what they would start a task with, and nobody may rule on their own task.
    async fn identify(
        &self,
        tokens: &Value,
        nonce: &str,
    ) -> Result<(Caller, Option<String>), String> {
        let (issuer, client) = (self.issuer, self.client.id.as_str());
        let token = |name: &str| tokens[name].as_str().unwrap_or_default();
        let verified = issuer.verify(token("id_token"), client).await;
        let (person, claims) = verified.map_err(|refusal| {
            let why = crosstie_a2a::grpc::Status::from(refusal).message;
            format!("the identity provider's ID token was refused: {why}")
        })?;
        if claims["nonce"] != nonce || claims.get("azp").is_some_and(|party| party != client) {
            return Err("the identity provider's ID token is for another sign-in".into());
        }
        let caller = match issuer.verify(token("access_token"), &issuer.audience).await {
            Ok((caller, _)) => caller,
            Err(_)
                if client != issuer.audience && self.lacks("subject_types_supported", "public") =>
            {
                return Err(format!(
                    "the identity provider gives each client its own ids for people, so the console \
                     needs an access token for `{}`; add that API's scope to `console.scopes`",
                    issuer.audience
                ));
            }
            Err(_) => person,
        };
        let names = ["name", "preferred_username", "email"];
        let name = names.iter().find_map(|claim| claims[*claim].as_str());
        Ok((caller, name.map(|name| format!("{name:.100}"))))
    }
}
