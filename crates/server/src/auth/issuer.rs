//! An identity provider, and its keys as they change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::http::Method;
use crosstie_a2a::client::{self, Http};
use crosstie_a2a::signing::KeySet;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;
use url::Url;

use super::Rate;
use crate::is_local_host;

/// After this the keys are read again, so that one that has been withdrawn stops working.
const FRESH: Duration = Duration::from_secs(5 * 60);
/// While the provider is down, its last keys are used for this long.
const STALE: Duration = Duration::from_secs(60 * 60);
/// Anyone can send a token with an unknown key, so that makes us read at most this often.
const BETWEEN_READS: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(5);

/// An identity provider whose JWTs count.
#[derive(Clone)]
pub struct Issuer {
    /// The `iss` of its tokens, byte for byte.
    pub issuer: String,
    /// What their `aud` must have.
    pub audience: String,
    /// Where its keys are.
    pub keys: KeySource,
    /// The claim that holds a caller's roles. Dots lead into nested claims.
    pub roles_claim: String,
    /// For each of its callers, in place of the server's.
    pub rate_limit: Option<Rate>,
    /// Lets its people sign in to the console.
    pub console: Option<ConsoleClient>,
}

/// The console, as an identity provider knows it.
#[derive(Clone)]
pub struct ConsoleClient {
    /// What the page for signing in calls the provider.
    pub name: String,
    /// Its client id.
    pub id: String,
    /// Its secret, unless it is a public client.
    pub secret: Option<String>,
    /// What it asks for. `openid` is among them.
    pub scopes: Vec<String>,
}

/// Where an issuer's JWKS is.
#[derive(Clone, Debug, PartialEq)]
pub enum KeySource {
    /// Wherever its OpenID configuration says.
    Discovery,
    /// At this address.
    Url(Url),
    /// In this file.
    File(PathBuf),
}

/// Whether keys from this address cannot be swapped on the way.
pub fn is_safe_for_keys(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && url.host_str().is_some_and(is_local_host))
}

impl Issuer {
    /// Where its OpenID configuration is.
    pub(super) fn discovery_url(&self) -> String {
        format!(
            "{}/.well-known/openid-configuration",
            self.issuer.trim_end_matches('/')
        )
    }

    /// Reads its OpenID configuration.
    pub(crate) async fn configuration(&self) -> Result<Value, String> {
        let configuration = fetch(&self.discovery_url()).await?;
        let named = &configuration["issuer"];
        if *named != *self.issuer {
            return Err(format!(
                "its OpenID configuration is for the issuer {named}, and the two must be the same to the byte"
            ));
        }
        Ok(configuration)
    }

    /// Reads its keys.
    pub async fn read_keys(&self) -> Result<KeySet, String> {
        let jwks = match &self.keys {
            KeySource::Url(url) => fetch(url.as_str()).await?,
            KeySource::File(path) => {
                let text = tokio::fs::read_to_string(path)
                    .await
                    .map_err(|error| error.to_string())?;
                serde_json::from_str(text.trim_start_matches('\u{feff}'))
                    .map_err(|error| error.to_string())?
            }
            KeySource::Discovery => {
                let configuration = self.configuration().await?;
                fetch(
                    configuration["jwks_uri"]
                        .as_str()
                        .ok_or("its OpenID configuration has no `jwks_uri`")?,
                )
                .await?
            }
        };
        KeySet::read(&jwks)
    }
}

async fn fetch(address: &str) -> Result<Value, String> {
    let url = Url::parse(address).ok().filter(is_safe_for_keys);
    let url = url.ok_or_else(|| format!("{address:.200} is not an https address"))?;
    let options = client::Options {
        max_reply_bytes: 1 << 20,
        ..client::Options::default()
    };
    let reply = async {
        let http = Http::new(&url, &options)?;
        http.json(
            http.request(Method::GET, url.clone())
                .timeout(TIMEOUT)
                .send()
                .await?,
        )
        .await
    };
    reply
        .await
        .map_err(|error: client::Error| format!("{url}: {error}"))
}

/// The last keys that were read from an issuer.
#[derive(Default)]
pub(super) struct Keys {
    known: Mutex<Option<(Arc<KeySet>, Instant)>>,
    /// When the last read ended. Whoever holds it is reading.
    reader: tokio::sync::Mutex<Option<Instant>>,
}

impl Keys {
    /// The keys, read again if they are old or `are_enough` says no. `None` if there are none.
    pub(super) async fn get(
        &self,
        issuer: &Issuer,
        are_enough: impl Fn(&KeySet) -> bool,
    ) -> Option<Arc<KeySet>> {
        let asked = Instant::now();
        if let Some(keys) = self.younger_than(FRESH).filter(|keys| are_enough(keys)) {
            return Some(keys);
        }
        let usable = self.younger_than(STALE).filter(|keys| are_enough(keys));
        let mut last_read = match (self.reader.try_lock(), &usable) {
            (Ok(reader), _) => reader,
            // A provider that is slow holds up one request, not all.
            (Err(_), Some(_)) => return usable,
            (Err(_), None) => self.reader.lock().await,
        };
        if last_read.is_none_or(|ended| ended < asked) {
            let next = last_read.map_or(asked, |ended| ended + BETWEEN_READS);
            if usable.is_some() && next > asked {
                return usable;
            }
            tokio::time::sleep_until(next).await;
            // Set first too, as this request may be dropped in the middle.
            *last_read = Some(asked);
            match issuer.read_keys().await {
                Ok(keys) => *self.known.lock() = Some((Arc::new(keys), Instant::now())),
                Err(why) => tracing::warn!("cannot read the keys of {}: {why}", issuer.issuer),
            }
            *last_read = Some(Instant::now());
        }
        self.younger_than(STALE)
    }

    fn younger_than(&self, age: Duration) -> Option<Arc<KeySet>> {
        let known = self.known.lock().clone();
        known
            .filter(|(_, read)| read.elapsed() < age)
            .map(|(keys, _)| keys)
    }
}
