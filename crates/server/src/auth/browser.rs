//! Who stands behind a browser's session.

use std::sync::Arc;

use crosstie_a2a::Timestamp;
use crosstie_engine::Caller;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::token::Tokens;
use super::{Door, Fingerprint, Issuer, fingerprint};
use crate::reply::Refusal;

/// What someone signed in with. It is checked against today's `auth` at each request.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Proof {
    /// A key, or the operator token.
    Key(Fingerprint),
    /// A token that has been verified, and the settings of its issuer at the time.
    Token(Caller, Fingerprint),
}

impl Proof {
    pub(crate) fn of_key(key: &str) -> Self {
        Self::Key(fingerprint(key))
    }

    pub(crate) fn of_token(caller: Caller, issuers: &[Issuer]) -> Self {
        let settings = settings(&caller, issuers);
        Self::Token(caller, settings)
    }
}

impl Door {
    /// Checks a key or a token, within its caller's rate. A token comes back with its expiry.
    pub(crate) async fn prove(
        &self,
        secret: &str,
        issuers: &[Issuer],
    ) -> Result<(Proof, Option<Timestamp>), Refusal> {
        let fingerprint = fingerprint(secret);
        let key = self.keys.get(&fingerprint);
        let identity = match key {
            Some(identity) => Arc::clone(identity),
            None => self.tokens.identify(secret, fingerprint).await?,
        };
        if let Some(limiter) = &identity.limiter {
            limiter.admit(&identity.caller)?;
        }
        if key.is_some() {
            return Ok((Proof::Key(fingerprint), None));
        }
        let seconds = claims(secret)["exp"].as_f64().unwrap_or(0.0);
        let expiry = Timestamp::from_micros((seconds * 1e6) as i64);
        Ok((
            Proof::of_token(identity.caller.clone(), issuers),
            Some(expiry),
        ))
    }

    /// Who this is to the admin API, unless their key has gone or their issuer has changed.
    pub(crate) fn admin_with(&self, proof: &Proof, issuers: &[Issuer]) -> Option<Caller> {
        match proof {
            Proof::Key(key) => self.keys.get(key)?.as_admin().ok(),
            Proof::Token(caller, then) => {
                (*then == settings(caller, issuers)).then(|| caller.clone())
            }
        }
    }
}

/// Stands for all that decided whether this caller's token counted, and which roles it gave.
fn settings(caller: &Caller, issuers: &[Issuer]) -> Fingerprint {
    let is_theirs = |it: &&Issuer| caller.id.starts_with(&format!("jwt:{}#", it.issuer));
    let settings = issuers.iter().filter(is_theirs).map(|it| {
        let console = it
            .console
            .as_ref()
            .map(|client| (&client.id, &client.scopes));
        json!([it.audience, it.roles_claim, console])
    });
    fingerprint(&Value::from_iter(settings).to_string())
}

impl Issuer {
    /// Verifies one of its tokens that is meant for `audience`, and gives its caller and claims.
    pub(crate) async fn verify(
        &self,
        token: &str,
        audience: &str,
    ) -> Result<(Caller, Value), Refusal> {
        let issuer = Self {
            audience: audience.to_owned(),
            ..self.clone()
        };
        let tokens = Tokens::new(std::iter::once((issuer, None)));
        let identity = tokens.identify(token, fingerprint(token)).await?;
        Ok((identity.caller.clone(), claims(token)))
    }
}

/// Only for a token that has been verified.
fn claims(token: &str) -> Value {
    let decoded = jsonwebtoken::dangerous::insecure_decode::<Value>(token);
    decoded.map(|token| token.claims).unwrap_or_default()
}
