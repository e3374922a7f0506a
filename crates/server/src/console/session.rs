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
use super::voucher::Vouchers;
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
        let now = Timestamp::now();
        let longest = match proof {
            Proof::Key(_) => now + WITH_KEY,
            Proof::Token(..) => now + WITH_TOKEN,
        };
        let expires_at = longest.min(latest.unwrap_or(longest));
        let stored = Stored { proof, name };
        let secret = sessions(options).issue(&stored, expires_at).await?;
        Ok(COOKIE.set(options, &secret, expires_at.since(now)))
    }

    /// The session of a request, if it has one that still holds.
    pub(super) async fn of(app: &App, headers: &HeaderMap) -> Result<Option<Self>, Error> {
        let Some(secret) = COOKIE.read(&app.options, headers) else {
            return Ok(None);
        };
        let stored = sessions(&app.options).read::<Stored>(&secret).await?;
        Ok(stored.and_then(|stored| {
            Some(Self {
                secret,
                caller: app.door.admin_with(&stored.proof, issuers(&app.options))?,
                name: stored.name,
            })
        }))
    }

    /// Ends it, and gives the header that clears its cookie.
    pub(super) async fn end(self, options: &Options) -> Result<(HeaderName, String), Error> {
        sessions(options).revoke(&self.secret).await?;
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

fn sessions(options: &Options) -> Vouchers<'_> {
    Vouchers {
        keyring: &options.keyring,
        purpose: "session",
    }
}

pub(super) fn new_secret() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

pub(super) fn digest(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text))
}
