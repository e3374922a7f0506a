//! Streams of tasks that other nodes run.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use crate::runtime::Shared;
use crate::store::{Read, StoreError};
use crate::{TaskId, event};

/// How late an event can be whose hint was lost.
const EVERY: Duration = Duration::from_millis(500);

/// Watches the tasks that have a stream here and no driver, until the engine is dropped.
pub(super) async fn follow(shared: Weak<Shared>, topics: Arc<Notify>) {
    let mut is_watching = false;
    while let Some(shared) = shared.upgrade() {
        let began = Instant::now();
        let mut tasks = shared.hub.tasks();
        tasks.retain(|task| !shared.live.contains_key(task));
        if std::mem::replace(&mut is_watching, !tasks.is_empty()) || is_watching {
            shared.watch(tasks).await;
        }
        drop(shared);
        // However many streams come and go, this takes a small part of the time.
        sleep((began.elapsed() * 4).min(EVERY)).await;
        drop(timeout(EVERY, topics.notified()).await);
    }
}

impl Shared {
    async fn watch(&self, tasks: Vec<TaskId>) {
        let Some(cluster) = self.store.cluster() else {
            return;
        };
        match cluster.watch(tasks.clone()).await {
            Ok(found) => (found.into_iter()).for_each(|(task, seq)| self.hub.reach(task, seq)),
            // The next round tries again.
            Err(_) if cluster.is_in_touch() => {}
            Err(error) => {
                let error = error.into();
                tasks.into_iter().for_each(|it| self.hub.fail(it, &error));
            }
        }
    }

    /// Reads a task's new events once for all of its streams.
    pub(super) fn relay(self: Arc<Self>, task: TaskId) {
        if self.dealings.relayed.insert(task, true).is_some() {
            return;
        }
        tokio::spawn(async move {
            let relayed = &self.dealings.relayed;
            while relayed.remove_if(&task, |_, has_more| !has_more).is_none() {
                relayed.insert(task, false);
                // After a failure the streams find the events by themselves.
                drop(self.publish_stored(task).await);
            }
        });
    }

    async fn publish_stored(&self, task: TaskId) -> Result<(), StoreError> {
        if let Some(after) = self.hub.reached(task)
            && let Some(stored) = self.store.load(task, Read::EventsAfter(after)).await?
            && let Some(last) = stored.log.last()
        {
            let events = event::decode(&stored.log)?;
            (self.hub).publish(&stored.head, after, last.last_seq, || events);
        }
        Ok(())
    }
}
