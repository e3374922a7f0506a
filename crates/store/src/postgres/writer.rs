//! The one task that commits. Whatever arrives during one round trip shares the next.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use crosstie_engine::TaskId;
use crosstie_engine::cluster::NodeId;
use crosstie_engine::store::{Change, StoreError};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;

use super::database::PATIENCE;
use super::id::Id;
use super::link::{Failed, Link};
use super::membership::Membership;
use super::{Postgres, batch, closed};

/// These bound how long the first change of a batch waits for the last.
const LARGEST_BATCH: usize = 1024;
const BATCH_BYTES: usize = 4 << 20;

/// Like a commit, it needs room and waits for the disk and for any synchronous standby.
const PROBE: &str = "UPDATE probe SET filler = repeat('.', 65536)";

type Reply = oneshot::Sender<Result<(), StoreError>>;

pub(super) enum Job {
    Commit(Commit),
    /// Finds out whether commits would succeed again.
    Probe(Reply),
}

pub(super) struct Commit {
    change: Arc<Change>,
    stamp: i64,
    reply: Reply,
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
        let commit = |reply| {
            Job::Commit(Commit {
                change: Arc::clone(&change),
                stamp,
                reply,
            })
        };
        let result = async {
            match self.submit(commit).await {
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
        if let Err(StoreError::Unavailable(_) | StoreError::Overdue) = result {
            self.doubts.add(&change, stamp);
        }
        result
    }

    /// Costs nothing unless the last write has failed or is overdue.
    pub(super) async fn check_writes(&self) -> Result<(), StoreError> {
        match self.is_failing.load(Ordering::Relaxed) {
            true => self.submit(Job::Probe).await,
            false => Ok(()),
        }
    }

    async fn submit(&self, job: impl FnOnce(Reply) -> Job) -> Result<(), StoreError> {
        let (reply, replied) = oneshot::channel();
        self.jobs.send(job(reply)).map_err(|_| closed())?;
        replied.await.map_err(|_| closed())?
    }

    async fn check_stamp(&self, task: TaskId, stamp: i64) -> Result<(), StoreError> {
        let sql = "SELECT FROM tasks WHERE id = $1 AND stamp = $2";
        let is_ours = self.link.any(sql, &[&Id::from(task), &stamp]).await?;
        is_ours.then_some(()).ok_or(StoreError::Conflict)
    }
}

pub(super) struct Writer {
    pub(super) link: Link,
    pub(super) membership: Arc<Membership>,
    pub(super) jobs: mpsc::UnboundedReceiver<Job>,
    /// The job that did not fit in the last batch.
    pub(super) next: Option<Job>,
    /// Whether the last write has failed or is overdue.
    pub(super) is_failing: Arc<AtomicBool>,
}

impl Writer {
    /// Runs until the store is dropped.
    pub(super) async fn run(mut self) {
        loop {
            let job = match self.next.take() {
                None => self.jobs.recv().await,
                job => job,
            };
            match job {
                Some(Job::Commit(first)) => {
                    let batch = self.gather(first);
                    self.commit(batch).await;
                }
                Some(Job::Probe(reply)) => self.probe(reply).await,
                None => return,
            }
        }
    }

    fn gather(&mut self, first: Commit) -> Vec<Commit> {
        let mut tasks = HashSet::from([first.change.head.id]);
        let mut bytes = batch::size(&first.change);
        let mut batch = vec![first];
        while self.next.is_none() && batch.len() < LARGEST_BATCH && bytes < BATCH_BYTES {
            match self.jobs.try_recv() {
                Ok(Job::Commit(job)) if tasks.insert(job.change.head.id) => {
                    bytes += batch::size(&job.change);
                    batch.push(job);
                }
                Ok(job) => self.next = Some(job),
                Err(_) => break,
            }
        }
        batch
    }

    /// A batch is stored whole or not at all, so after a refusal the blameless changes go again.
    async fn commit(&mut self, batch: Vec<Commit>) {
        let (link, node) = (self.link.clone(), self.membership.node());
        let mut batches = vec![batch];
        while let Some(mut batch) = batches.pop() {
            let changes: Vec<_> = (batch.iter())
                .map(|job| (Arc::clone(&job.change), job.stamp))
                .collect();
            let mut storing = pin!(store(&link, node, &changes));
            let Ok(stored) = timeout(PATIENCE, &mut storing).await else {
                self.note_overdue();
                answer(batch, &Err(StoreError::Overdue));
                answer(batches.into_iter().flatten(), &Err(held_up()));
                return self.sit_out(storing).await;
            };
            match stored {
                Ok(fenced_off) if fenced_off.is_empty() => {
                    self.is_failing.store(false, Ordering::Relaxed);
                    answer(batch, &Ok(()));
                }
                Ok(fenced_off) => {
                    let is_fenced_off = |job: &mut Commit| fenced_off.contains(&job.change.head.id);
                    let refused = batch.extract_if(.., is_fenced_off);
                    answer(refused, &Err(StoreError::Conflict));
                    batches.extend((!batch.is_empty()).then_some(batch));
                }
                Err(Failed::Refused(error)) if batch.len() > 1 && is_about_one(&error) => {
                    batches.extend([batch.split_off(batch.len() / 2), batch]);
                }
                Err(Failed::Refused(error))
                    if error.code() == Some(&SqlState::UNIQUE_VIOLATION) =>
                {
                    answer(batch, &Err(StoreError::Conflict));
                }
                Err(failed) => {
                    self.is_failing.store(true, Ordering::Relaxed);
                    answer(batch, &Err(link.report(failed)));
                }
            }
        }
    }

    async fn probe(&mut self, reply: Reply) {
        let link = self.link.clone();
        let mut writing = pin!(link.any(PROBE, &[]));
        let Ok(written) = timeout(PATIENCE, &mut writing).await else {
            self.note_overdue();
            drop(reply.send(Err(held_up())));
            return self.sit_out(writing).await;
        };
        self.is_failing.store(written.is_err(), Ordering::Relaxed);
        drop(reply.send(written.map(drop)));
    }

    fn note_overdue(&self) {
        if !self.is_failing.swap(true, Ordering::Relaxed) {
            tracing::error!(
                "the database has not finished a commit within {PATIENCE:?}, and others are \
                 refused until it has; look at its disk, its locks and its synchronous standby"
            );
        }
    }

    /// Refuses every job until an overdue write has ended. To give it up for another would only
    /// leave more of them waiting in the database.
    async fn sit_out(&mut self, write: impl Future) {
        let refusing = async {
            self.next.take().into_iter().for_each(refuse);
            while let Some(job) = self.jobs.recv().await {
                refuse(job);
            }
        };
        tokio::select! {
            _ = write => {}
            () = refusing => {}
        }
    }
}

fn held_up() -> StoreError {
    StoreError::Unavailable("a write is overdue".into())
}

fn refuse(job: Job) {
    let (Job::Commit(Commit { reply, .. }) | Job::Probe(reply)) = job;
    drop(reply.send(Err(held_up())));
}

/// Gives the tasks that were fenced off.
async fn store(
    link: &Link,
    node: NodeId,
    changes: &[(Arc<Change>, i64)],
) -> Result<HashSet<TaskId>, Failed> {
    let changes: Vec<_> = changes.iter().map(|(it, stamp)| (&**it, *stamp)).collect();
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

fn answer(jobs: impl IntoIterator<Item = Commit>, result: &Result<(), StoreError>) {
    // A failed send means that the asker has gone, which changes nothing.
    for job in jobs {
        drop(job.reply.send(result.clone()));
    }
}
