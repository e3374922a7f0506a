//! Switches a safeguard off, to show that the harness notices.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use crosstie_engine::TaskId;
use crosstie_engine::store::{Change, Store, StoreError};
use crosstie_store::Interceptor;
use parking_lot::Mutex;
use serde_json::Value;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Safeguard {
    /// A node that has lost a task to another is stopped at its next commit
    Fencing,
    /// A call that must not be repeated is stored before it is made
    Intent,
}

impl Safeguard {
    pub(super) fn switched_off(self) -> Arc<dyn Interceptor> {
        match self {
            Self::Fencing => Arc::new(Unfenced),
            Self::Intent => Arc::new(LateIntents::default()),
        }
    }
}

/// Lets a writer go on that the store has turned away.
struct Unfenced;

#[async_trait]
impl Interceptor for Unfenced {
    async fn commit(&self, store: &dyn Store, change: Arc<Change>) -> Result<(), StoreError> {
        // A first commit is refused for a repeated message, which is no matter of fencing.
        let is_first = change.head.version == 1;
        match store.commit(change).await {
            Err(StoreError::Conflict) if !is_first => Ok(()),
            result => result,
        }
    }
}

/// Keeps the intent of a write in memory, and stores it only with its outcome.
#[derive(Default)]
struct LateIntents(Mutex<HashMap<(TaskId, String), Value>>);

impl LateIntents {
    fn rewrite(&self, task: TaskId, journal: &[u8]) -> serde_json::Result<Vec<u8>> {
        let mut held = self.0.lock();
        let mut records = Vec::new();
        for record in serde_json::Deserializer::from_slice(journal).into_iter::<Value>() {
            let record = record?;
            let effect = &record["opened"][1]["intent"]["call"]["effect"];
            if effect == "write" || effect == "irreversible" {
                held.insert((task, record["opened"][0].to_string()), record);
            } else {
                records.extend(held.remove(&(task, record["closed"][0].to_string())));
                records.push(record);
            }
        }
        let lines = records.iter().map(|record| format!("{record}\n"));
        Ok(lines.collect::<String>().into_bytes())
    }
}

#[async_trait]
impl Interceptor for LateIntents {
    async fn commit(&self, store: &dyn Store, change: Arc<Change>) -> Result<(), StoreError> {
        let mut change = Arc::unwrap_or_clone(change);
        change.segment.journal = self.rewrite(change.head.id, &change.segment.journal)?;
        store.commit(Arc::new(change)).await
    }
}
