//! The tokens that callers came with, kept for token exchange and for nothing else.

use std::collections::HashMap;
use std::time::Duration;

use crosstie_a2a::Timestamp;
use crosstie_engine::store::StoreError;
use crosstie_engine::{Keyring, secrets};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::oauth;

/// Past this, a caller's next request costs one read.
const MOST_REMEMBERED: usize = 100_000;

/// The digest of each caller's last token, so that only a new one costs a write.
#[derive(Default)]
pub(super) struct Subjects(Mutex<HashMap<String, [u8; 32]>>);

impl Subjects {
    /// Keeps a token, unless the one that is kept lasts longer.
    pub(super) async fn keep(&self, keyring: &Keyring, caller: &str, token: &str) {
        let digest = Sha256::digest(token).into();
        if self.0.lock().get(caller) == Some(&digest) {
            return;
        }
        protect(token);
        let written = loop {
            match write(keyring, caller, token).await {
                Err(StoreError::Conflict) => {}
                written => break written,
            }
        };
        // The store logs its own failures, and the caller's next request tries again.
        if written.is_ok() {
            let mut seen = self.0.lock();
            if seen.len() >= MOST_REMEMBERED {
                seen.clear();
            }
            seen.insert(caller.to_owned(), digest);
        }
    }
}

async fn write(keyring: &Keyring, caller: &str, token: &str) -> Result<(), StoreError> {
    let (version, kept) = read(keyring, caller).await?;
    if kept.is_some_and(|kept| kept == token || end(&kept) > end(token)) {
        return Ok(());
    }
    keyring.write(&entry(caller), version, &token).await
}

/// The version of the caller's entry, and its token if that has not expired.
pub(super) async fn read(
    keyring: &Keyring,
    caller: &str,
) -> Result<(u64, Option<String>), StoreError> {
    let (version, token) = keyring.read::<String>(&entry(caller)).await?;
    let token = token.filter(|token| end(token) > Timestamp::now());
    Ok((version, token.inspect(|token| protect(token))))
}

pub(super) fn entry(caller: &str) -> String {
    serde_json::json!(["token", caller]).to_string()
}

/// Whether the caller with this id came with a token of this issuer.
pub(super) fn is_from(issuer: &str, caller: &str) -> bool {
    caller.starts_with(&id(issuer, ""))
}

pub(super) fn id(issuer: &str, subject: &str) -> String {
    format!("jwt:{issuer}#{subject}")
}

fn protect(token: &str) {
    secrets::add_until(token, end(token));
}

fn end(token: &str) -> Timestamp {
    let seconds = oauth::claims(token)["exp"].as_f64().unwrap_or_default();
    Timestamp::EPOCH + Duration::from_secs((seconds as u32).into())
}
