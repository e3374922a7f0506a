//! The one task that commits. Whatever arrives during one round trip shares the next.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use crosstie_engine::TaskId;
use crosstie_engine::cluster::NodeId;
use crosstie_engine::store::{Change, StoreError};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;

use super::id::Id;
use super::link::{Failed, Link};
use super::membership::Membership;
use super::{Postgres, batch, closed};

/// These bound how long the first change of a batch waits for the last.
const LARGEST_BATCH: usize = 1024;
const BATCH_BYTES: usize = 4 << 20;

pub(super) struct Job {
    change: Arc<Change>,
    stamp: i64,
    reply: oneshot::Sender<Result<(), StoreError>>,
}

/// The changes that may be stored although their commit failed, with their stamps.
#[derive(Default)]
pub(super) struct Doubts(Mutex<HashMap<TaskId, (Weak<Change>, i64)>>);

impl Doubts {
    fn add(&self, change: &Arc<Change>, stamp: i64) {
        let mut doubts = self.0.lock();
        // A change that has been dropped is not tried again.
        if doubts.len() == doubts.capacity() {
            doubts.retain(|_, (change, _)| change.strong_count() > 0);
        }
        doubts.insert(change.head.id, (Arc::downgrade(change), stamp));
    }

    fn take(&self, change: &Arc<Change>) -> Option<i64> {
        let (doubted, stamp) = self.0.lock().remove(&change.head.id)?;
        (doubted.as_ptr() == Arc::as_ptr(change)).then_some(stamp)
    }
}

impl Postgres {
    /// A change whose reply was lost can be tried again, and then succeeds without a second effect.
    pub(super) async fn write(&self, change: Arc<Change>) -> Result<(), StoreError> {
        let node = self.membership.node();
        let doubt = self.doubts.take(&change);
        let stamp = doubt.unwrap_or_else(rand::random);
        let result = async {
            match self.submit(&change, stamp).await {
                Err(StoreError::Conflict) if doubt.is_some() => {
                    self.check_stamp(change.head.id, stamp).await?;
                }
                result => result?,
            }
            match change.is_last {
                true => Ok(()),
                // A call may follow, which a node that was paused just now must not make.
                false => self.membership.confirm(node).await,
            }
        };
        let result = result.await;
        if let Err(StoreError::Unavailable(_)) = result {
            self.doubts.add(&change, stamp);
        }
        result
    }

    async fn submit(&self, change: &Arc<Change>, stamp: i64) -> Result<(), StoreError> {
        let (reply, replied) = oneshot::channel();
        let job = Job {
            change: Arc::clone(change),
            stamp,
            reply,
        };
        self.jobs.send(job).map_err(|_| closed())?;
        replied.await.map_err(|_| closed())?
    }

    async fn check_stamp(&self, task: TaskId, stamp: i64) -> Result<(), StoreError> {
        let sql = "SELECT FROM tasks WHERE id = $1 AND stamp = $2";
        let is_ours = self.link.any(sql, &[&Id::from(task), &stamp]).await?;
        is_ours.then_some(()).ok_or(StoreError::Conflict)
    }
}

/// Runs until the store is dropped.
pub(super) async fn run(
    link: Link,
    membership: Arc<Membership>,
    mut jobs: mpsc::UnboundedReceiver<Job>,
) {
    let mut next = jobs.recv().await;
    while next.is_some() {
        let (mut batch, mut tasks, mut bytes) = (Vec::new(), HashSet::new(), 0);
        while let Some(job) = next.take_if(|job| {
            batch.len() < LARGEST_BATCH && bytes < BATCH_BYTES && tasks.insert(job.change.head.id)
        }) {
            bytes += batch::size(&job.change);
            batch.push(job);
            next = jobs.try_recv().ok();
        }
        commit(&link, membership.node(), batch).await;
        if next.is_none() {
            next = jobs.recv().await;
        }
    }
}

/// A batch is stored whole or not at all, so after a refusal the blameless changes go again.
async fn commit(link: &Link, node: NodeId, batch: Vec<Job>) {
    let mut batches = vec![batch];
    while let Some(mut batch) = batches.pop() {
        match store(link, node, &batch).await {
            Ok(fenced_off) if fenced_off.is_empty() => answer(batch, &Ok(())),
            Ok(fenced_off) => {
                let is_fenced_off = |job: &mut Job| fenced_off.contains(&job.change.head.id);
                let refused = batch.extract_if(.., is_fenced_off).collect();
                answer(refused, &Err(StoreError::Conflict));
                batches.extend((!batch.is_empty()).then_some(batch));
            }
            Err(Failed::Refused(error)) if batch.len() > 1 && is_about_one(&error) => {
                batches.extend([batch.split_off(batch.len() / 2), batch]);
            }
            Err(Failed::Refused(error)) if error.code() == Some(&SqlState::UNIQUE_VIOLATION) => {
                answer(batch, &Err(StoreError::Conflict));
            }
            Err(failed) => answer(batch, &Err(link.report(failed))),
        }
    }
}

/// Gives the tasks that were fenced off.
async fn store(link: &Link, node: NodeId, batch: &[Job]) -> Result<HashSet<TaskId>, Failed> {
    let changes: Vec<_> = batch.iter().map(|job| (&*job.change, job.stamp)).collect();
    let arguments = batch::arguments(node, &changes);
    let mut parameters: Vec<&(dyn ToSql + Sync)> = Vec::new();
    for argument in &arguments {
        parameters.push(&**argument);
    }
    let rows = link.rows(batch::COMMIT, &parameters).await?;
    let tasks = rows.iter().map(|row| super::read::task_id(row, 0));
    Ok(tasks.collect::<Result<_, _>>()?)
}

/// The classes of bad data, a broken constraint, a deadlock and a value past a limit.
fn is_about_one(error: &tokio_postgres::Error) -> bool {
    let class = error.code().and_then(|code| code.code().get(..2));
    matches!(class, Some("22" | "23" | "40" | "54"))
}

fn answer(jobs: Vec<Job>, result: &Result<(), StoreError>) {
    // A failed send means that the asker has gone, which changes nothing.
    for job in jobs {
        drop(job.reply.send(result.clone()));
    }
}
