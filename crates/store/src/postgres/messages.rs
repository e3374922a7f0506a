//! Finding messages by their keys. Every send does, so the searches share round trips.

use std::collections::HashMap;

use crosstie_a2a::Timestamp;
use crosstie_engine::TaskId;
use crosstie_engine::store::{MessageKey, StoreError};
use tokio::sync::{mpsc, oneshot};

use super::id::Id;
use super::link::Link;
use super::{Postgres, closed};

const LARGEST_BATCH: usize = 1024;

/// A task that took a message, and when.
type Taken = (Id, i64);

pub(super) type Search = (Id, oneshot::Sender<Result<Option<Taken>, StoreError>>);

impl Postgres {
    pub(super) async fn find(
        &self,
        key: MessageKey,
        since: Timestamp,
    ) -> Result<Option<TaskId>, StoreError> {
        let (reply, replied) = oneshot::channel();
        self.searches
            .send((Id(key.0), reply))
            .map_err(|_| closed())?;
        match replied.await.map_err(|_| closed())?? {
            Some((task, at)) if at >= since.as_micros() => Ok(Some(task.into())),
            // It is a new message by now, whose commit needs the key.
            Some((_, at)) => {
                let forget = "DELETE FROM messages WHERE key = $1 AND at = $2";
                self.link.any(forget, &[&Id(key.0), &at]).await?;
                Ok(None)
            }
            None => Ok(None),
        }
    }
}

/// Runs until the store is dropped.
pub(super) async fn run(link: Link, mut searches: mpsc::UnboundedReceiver<Search>) {
    let mut batch = Vec::new();
    while searches.recv_many(&mut batch, LARGEST_BATCH).await > 0 {
        let keys: Vec<Id> = batch.iter().map(|(key, _)| *key).collect();
        let found = find_all(&link, &keys).await;
        for (key, reply) in batch.drain(..) {
            let taken = found.as_ref().map(|found| found.get(&key).copied());
            // A failed send means that the asker has gone, which changes nothing.
            drop(reply.send(taken.map_err(Clone::clone)));
        }
    }
}

async fn find_all(link: &Link, keys: &[Id]) -> Result<HashMap<Id, Taken>, StoreError> {
    let sql = "SELECT key, task, at FROM messages WHERE key = ANY ($1)";
    let read =
        |row: &tokio_postgres::Row| Ok((row.try_get(0)?, (row.try_get(1)?, row.try_get(2)?)));
    Ok(link.all(sql, &[&keys], read).await?.into_iter().collect())
}
