//! The one thread that writes. Whatever arrives during one fsync shares the next.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use crosstie_engine::store::{Change, Delivered, Kept, NewPin, StoreError};
use parking_lot::RwLock;
use rusqlite::{Connection, Transaction, TransactionBehavior};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::messages::Filters;
use super::unavailable;
use super::write::Batch;

/// Bounds how long the first change of a batch waits for the last.
const LARGEST_BATCH: usize = 1024;

pub(super) type Reply = oneshot::Sender<Result<(), StoreError>>;

/// What shares a transaction with others.
pub(super) enum Write {
    Change(Arc<Change>),
    Delivered(Delivered),
    Keep(String, Kept),
    Pin(NewPin),
    /// Changes nothing, and fails if a change would.
    Probe,
}

pub(super) enum Job {
    Commit(Write, Reply, Handle),
    /// Rare work that needs the connection to itself.
    Alone(Box<dyn FnOnce(&Connection) + Send>),
}

pub(super) struct Writer {
    pub(super) connection: Connection,
    pub(super) filters: Arc<RwLock<Option<Filters>>>,
    pub(super) is_failing: Arc<AtomicBool>,
    /// Tells the checkpointer of each commit.
    pub(super) commits: mpsc::SyncSender<()>,
}

impl Writer {
    /// Runs until the store is dropped.
    pub(super) fn run(mut self, jobs: &mpsc::Receiver<Job>) {
        let (mut changes, mut replies) = (Vec::new(), Vec::new());
        while let Ok(first) = jobs.recv() {
            let mut runtime = None;
            for job in std::iter::once(first)
                .chain(jobs.try_iter())
                .take(LARGEST_BATCH)
            {
                match job {
                    Job::Commit(change, reply, handle) => {
                        runtime = Some(handle).filter(|_| !changes.is_empty());
                        changes.push(change);
                        replies.push(reply);
                    }
                    Job::Alone(work) => work(&self.connection),
                }
            }
            if changes.is_empty() {
                continue;
            }
            let results = self.commit(&changes);
            changes.clear();
            let replies = std::mem::take(&mut replies).into_iter().zip(results);
            // A failed send means that the asker has gone, which changes nothing.
            let reply = || replies.for_each(|(reply, result)| drop(reply.send(result)));
            // Each task that is woken from this thread may cost a system call.
            match runtime.take() {
                Some(runtime) => drop(runtime.spawn(async { reply() })),
                None => reply(),
            }
        }
    }

    fn commit(&mut self, changes: &[Write]) -> Vec<Result<(), StoreError>> {
        match self.transact(changes) {
            Ok(results) => {
                if self.is_failing.swap(false, Ordering::Relaxed) {
                    tracing::info!("the store can be written again");
                }
                results
            }
            // One change that is too big for the disk must not take the others with it.
            Err(error) if changes.len() > 1 && is_out_of_room(&error) => changes
                .chunks(1)
                .flat_map(|change| self.commit(change))
                .collect(),
            Err(error) => {
                if !self.is_failing.swap(true, Ordering::Relaxed) {
                    tracing::error!("the store cannot be written: {error}");
                }
                vec![Err(unavailable(error)); changes.len()]
            }
        }
    }

    fn transact(&self, changes: &[Write]) -> rusqlite::Result<Vec<Result<(), StoreError>>> {
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let mut batch = Batch::new(&self.connection)?;
        let results = changes
            .iter()
            .map(|write| match write {
                Write::Change(change) => batch.apply(change),
                Write::Delivered(delivered) => batch.delivered(delivered).map(Ok),
                Write::Pin(pin) => super::pins::put(&self.connection, pin),
                Write::Keep(name, kept) => super::keyring::keep(&self.connection, name, kept),
                Write::Probe => super::open::stamp(&self.connection).map(Ok),
            })
            .collect::<Result<_, _>>()?;
        let messages = batch.finish()?;
        transaction.commit()?;
        if let (Some(filters), Some((row, messages))) = (&mut *self.filters.write(), messages) {
            filters.add(row, messages);
        }
        // The checkpointer may be busy, or have a look pending already.
        let _ = self.commits.try_send(());
        Ok(results)
    }
}

fn is_out_of_room(error: &rusqlite::Error) -> bool {
    use rusqlite::ErrorCode::{DiskFull, TooBig};
    matches!(error.sqlite_error_code(), Some(DiskFull | TooBig))
}
