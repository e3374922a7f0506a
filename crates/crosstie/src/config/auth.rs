//! The `auth` section.

use std::collections::HashSet;
use std::path::Path;

use crosstie_a2a::signing::KeySet;
use crosstie_agents::{Place, Problem};
use crosstie_server::auth::{Auth, ConsoleClient, Issuer, Key, KeySource, Rate, is_safe_for_keys};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::document::Document;

/// Who may call. Without this section the server is for this machine only.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Auth")]
pub(super) struct AuthSpec {
    /// Callers who have a key, by name. They send it as a bearer token or as X-API-Key.
    keys: IndexMap<String, KeySpec>,
    /// The identity providers whose tokens count.
    jwt: Vec<IssuerSpec>,
    /// Serve requests without credentials too.
    anonymous: bool,
    /// The most requests of each caller, such as `600/1m`. By default there is no limit.
    rate_limit: Option<String>,
}

/// A caller who has a key.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Key")]
struct KeySpec {
    /// The secret.
    key: String,
    /// For `allow`, and for `by` in approvals and decisions.
    #[serde(default)]
    roles: Vec<String>,
    /// In place of `auth.rate_limit`.
    rate_limit: Option<String>,
}

/// An identity provider.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Issuer")]
struct IssuerSpec {
    /// The `iss` of its tokens, byte for byte.
    issuer: String,
    /// What their `aud` must have.
    audience: String,
    /// A file or an address with its keys. By default they are found by OpenID discovery.
    jwks: Option<String>,
    /// The claim with a caller's roles. Dots lead into nested claims. The default is `roles`.
    roles_claim: Option<String>,
    /// For each of its callers, in place of `auth.rate_limit`.
    rate_limit: Option<String>,
    /// Lets its people sign in to the console, through OpenID Connect.
    console: Option<ConsoleSpec>,
}

/// The console as a client of an identity provider. Its redirect URI is `PUBLIC_URL/console/callback`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ConsoleClient")]
struct ConsoleSpec {
    /// The id under which it is registered there.
    client_id: String,
    /// Its secret, unless it is a public client.
    client_secret: Option<String>,
    /// What it asks for besides `openid`. The default is `profile`.
    scopes: Option<Vec<String>>,
    /// What the page for signing in calls the provider. The default is the issuer's host.
    name: Option<String>,
}

impl ConsoleSpec {
    fn resolve(self, issuer: &str, place: &Place, problems: &mut Vec<Problem>) -> ConsoleClient {
        let url = Url::parse(issuer).ok().filter(is_safe_for_keys);
        if url.is_none() {
            let message =
                "signing in needs OpenID discovery, so the issuer must be an https address";
            problems.push(Problem::new(place, message).at_key());
        }
        if self.client_id.is_empty() {
            problems.push(Problem::new(
                &place.key("client_id"),
                "`client_id` is empty",
            ));
        }
        let mut scopes = self.scopes.unwrap_or_else(|| vec!["profile".into()]);
        scopes.retain(|scope| scope != "openid");
        scopes.insert(0, "openid".into());
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
        ConsoleClient {
            name: self.name.unwrap_or_else(|| host.to_owned()),
            id: self.client_id,
            secret: self.client_secret,
            scopes,
        }
    }
}

impl AuthSpec {
    /// After a problem the result must not be used.
    pub(super) fn resolve(self, folder: &Path, problems: &mut Vec<Problem>) -> Auth {
        let place = Place::default().key("auth");
        if self.keys.is_empty() && self.jwt.is_empty() && !self.anonymous {
            let problem = Problem::new(&place, "`auth` lets nobody in").at_key();
            problems.push(
                problem.suggest("give it `keys`, `jwt` or `anonymous: true`, or leave it out"),
            );
        }
        let mut auth = Auth {
            anonymous: self.anonymous,
            rate_limit: rate(self.rate_limit, &place, problems),
            ..Auth::default()
        };
        let mut seen = HashSet::new();
        for (name, spec) in self.keys {
            let place = place.key("keys").key(&name);
            let key = spec.key.trim().to_owned();
            if key.is_empty() || key.contains(char::is_control) {
                problems.push(
                    Problem::new(
                        &place,
                        format!("the key of {name} is empty, or has a control character"),
                    )
                    .at_key(),
                );
            } else if !seen.insert(key.clone()) {
                problems.push(
                    Problem::new(&place, format!("{name} has the same key as another caller"))
                        .at_key(),
                );
            }
            let (roles, rate_limit) = (spec.roles, rate(spec.rate_limit, &place, problems));
            auth.keys.push(Key {
                name,
                key,
                roles,
                rate_limit,
            });
        }
        for (index, spec) in self.jwt.into_iter().enumerate() {
            auth.issuers
                .push(spec.resolve(&place.key("jwt").index(index), folder, problems));
        }
        auth
    }
}

impl IssuerSpec {
    fn resolve(self, place: &Place, folder: &Path, problems: &mut Vec<Problem>) -> Issuer {
        // A `#` in it would let one issuer's caller have the id of another's.
        if self.issuer.is_empty() || self.issuer.contains('#') {
            problems.push(Problem::new(
                &place.key("issuer"),
                "an issuer is not empty, and has no `#`",
            ));
        }
        if self.audience.is_empty() {
            problems.push(Problem::new(&place.key("audience"), "`audience` is empty"));
        }
        let keys = self
            .key_source(place, folder)
            .map_err(|problem| problems.push(problem));
        let console = self.console;
        Issuer {
            console: console.map(|it| it.resolve(&self.issuer, &place.key("console"), problems)),
            keys: keys.unwrap_or(KeySource::Discovery),
            issuer: self.issuer,
            audience: self.audience,
            roles_claim: self.roles_claim.unwrap_or_else(|| "roles".into()),
            rate_limit: rate(self.rate_limit, place, problems),
        }
    }

    fn key_source(&self, place: &Place, folder: &Path) -> Result<KeySource, Problem> {
        let safe = |key, address: &str| {
            let problem = || {
                Problem::new(
                    &place.key(key),
                    "keys are read only over https, or from this machine",
                )
            };
            Url::parse(address)
                .ok()
                .filter(is_safe_for_keys)
                .ok_or_else(problem)
        };
        match &self.jwks {
            None => safe("issuer", &self.issuer)
                .map(|_| KeySource::Discovery)
                .map_err(|problem| {
                    problem
                        .suggest("for an issuer that is no such address, give its keys in `jwks`")
                }),
            Some(address) if address.contains("://") => safe("jwks", address).map(KeySource::Url),
            Some(path) => {
                let path = folder.join(path);
                read_jwks(&path, &place.key("jwks")).map(|_| KeySource::File(path))
            }
        }
    }
}

pub(super) fn read_jwks(path: &Path, place: &Place) -> Result<KeySet, Problem> {
    let jwks = Document::read(path, "").map_err(|error| error.mistakes[0].message.clone());
    let keys = jwks.and_then(|jwks| KeySet::read(&jwks.value));
    keys.map_err(|why| Problem::new(place, format!("{}: {why}", path.display())))
}

fn rate(text: Option<String>, owner: &Place, problems: &mut Vec<Problem>) -> Option<Rate> {
    let rate = text?.split_once('/').and_then(|(requests, period)| {
        let period = period.trim();
        let period = humantime::parse_duration(period)
            .or_else(|_| humantime::parse_duration(&format!("1{period}")));
        Some(Rate {
            requests: requests.trim().parse().ok()?,
            period: period.ok().filter(|period| !period.is_zero())?,
        })
    });
    if rate.is_none() {
        let problem = Problem::new(
            &owner.key("rate_limit"),
            "expected a number of requests and a period",
        );
        problems.push(problem.suggest("for example `20/s` or `1000/15m`"));
    }
    rate
}
