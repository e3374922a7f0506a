//! Grants and tokens at rest, and what a task waits for when one is missing.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Vault;
use crate::cluster::patiently;
use crate::event::encoded;
use crate::store::{Kept, Store, StoreError};

/// How often a lock that another node has is asked for.
const LOCK_RETRY: Duration = Duration::from_millis(50);

/// Encrypted values by name. Each write wakes the tasks that have a [`Need`] of that name.
pub struct Keyring {
    store: Arc<dyn Store>,
    vault: Vault,
}

/// A credential that only the task's caller can supply. The task waits for it in auth-required.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Need {
    /// The entry of the [`Keyring`] that must change.
    pub entry: String,
    /// The version of it that would not do.
    pub version: u64,
    /// What the caller is asked to do.
    pub message: String,
}

/// Without the message, whose link is for the task's caller and not for a log.
impl std::fmt::Debug for Need {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (f.debug_struct("Need").field("entry", &self.entry)).finish_non_exhaustive()
    }
}

impl Keyring {
    /// The keyring in this store.
    pub fn new(store: Arc<dyn Store>, vault: Vault) -> Self {
        Self { store, vault }
    }

    /// An entry's version and value. One that was never written has version 0. One that another
    /// key encrypted has no value, so that it is asked for again.
    pub async fn read<T: DeserializeOwned>(
        &self,
        name: &str,
    ) -> Result<(u64, Option<T>), StoreError> {
        Ok(match self.store.kept(name.into()).await? {
            Some(kept) => (kept.version, self.open(name, kept.body)),
            None => (0, None),
        })
    }

    /// Its store, to use it [`patiently`].
    pub fn store(&self) -> &dyn Store {
        &*self.store
    }

    /// Writes the version after `read`, or fails with [`StoreError::Conflict`] if there is one.
    pub async fn write(
        &self,
        name: &str,
        read: u64,
        value: &(impl Serialize + Sync),
    ) -> Result<(), StoreError> {
        let kept = Kept {
            version: read + 1,
            body: self.seal(name, value),
        };
        self.store.keep(name.into(), kept).await
    }

    /// Waits until no other node has locked an entry, and locks it. A node that dies loses its
    /// locks with its lease. On a single server this does nothing.
    pub async fn lock(&self, name: &str) -> Result<Lock, StoreError> {
        // Made first, so that a lock whose reply is lost is freed too.
        let lock = Lock {
            store: Arc::clone(&self.store),
            name: name.into(),
            token: rand::random(),
        };
        while let Some(cluster) = self.store.cluster()
            && !patiently(self.store(), || cluster.lock(name.into(), lock.token)).await?
        {
            tokio::time::sleep(LOCK_RETRY).await;
        }
        Ok(lock)
    }

    /// Deletes the entries named from `first` to `last`, and says whether there were any.
    pub async fn forget(&self, first: &str, last: &str) -> Result<bool, StoreError> {
        self.store.forget(first.into(), last.into()).await
    }

    /// Encrypts a value for one purpose, for someone else to hold.
    pub fn seal(&self, purpose: &str, value: &impl Serialize) -> Vec<u8> {
        self.vault.seal(purpose, encoded(value))
    }

    /// The reverse of [`Self::seal`].
    pub fn open<T: DeserializeOwned>(&self, purpose: &str, sealed: Vec<u8>) -> Option<T> {
        serde_json::from_slice(&self.vault.open(purpose, sealed).ok()?).ok()
    }
}

/// A locked entry of the [`Keyring`], until it is dropped.
pub struct Lock {
    store: Arc<dyn Store>,
    name: String,
    token: i64,
}

impl Drop for Lock {
    fn drop(&mut self) {
        let (Some(_), Ok(runtime)) = (self.store.cluster(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        let (store, name, token) = (Arc::clone(&self.store), self.name.clone(), self.token);
        runtime.spawn(async move {
            if let Some(cluster) = store.cluster() {
                drop(patiently(&*store, || cluster.unlock(name.clone(), token)).await);
            }
        });
    }
}
