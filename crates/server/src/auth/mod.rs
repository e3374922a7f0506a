//! Who is calling. Every interface asks here, and nowhere else.

mod browser;
mod issuer;
mod schemes;
mod token;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use crosstie_engine::{Broker, Caller, Registration};
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota};
use sha2::{Digest, Sha256};

pub(crate) use self::browser::Proof;
pub use self::issuer::{ConsoleClient, Issuer, KeySource, is_safe_for_keys};
use self::token::Tokens;
use crate::local;
use crate::mcp::Program;
use crate::reply::Refusal;

const API_KEY: &str = "x-api-key";
static API_KEY_HEADER: HeaderName = HeaderName::from_static(API_KEY);

/// Who may call a server. Without it, the server is for this machine only.
#[derive(Clone, Default)]
pub struct Auth {
    /// Callers who have a key.
    pub keys: Vec<Key>,
    /// The identity providers whose tokens count.
    pub issuers: Vec<Issuer>,
    /// Whether a request without credentials is served.
    pub anonymous: bool,
    /// The limit of each caller who has none of their own. All anonymous callers share one.
    pub rate_limit: Option<Rate>,
}

/// A caller who has a key.
#[derive(Clone)]
pub struct Key {
    /// The caller's id is `key:` and this.
    pub name: String,
    /// The secret.
    pub key: String,
    /// The caller's roles.
    pub roles: Vec<String>,
    /// In place of the server's.
    pub rate_limit: Option<Rate>,
}

/// So many requests in a period. They may all come at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    /// How many.
    pub requests: NonZeroU32,
    /// In how long.
    pub period: Duration,
}

struct Limiter {
    rate: Rate,
    buckets: DefaultKeyedRateLimiter<String>,
}

impl Limiter {
    fn new(rate: Option<Rate>) -> Option<Arc<Self>> {
        let rate = rate?;
        let quota =
            Quota::with_period((rate.period / rate.requests.get()).max(Duration::from_nanos(1)))?;
        let buckets = DefaultKeyedRateLimiter::keyed(quota.allow_burst(rate.requests));
        Some(Arc::new(Self { rate, buckets }))
    }

    fn admit(&self, caller: &Caller) -> Result<(), Refusal> {
        self.buckets.check_key(&caller.id).map_err(|early| {
            let Rate { requests, period } = self.rate;
            let message = format!(
                "{} is past its limit of {requests} requests in {period:?} (auth.rate_limit)",
                caller.id
            );
            let wait = early.wait_time_from(self.buckets.clock().now());
            Refusal::new(StatusCode::TOO_MANY_REQUESTS, message).retry_after(wait)
        })
    }
}

/// A caller who has shown who they are.
pub(crate) struct Identity {
    pub(crate) caller: Caller,
    /// They open doors, but are not roles: a client can ask for a scope.
    scopes: Vec<String>,
    /// Also true of the local caller when it brings the operator token.
    is_operator: bool,
    limiter: Option<Arc<Limiter>>,
    /// Set if this is a running program, which only `/mcp` admits.
    pub(crate) program: Option<Program>,
}

impl Identity {
    fn new(caller: Caller, limiter: Option<Arc<Limiter>>) -> Self {
        Self {
            caller,
            scopes: Vec::new(),
            is_operator: false,
            limiter,
            program: None,
        }
    }

    /// It owns no task. What it calls is called by its task, as that one's caller.
    pub(crate) fn of_program(program: Program) -> Self {
        let caller = Caller {
            id: "program".into(),
            roles: Vec::new(),
        };
        Self {
            program: Some(program),
            ..Self::new(caller, None)
        }
    }

    pub(crate) fn may_call(&self, agent: &Registration) -> bool {
        let mut held = self.caller.roles.iter().chain(&self.scopes);
        self.is_operator
            || agent
                .allow
                .as_ref()
                .is_none_or(|allow| held.any(|it| allow.contains(it)))
    }

    pub(crate) fn check_allowed(&self, agent: &Registration) -> Result<(), Refusal> {
        if self.may_call(agent) {
            return Ok(());
        }
        let allow = agent.allow.as_deref().unwrap_or_default().join(", ");
        let status = if self.caller.is_anonymous() {
            StatusCode::UNAUTHORIZED
        } else {
            StatusCode::FORBIDDEN
        };
        let message = format!(
            "{} needs one of these roles or scopes, and {} has none of them: {allow}",
            agent.name, self.caller.id
        );
        Err(Refusal::new(status, message))
    }

    /// Who this is to the admin API, which is never open without credentials.
    pub(crate) fn as_admin(&self) -> Result<Caller, Refusal> {
        if self.is_operator {
            Ok(Caller::operator())
        } else if self.caller.is_anonymous() || self.caller == Caller::local() {
            let message = "the admin API needs credentials, such as the operator token in the server's data folder";
            Err(Refusal::new(StatusCode::UNAUTHORIZED, message))
        } else {
            Ok(self.caller.clone())
        }
    }
}

type Fingerprint = [u8; 32];

/// Secrets are looked up by their hash, so that timing tells nothing about them.
fn fingerprint(secret: &str) -> Fingerprint {
    Sha256::digest(secret).into()
}

/// Finds out who is calling.
pub(crate) struct Door {
    is_local: bool,
    keys: HashMap<Fingerprint, Arc<Identity>>,
    tokens: Tokens,
    broker: Arc<dyn Broker>,
    /// Whoever brings no credentials, if they are served.
    stranger: Option<Arc<Identity>>,
}

impl Door {
    pub(crate) fn new(auth: Option<&Auth>, operator_token: &str, broker: Arc<dyn Broker>) -> Self {
        let shared = Limiter::new(auth.and_then(|auth| auth.rate_limit));
        let own_or_shared = |rate| Limiter::new(rate).or(shared.clone());
        let (operator, stranger) = match auth {
            None => (Caller::local(), Some(Caller::local())),
            Some(auth) => (Caller::operator(), auth.anonymous.then(Caller::anonymous)),
        };
        let operator = Identity {
            is_operator: true,
            ..Identity::new(operator, None)
        };
        let keys = auth.iter().flat_map(|auth| &auth.keys).map(|key| {
            let caller = Caller {
                id: format!("key:{}", key.name),
                roles: key.roles.clone(),
            };
            (
                &*key.key,
                Identity::new(caller, own_or_shared(key.rate_limit)),
            )
        });
        let keys = keys.chain([(operator_token, operator)]);
        let issuers = auth.iter().flat_map(|auth| &auth.issuers);
        Self {
            is_local: auth.is_none(),
            broker,
            keys: keys
                .map(|(key, identity)| (fingerprint(key), Arc::new(identity)))
                .collect(),
            tokens: Tokens::new(
                issuers.map(|issuer| (issuer.clone(), own_or_shared(issuer.rate_limit))),
            ),
            stranger: stranger.map(|caller| Arc::new(Identity::new(caller, shared.clone()))),
        }
    }

    /// Admits a request: from where it comes, who sent it, and within their rate.
    pub(crate) async fn admit(&self, head: &Parts) -> Result<Arc<Identity>, Refusal> {
        if self.is_local {
            local::check(&head.uri, &head.headers).inspect_err(Refusal::count)?;
        }
        let identity = self.identify(&head.headers).await;
        let identity = identity.inspect_err(Refusal::count)?;
        if let Some(limiter) = &identity.limiter {
            (limiter.admit(&identity.caller)).inspect_err(Refusal::count)?;
        }
        if let Some(token) = credential(&head.headers) {
            self.broker.welcome(&identity.caller, token).await;
        }
        Ok(identity)
    }

    /// Credentials that are wrong are refused even where none would do: their sender means to be
    /// someone, and would lose sight of the task.
    pub(crate) async fn identify(&self, headers: &HeaderMap) -> Result<Arc<Identity>, Refusal> {
        let stranger = || {
            let message =
                "this server needs credentials: send a key or a token as `Authorization: Bearer`";
            self.stranger
                .clone()
                .ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, message))
        };
        let Some(secret) = credential(headers) else {
            return stranger();
        };
        let fingerprint = fingerprint(secret);
        match self.keys.get(&fingerprint) {
            Some(identity) => Ok(Arc::clone(identity)),
            None if self.is_local => stranger(),
            None => Box::pin(self.tokens.identify(secret, fingerprint)).await,
        }
    }
}

/// The bearer token, or else the API key. One that cannot be read is empty, and so wrong.
pub(crate) fn credential(headers: &HeaderMap) -> Option<&str> {
    let text = |name: &HeaderName| {
        Some(
            str::from_utf8(headers.get(name)?.as_bytes())
                .unwrap_or_default()
                .trim(),
        )
    };
    let authorization = text(&header::AUTHORIZATION);
    let bearer = authorization
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    bearer
        .map(|(_, token)| token.trim())
        .or_else(|| text(&API_KEY_HEADER))
        .or(authorization.map(|_| ""))
}
