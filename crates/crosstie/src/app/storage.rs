//! A server's store, and the keys that go with it.

use std::io;
use std::sync::Arc;

use crosstie_engine::Vault;
use crosstie_engine::store::{Kept, Store, StoreError};
use crosstie_store::{Postgres, Sqlite};
use serde::{Deserialize, Serialize};

use super::StartError;
use crate::DataDir;
use crate::config::Server;

/// What all nodes of a cluster have in common besides the database.
#[derive(Serialize, Deserialize)]
pub(crate) struct Keys {
    /// Encrypts what is stored, and gives the keys that sign the cards.
    pub(crate) key: [u8; 32],
    pub(crate) operator_token: String,
}

/// Opens the store. Either way the data folder then has the operator token, for the commands.
pub(super) async fn open(server: &Server) -> Result<(Arc<dyn Store>, Keys), StartError> {
    let folder = &server.data_dir;
    let in_folder = |cause| StartError::DataDir {
        path: folder.path().to_owned(),
        cause,
    };
    folder.create().map_err(in_folder)?;
    let (Some(database), Some(secret)) = (&server.database, &server.secret) else {
        let store = Sqlite::open(folder.path())?;
        if let Some(migration) = folder.migration().map_err(in_folder)? {
            return Err(in_folder(migration.moved()));
        }
        let keys = Keys::of_folder(folder).map_err(in_folder)?;
        return Ok((Arc::new(store), keys));
    };
    // Before joining, since a node would keep `migrate` out.
    let migration = folder.migration().map_err(in_folder)?;
    if let Some(migration) = &migration
        && !database.has_received(&migration.receipt).await?
    {
        return Err(in_folder(migration.not_in(&database.to_string())));
    }
    let store = Postgres::join(database, server.lease).await?;
    let Some(keys) = Keys::of_cluster(&store, secret, server.old_secret.as_deref()).await? else {
        return Err(StartError::Secret(database.to_string()));
    };
    if Sqlite::is_in(folder.path()) && migration.is_none() {
        tracing::warn!(
            "the tasks in {} are not in {database}; `crosstie migrate` moves them there, \
             as long as that has none of its own",
            folder.path().display()
        );
    }
    folder
        .set_operator_token(&keys.operator_token)
        .map_err(in_folder)?;
    Ok((Arc::new(store), keys))
}

impl Keys {
    /// Their entry in a cluster's keyring.
    pub(crate) const ENTRY: &str = "cluster";

    pub(crate) fn of_folder(folder: &DataDir) -> io::Result<Self> {
        Ok(Self {
            operator_token: folder.ensure_operator_token()?,
            key: folder.ensure_key()?,
        })
    }

    /// The first node makes them, and the first with a new secret replaces the operator token. A
    /// node with another secret gets none.
    async fn of_cluster(
        store: &dyn Store,
        secret: &str,
        old_secret: Option<&str>,
    ) -> Result<Option<Self>, StoreError> {
        loop {
            let (version, key) = match store.kept(Self::ENTRY.into()).await? {
                None => (0, rand::random()),
                Some(kept) => {
                    if let Some(keys) = Self::open(&kept.body, secret) {
                        return Ok(Some(keys));
                    }
                    match old_secret.and_then(|old| Self::open(&kept.body, old)) {
                        Some(old) => (kept.version, old.key),
                        None => return Ok(None),
                    }
                }
            };
            let keys = Self {
                key,
                operator_token: hex::encode(rand::random::<[u8; 32]>()),
            };
            let kept = Kept {
                version: version + 1,
                ..keys.sealed(secret)
            };
            match store.keep(Self::ENTRY.into(), kept).await {
                Err(StoreError::Conflict) => {}
                kept => return kept.map(|()| Some(keys)),
            }
        }
    }

    /// As the first version of [`Self::ENTRY`]: a salt, and then the keys under the secret.
    pub(crate) fn sealed(&self, secret: &str) -> Kept {
        let salt: [u8; 16] = rand::random();
        let plain = serde_json::to_vec(self).expect("it has only string keys");
        let sealed = Vault::from_secret(secret, &salt).seal(Self::ENTRY, plain);
        Kept {
            version: 1,
            body: [&salt[..], &sealed].concat(),
        }
    }

    fn open(body: &[u8], secret: &str) -> Option<Self> {
        let (salt, sealed) = body.split_first_chunk::<16>()?;
        let plain = Vault::from_secret(secret, salt).open(Self::ENTRY, sealed.into());
        serde_json::from_slice(&plain.ok()?).ok()
    }
}
