//! Asks the harness for leave before and after each commit of a watched task.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use crosstie_engine::TaskId;
use crosstie_engine::store::{Change, Delivered, Head, Store, StoreError};
use crosstie_store::Interceptor;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// The caller whose tasks are watched. Children run as their parent's caller.
const WATCHED: &str = "key:watched";

/// A place just before or after a commit.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Boundary {
    pub(crate) task: TaskId,
    pub(crate) parent: Option<TaskId>,
    pub(crate) context: String,
    pub(crate) commit: Commit,
    pub(crate) side: Side,
}

/// Names a commit in the same way in each run of a job.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Commit {
    /// The one that gives a task of this agent this version.
    Change(String, u64),
    /// The one that notes the delivery of a webhook's letter with this number.
    Delivery(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Side {
    Before,
    After,
}

pub(super) struct Reporter {
    http: reqwest::Client,
    url: String,
    /// The lanes of watched tasks, and how many letters of each have gone out.
    lanes: Mutex<HashMap<String, (Head, u64)>>,
}

impl Reporter {
    pub(super) fn new(url: String) -> reqwest::Result<Self> {
        Ok(Self {
            http: crate::rig::loopback_client()?,
            url,
            lanes: Mutex::default(),
        })
    }

    async fn around(
        &self,
        head: &Head,
        commit: Commit,
        write: impl Future<Output = Result<(), StoreError>>,
    ) -> Result<(), StoreError> {
        let report = |side| {
            let boundary = Boundary {
                task: head.id,
                parent: head.parent,
                context: head.context_id.clone(),
                commit: commit.clone(),
                side,
            };
            self.http.post(&self.url).json(&boundary).send()
        };
        // A report fails only when the harness has gone, and then this process is about to end.
        drop(report(Side::Before).await);
        write.await?;
        drop(report(Side::After).await);
        Ok(())
    }
}

#[async_trait]
impl Interceptor for Reporter {
    async fn commit(&self, store: &dyn Store, change: Arc<Change>) -> Result<(), StoreError> {
        if change.head.owner != WATCHED {
            return store.commit(change).await;
        }
        let head = change.head.clone();
        for (lane, _) in &change.letters {
            let mut lanes = self.lanes.lock();
            lanes.entry(lane.clone()).or_insert((head.clone(), 0));
        }
        let commit = Commit::Change(head.agent.clone(), head.version);
        self.around(&head, commit, store.commit(change)).await
    }

    async fn delivered(&self, store: &dyn Store, delivered: Delivered) -> Result<(), StoreError> {
        let watched = self.lanes.lock().get_mut(&delivered.lane).map(|lane| {
            lane.1 += 1;
            lane.clone()
        });
        let write = store.delivered(delivered);
        match watched {
            Some((head, number)) => self.around(&head, Commit::Delivery(number), write).await,
            None => write.await,
        }
    }
}
