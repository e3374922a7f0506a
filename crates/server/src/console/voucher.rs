//! Secrets that stand for an entry of the keyring until they expire: sessions and one-time links.
//!
//! A secret begins with its expiry, and so does its entry's name. The entries that have expired are
//! then one range of names, which goes whenever a new one is made.

use crosstie_a2a::Timestamp;
use crosstie_engine::Keyring;
use crosstie_engine::store::StoreError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::session::{digest, new_secret};

/// Vouchers of one kind. A secret counts only with the `purpose` that it was made for.
pub(super) struct Vouchers<'a> {
    pub(super) keyring: &'a Keyring,
    pub(super) purpose: &'a str,
}

impl Vouchers<'_> {
    /// Stores a value, and gives its secret.
    pub(super) async fn issue(
        &self,
        value: &(impl Serialize + Sync),
        expires_at: Timestamp,
    ) -> Result<String, StoreError> {
        let (first, last) = (prefix(0), prefix(Timestamp::now().as_micros()));
        self.keyring.forget(&first, &last).await?;
        let expiry = expires_at.as_micros();
        let secret = format!("{expiry:x}.{}", new_secret());
        let name = self.name(expiry, &secret);
        self.keyring.write(&name, 0, value).await?;
        Ok(secret)
    }

    pub(super) async fn read<T: DeserializeOwned>(
        &self,
        secret: &str,
    ) -> Result<Option<T>, StoreError> {
        match self.current(secret) {
            Some(name) => Ok(self.keyring.read(&name).await?.1),
            None => Ok(None),
        }
    }

    /// Deletes its entry, and says whether it still held. Of two at once, one is told that it did.
    pub(super) async fn revoke(&self, secret: &str) -> Result<bool, StoreError> {
        // Anyone may bring a secret, and only one that is known is worth a write.
        match self.current(secret) {
            Some(name) if self.keyring.read::<()>(&name).await?.0 > 0 => {
                self.keyring.forget(&name, &name).await
            }
            _ => Ok(false),
        }
    }

    fn current(&self, secret: &str) -> Option<String> {
        let expiry = i64::from_str_radix(secret.split_once('.')?.0, 16).ok()?;
        (Timestamp::now().as_micros() < expiry).then(|| self.name(expiry, secret))
    }

    /// The store has only a hash of the secret, so a copy of the database signs nobody in.
    fn name(&self, expiry: i64, secret: &str) -> String {
        prefix(expiry) + &digest(&format!("{} {secret}", self.purpose))
    }
}

fn prefix(expiry: i64) -> String {
    format!("console {expiry:016x} ")
}
