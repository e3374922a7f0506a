//! Checking JWTs.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::StatusCode;
use crosstie_a2a::signing::KeySet;
use crosstie_engine::Caller;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Header, Validation, get_current_timestamp as now};
use parking_lot::RwLock;
use serde_json::Value;

use super::issuer::{Issuer, Keys};
use super::{Fingerprint, Identity, Limiter};
use crate::reply::Refusal;

/// For how many seconds a token that has been checked is not checked again.
const REMEMBERED_FOR: u64 = 60;
const MOST_REMEMBERED: usize = 10_000;
/// By how many seconds a provider's clock may be ahead of ours. Expiry has no such allowance.
const CLOCK_SKEW: u64 = 60;

struct Provider {
    issuer: Issuer,
    keys: Keys,
    limiter: Option<Arc<Limiter>>,
}

pub(super) struct Tokens {
    providers: Vec<Provider>,
    /// Each with the second until which it holds.
    checked: RwLock<HashMap<Fingerprint, (Arc<Identity>, u64)>>,
}

fn invalid(why: impl std::fmt::Display) -> Refusal {
    Refusal::new(
        StatusCode::UNAUTHORIZED,
        format!("the key or token is not valid here: {why}"),
    )
}

impl Tokens {
    pub(super) fn new(issuers: impl Iterator<Item = (Issuer, Option<Arc<Limiter>>)>) -> Self {
        let providers = issuers.map(|(issuer, limiter)| Provider {
            issuer,
            keys: Keys::default(),
            limiter,
        });
        Self {
            providers: providers.collect(),
            checked: RwLock::default(),
        }
    }

    pub(super) async fn identify(
        &self,
        token: &str,
        fingerprint: Fingerprint,
    ) -> Result<Arc<Identity>, Refusal> {
        let checked = self.checked.read().get(&fingerprint).cloned();
        if let Some((identity, _)) = checked.filter(|(_, until)| now() < *until) {
            return Ok(identity);
        }
        // What it says of itself only picks the keys to check it with.
        let claimed = jsonwebtoken::dangerous::insecure_decode::<Value>(token)
            .map_err(|_| invalid("it is unknown"))?;
        let mut refusal = invalid("it is from another issuer");
        for provider in self
            .providers
            .iter()
            .filter(|it| claimed.claims["iss"] == it.issuer.issuer)
        {
            match provider.identify(token, &claimed.header).await {
                Ok((identity, expiry)) => return Ok(self.remember(fingerprint, identity, expiry)),
                Err(why) => refusal = why,
            }
        }
        Err(refusal)
    }

    fn remember(&self, fingerprint: Fingerprint, identity: Identity, expiry: u64) -> Arc<Identity> {
        let identity = Arc::new(identity);
        let mut checked = self.checked.write();
        if checked.len() >= MOST_REMEMBERED {
            checked.clear();
            // Only issuers bring ever new callers, so this is also when their buckets pile up.
            let limiters = self.providers.iter().filter_map(|it| it.limiter.as_ref());
            limiters.for_each(|limiter| limiter.buckets.retain_recent());
        }
        checked.insert(
            fingerprint,
            (Arc::clone(&identity), expiry.min(now() + REMEMBERED_FOR)),
        );
        identity
    }
}

impl Provider {
    async fn identify(&self, token: &str, header: &Header) -> Result<(Identity, u64), Refusal> {
        let issuer = &self.issuer;
        let has_key = |keys: &KeySet| {
            keys.candidates(header.kid.as_deref(), header.alg)
                .next()
                .is_some()
        };
        let keys = self.keys.get(issuer, has_key).await.ok_or_else(|| {
            Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the keys of the token's issuer cannot be read right now; try again",
            )
        })?;
        let claims = self.verify(token, header, &keys)?;
        let subject = claims["sub"]
            .as_str()
            .filter(|it| !it.is_empty())
            .ok_or_else(|| invalid("it has no `sub`"))?;
        if claims["nbf"]
            .as_f64()
            .is_some_and(|from| from > (now() + CLOCK_SKEW) as f64)
        {
            return Err(invalid("it does not hold yet"));
        }
        let nested = || {
            issuer
                .roles_claim
                .split('.')
                .fold(&claims, |claims, name| &claims[name])
        };
        let caller = Caller {
            id: format!("jwt:{}#{subject}", issuer.issuer),
            roles: strings(claims.get(&issuer.roles_claim).unwrap_or_else(nested))
                .map(Into::into)
                .collect(),
        };
        let scopes = strings(&claims["scope"])
            .chain(strings(&claims["scp"]))
            .flat_map(str::split_whitespace);
        let identity = Identity {
            scopes: scopes.map(Into::into).collect(),
            ..Identity::new(caller, self.limiter.clone())
        };
        Ok((identity, claims["exp"].as_f64().unwrap_or(0.0) as u64))
    }

    fn verify(&self, token: &str, header: &Header, keys: &KeySet) -> Result<Value, Refusal> {
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.issuer.issuer]);
        validation.set_audience(&[&self.issuer.audience]);
        validation.set_required_spec_claims(&["iss", "aud", "exp"]);
        validation.leeway = 0;
        for candidate in keys.candidates(header.kid.as_deref(), header.alg) {
            return match jsonwebtoken::decode(token, &candidate.key, &validation)
                .map_err(|error| error.into_kind())
            {
                Ok(verified) => Ok(verified.claims),
                Err(ErrorKind::ExpiredSignature) => Err(invalid("it has expired")),
                Err(ErrorKind::InvalidAudience) => Err(invalid("it is for another audience")),
                Err(ErrorKind::MissingRequiredClaim(claim)) => {
                    Err(invalid(format_args!("it has no `{claim}`")))
                }
                Err(_) => continue,
            };
        }
        Err(invalid("no key of its issuer has signed it"))
    }
}

/// A claim is one string, or a list of them.
fn strings(claim: &Value) -> impl Iterator<Item = &str> {
    let list = claim.as_array().into_iter().flatten();
    list.chain([claim]).filter_map(Value::as_str)
}
