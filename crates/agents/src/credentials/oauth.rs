//! Requests to an authorization server.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use crosstie_a2a::Timestamp;
use crosstie_engine::store::StoreError;
use crosstie_engine::{Need, secrets};
use http::header::CONTENT_TYPE;
use http::{Method, StatusCode};
use reqwest::{RequestBuilder, Response};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::Pass;
use super::reach::Reach;
use crate::address;

const LARGEST_REPLY: usize = 1024 * 1024;

/// How long before its end a token is renewed, if it lives at least twice as long.
const MARGIN: Duration = Duration::from_secs(30);

/// For how long a token whose end is not known is used before it is read or obtained again.
const UNSTATED_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// Why there is no token. No message holds an address.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("{}", .0.message)]
    Needs(Need),
    /// With one of OAuth's error codes.
    #[error("the authorization server answered `{0}`")]
    Refused(String),
    #[error("{0}")]
    Unusable(String),
    #[error("{0}")]
    Unavailable(String),
}

impl From<StoreError> for Error {
    fn from(_: StoreError) -> Self {
        Self::Unavailable("the server cannot use its store right now".into())
    }
}

/// We, as one authorization server knows us.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Client {
    pub(super) id: String,
    pub(super) secret: Option<String>,
    pub(super) token_url: Url,
    /// Whether the secret goes in the form, and not in a header.
    pub(super) posts_secret: bool,
}

/// An access token.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Token {
    value: String,
    renew_at: Timestamp,
}

/// What a token endpoint gave.
pub(super) struct Issued {
    pub(super) token: Token,
    pub(super) refresh_token: Option<String>,
    pub(super) id_token: Option<String>,
}

impl Token {
    pub(super) fn is_good(&self, rejected: Option<&Pass>) -> bool {
        Timestamp::now() < self.renew_at
            && rejected.is_none_or(|it| Some(it) != self.pass().ok().as_ref())
    }

    pub(super) fn pass(&self) -> Result<Pass, Error> {
        Pass::bearer(&self.value).ok_or_else(|| Error::Unusable("the token is not valid".into()))
    }

    /// Keeps it, and the `others` that go with it, out of the log and the journal.
    pub(super) fn protect<'a>(&'a self, others: impl IntoIterator<Item = &'a String>) {
        let until = self.renew_at.max(Timestamp::now()) + UNSTATED_LIFE;
        for secret in others.into_iter().chain([&self.value]) {
            secrets::add_until(secret, until);
        }
    }
}

impl Client {
    /// Asks the token endpoint. A field without a value is left out.
    pub(super) async fn request(
        &self,
        reach: &Reach,
        fields: &[(&str, Option<&str>)],
    ) -> Result<Issued, Error> {
        let mut request = reach.begin(Method::POST, &self.token_url).await?;
        let mut fields = fields.to_vec();
        match self.secret.as_deref() {
            Some(secret) if !self.posts_secret => {
                let [id, secret] = [&*self.id, secret]
                    .map(|it| form_urlencoded::byte_serialize(it.as_bytes()).collect::<String>());
                secrets::add(&STANDARD.encode(format!("{id}:{secret}")));
                request = request.basic_auth(id, Some(secret));
            }
            secret => fields.extend([("client_id", Some(&*self.id)), ("client_secret", secret)]),
        }
        let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(given(&fields))
            .finish();
        let reply = accepted(request.body(form)).await?;
        let text = |name: &str| {
            reply[name]
                .as_str()
                .filter(|it| !it.is_empty())
                .map(String::from)
        };
        let is_bearer = text("token_type").is_none_or(|it| it.eq_ignore_ascii_case("bearer"));
        let value = text("access_token").filter(|_| is_bearer);
        let no_token = || Error::Unusable("the authorization server gave no bearer token".into());
        // Some servers write the number as text.
        let seconds = reply["expires_in"]
            .as_u64()
            .or_else(|| text("expires_in")?.parse().ok());
        let life = seconds.map_or(UNSTATED_LIFE, |it| {
            Duration::from_secs(it.min(u32::MAX.into()))
        });
        let issued = Issued {
            token: Token {
                value: value.ok_or_else(no_token)?,
                renew_at: Timestamp::now() + (life - MARGIN.min(life / 2)),
            },
            refresh_token: text("refresh_token"),
            id_token: text("id_token"),
        };
        issued
            .token
            .protect(issued.refresh_token.iter().chain(&issued.id_token));
        Ok(issued)
    }
}

/// The fields that have a value.
pub(super) fn given<'a>(
    fields: &'a [(&'a str, Option<&'a str>)],
) -> impl Iterator<Item = (&'a str, &'a str)> {
    (fields.iter()).filter_map(|(name, value)| Some((*name, value.filter(|it| !it.is_empty())?)))
}

/// The claims of a JWT that has been verified, or that came straight from its issuer.
pub(super) fn claims(jwt: &str) -> Value {
    let payload = jwt
        .split('.')
        .nth(1)
        .and_then(|it| URL_SAFE_NO_PAD.decode(it).ok());
    payload
        .and_then(|it| serde_json::from_slice(&it).ok())
        .unwrap_or_default()
}

/// The JSON of a reply that must be a success.
pub(super) async fn accepted(request: RequestBuilder) -> Result<Value, Error> {
    let (status, reply) = read(request.send().await.map_err(unreachable)?).await?;
    match reply["error"].as_str() {
        Some(code @ ("server_error" | "temporarily_unavailable")) => {
            Err(Error::Unavailable(Error::Refused(code.into()).to_string()))
        }
        Some(code) => Err(Error::Refused(format!("{code:.60}"))),
        None if status.is_success() => Ok(reply),
        None => Err(Error::Unusable(format!(
            "the authorization server answered HTTP {status}"
        ))),
    }
}

/// A reply's status, and its JSON or else null.
pub(super) async fn read(mut response: Response) -> Result<(StatusCode, Value), Error> {
    let status = response.status();
    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
        let at = address::for_log(response.url());
        tracing::warn!(at, "a request for a credential got HTTP {status}");
        return Err(Error::Unavailable(format!(
            "a request for it got HTTP {status}"
        )));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        if body.len() + chunk.len() > LARGEST_REPLY {
            return Ok((status, Value::Null));
        }
        body.extend(chunk);
    }
    Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
}

pub(super) fn unreachable(error: reqwest::Error) -> Error {
    let at = error.url().map(address::for_log);
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| (*it).source());
    let cause = causes.last().unwrap_or(&error);
    tracing::warn!(at, "a request for a credential failed: {cause}");
    Error::Unavailable("a request for it got no answer; the log says why".into())
}
