//! Sessions. Each is an entry of the keyring, so every node knows it, and signing out ends it.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use crosstie_a2a::{Error, Timestamp};
use crosstie_engine::Caller;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::cookies::Jar;
use crate::Options;
use crate::auth::{Issuer, Proof};
use crate::routes::App;

const COOKIE: Jar = Jar("session");

/// A key is checked again at each request.
const WITH_KEY: Duration = Duration::from_secs(12 * 60 * 60);

/// A token's roles are not, so they may be this much out of date.
const WITH_TOKEN: Duration = Duration::from_secs(60 * 60);

#[derive(Serialize, Deserialize)]
struct Stored {
    proof: Proof,
    name: Option<String>,
    expires_at: Timestamp,
}

/// A browser that has signed in.
pub(super) struct Session {
    secret: String,
    /// Who it is to the admin API.
    pub(super) caller: Caller,
    /// What their identity provider calls them.
    pub(super) name: Option<String>,
}

impl Session {
    /// Begins one, and gives the header that sets its cookie.
    pub(super) async fn begin(
        options: &Options,
        proof: Proof,
        name: Option<String>,
        latest: Option<Timestamp>,
    ) -> Result<(HeaderName, String), Error> {
        let (secret, now) = (new_secret(), Timestamp::now());
        let longest = match proof {
            Proof::Key(_) => now + WITH_KEY,
            Proof::Token(_) => now + WITH_TOKEN,
        };
        let expires_at = longest.min(latest.unwrap_or(longest));
        let stored = Stored {
            proof,
            name,
            expires_at,
        };
        options.keyring.write(&entry(&secret), 0, &stored).await?;
        Ok(COOKIE.set(options, &secret, expires_at.since(now)))
    }

    /// The session of a request, if it has one that still holds.
    pub(super) async fn of(app: &App, headers: &HeaderMap) -> Result<Option<Self>, Error> {
        let Some(secret) = COOKIE.read(&app.options, headers) else {
            return Ok(None);
        };
        let (_, stored) = app.options.keyring.read::<Stored>(&entry(&secret)).await?;
        let current = stored.filter(|stored| Timestamp::now() < stored.expires_at);
        Ok(current.and_then(|stored| {
            Some(Self {
                secret,
                caller: app.door.admin_with(&stored.proof, issuers(&app.options))?,
                name: stored.name,
            })
        }))
    }

    /// Ends it, and gives the header that clears its cookie.
    pub(super) async fn end(self, options: &Options) -> Result<(HeaderName, String), Error> {
        options.keyring.write(&entry(&self.secret), 1, &()).await?;
        Ok(COOKIE.clear(options))
    }

    /// What only our own pages can read, and must send with each change.
    pub(super) fn csrf_token(&self) -> String {
        digest(&format!("csrf {}", self.secret))
    }
}

pub(super) fn issuers(options: &Options) -> &[Issuer] {
    let auth = options.auth.as_ref();
    auth.map(|auth| &auth.issuers[..]).unwrap_or_default()
}

/// The store has only a hash of the secret, so a copy of the database signs nobody in.
fn entry(secret: &str) -> String {
    format!("console session {}", digest(secret))
}

pub(super) fn new_secret() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

pub(super) fn digest(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text))
}
