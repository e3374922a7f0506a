//! Switches the stored intent off, to show that the harness notices.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use crosstie_engine::TaskId;
use crosstie_engine::store::{Change, Store, StoreError};
use crosstie_store::Interceptor;
use parking_lot::Mutex;
use serde_json::Value;

/// Keeps the intent of a write in memory, and stores it only with its outcome.
#[derive(Default)]
pub(super) struct LateIntents(Mutex<HashMap<(TaskId, String), Value>>);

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
