//! SQLite in a data folder: one writer with group commit, and readers that never block it.

mod audit;
mod backup;
mod checkpointer;
mod export;
mod keyring;
mod list;
mod messages;
mod open;
mod pins;
mod purge;
mod read;
mod write;
mod writer;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use async_trait::async_trait;
use crosstie_a2a::Timestamp;
use crosstie_engine::store::{
    Change, Completed, Delivered, Due, Kept, MessageKey, NewPin, Page, Purge, Purged, Query, Read,
    SignalId, Store, StoreError, Stored, StoredLetter,
};
use crosstie_engine::{ItemId, TaskId};
pub(crate) use export::Export;
pub use open::OpenError;
use parking_lot::{Mutex, RwLock};
use rusqlite::Connection;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};

use self::messages::Filters;
use self::writer::{Job, Write, Writer};

const READERS: usize = 8;

/// The store of a single server.
pub struct Sqlite {
    path: PathBuf,
    /// Before `jobs`, so that a connection that can write is the last to close, and folds the WAL back in.
    idle_readers: Arc<Mutex<Vec<Connection>>>,
    reader_permits: Arc<Semaphore>,
    /// Loaded by the first search for a message, which is when the window becomes known.
    filters: Arc<RwLock<Option<Filters>>>,
    /// Whether the last commit failed.
    is_failing: Arc<AtomicBool>,
    jobs: mpsc::Sender<Job>,
    /// After `jobs`: the writer ends when that is dropped, and the checkpointer ends with it.
    _threads: [JoinOnDrop; 2],
    /// Last, so that they are held until every connection is closed.
    _files: (Arc<File>, File),
}

struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        // A panic of the thread has been reported already.
        drop(self.0.take().map(JoinHandle::join));
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> JoinOnDrop {
    let thread = std::thread::Builder::new().name(name.into()).spawn(work);
    JoinOnDrop(Some(
        thread.expect("a process that is starting can have a thread"),
    ))
}

impl Sqlite {
    /// Opens or creates the database in `folder`, which must exist, and keeps other servers out.
    pub fn open(folder: &Path) -> Result<Self, OpenError> {
        let lock = open::lock(folder)?;
        let path = open::database_path(folder);
        let connection = open::writer(folder)?;
        let failed = |error| open::unusable(&path, error);
        backup::unpack(&connection, folder).map_err(|error| open::unusable(&path, error))?;
        if let Some(newest) = read::newest_task(&connection).map_err(failed)? {
            TaskId::generate_after(newest);
        }
        let for_checkpoints = open::checkpointer(&path).map_err(failed)?;
        let database = Arc::new(File::open(&path).map_err(|error| open::unusable(&path, error))?);

        let filters = Arc::default();
        let is_failing = Arc::default();
        let (commits, committed) = mpsc::sync_channel(1);
        let writer = Writer {
            connection,
            filters: Arc::clone(&filters),
            is_failing: Arc::clone(&is_failing),
            commits,
        };
        let (jobs, queue) = mpsc::channel();
        let file = Arc::clone(&database);
        let threads = [
            spawn("store-checkpoint", move || {
                checkpointer::run(for_checkpoints, &file, &committed)
            }),
            spawn("store-writer", move || writer.run(&queue)),
        ];
        Ok(Self {
            path,
            idle_readers: Arc::default(),
            reader_permits: Arc::new(Semaphore::new(READERS)),
            filters,
            is_failing,
            jobs,
            _threads: threads,
            _files: (database, lock),
        })
    }

    /// Whether `folder` has a database.
    pub fn is_in(folder: &Path) -> bool {
        open::database_path(folder).exists()
    }

    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let permit = Arc::clone(&self.reader_permits)
            .acquire_owned()
            .await
            .map_err(unavailable)?;
        let idle = Arc::clone(&self.idle_readers);
        let connection = idle.lock().pop().ok_or_else(|| self.path.clone());
        let result = tokio::task::spawn_blocking(move || {
            let connection = connection.or_else(|path| open::reader(&path))?;
            let result = read(&connection);
            idle.lock().push(connection);
            drop(permit);
            result
        });
        result.await.map_err(unavailable)?.map_err(|error| {
            tracing::error!("the store cannot be read: {error}");
            unavailable(error)
        })
    }

    async fn submit<T>(
        &self,
        job: impl FnOnce(oneshot::Sender<Result<T, StoreError>>) -> Job,
    ) -> Result<T, StoreError> {
        let (reply, replied) = oneshot::channel();
        self.jobs.send(job(reply)).map_err(unavailable)?;
        replied.await.map_err(unavailable)?
    }

    async fn write_alone<T: Send + 'static>(
        &self,
        write: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.submit(|reply| {
            Job::Alone(Box::new(|connection| {
                drop(reply.send(write(connection).map_err(unavailable)))
            }))
        })
        .await
    }

    /// On the writer's thread, so that no message can be stored while they are read.
    async fn load_filters(&self, since: Timestamp) -> Result<(), StoreError> {
        let filters = Arc::clone(&self.filters);
        self.write_alone(move |connection| {
            if filters.read().is_none() {
                let loaded = Filters::load(connection, since)?;
                *filters.write() = Some(loaded);
            }
            Ok(())
        })
        .await
    }
}

fn unavailable(cause: impl ToString) -> StoreError {
    StoreError::Unavailable(cause.to_string())
}

#[async_trait]
impl Store for Sqlite {
    async fn commit(&self, change: Arc<Change>) -> Result<(), StoreError> {
        self.submit(|reply| Job::Commit(Write::Change(change), reply, Handle::current()))
            .await
    }

    async fn check(&self) -> Result<(), StoreError> {
        if !self.is_failing.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.submit(|reply| Job::Commit(Write::Probe, reply, Handle::current()))
            .await
    }

    async fn load(&self, id: TaskId, read: Read) -> Result<Option<Stored>, StoreError> {
        self.read(move |connection| read::load(connection, id, read))
            .await
    }

    async fn list(&self, query: Query) -> Result<Page, StoreError> {
        self.read(move |connection| list::list(connection, &query))
            .await
    }

    async fn completed(&self, query: Completed) -> Result<Vec<TaskId>, StoreError> {
        self.read(move |connection| list::completed(connection, &query))
            .await
    }

    async fn signals(&self, id: TaskId) -> Result<Vec<(SignalId, Vec<u8>)>, StoreError> {
        let sql = "SELECT id, body FROM signals WHERE task = ? ORDER BY id";
        self.read(move |connection| {
            read::all(connection, sql, [id.as_bytes()], |row| {
                Ok((SignalId(row.get(0)?), row.get(1)?))
            })
        })
        .await
    }

    async fn due(&self, by: Timestamp) -> Result<Due, StoreError> {
        self.read(move |connection| read::due(connection, by)).await
    }

    async fn unfinished_except(
        &self,
        agents: Vec<String>,
    ) -> Result<Vec<(TaskId, String)>, StoreError> {
        self.read(move |connection| list::unfinished_except(connection, &agents))
            .await
    }

    async fn find_message(
        &self,
        key: MessageKey,
        since: Timestamp,
    ) -> Result<Option<TaskId>, StoreError> {
        let candidates = loop {
            let candidates = self
                .filters
                .read()
                .as_ref()
                .map(|filters| filters.candidates(key));
            match candidates {
                Some(candidates) => break candidates,
                None => self.load_filters(since).await?,
            }
        };
        if candidates.is_empty() {
            return Ok(None);
        }
        self.read(move |connection| messages::find(connection, &candidates, key, since))
            .await
    }

    async fn inbox(&self) -> Result<Vec<Vec<u8>>, StoreError> {
        let sql = "SELECT body FROM items WHERE is_open ORDER BY arrival";
        self.read(|connection| read::all(connection, sql, [], |row| row.get(0)))
            .await
    }

    async fn inbox_mark(&self) -> Result<(i64, i64), StoreError> {
        let sql = "SELECT count(*), coalesce(sum(arrival), 0) FROM items WHERE is_open";
        self.read(|connection| connection.query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?))))
            .await
    }

    async fn item(&self, id: ItemId) -> Result<Option<Vec<u8>>, StoreError> {
        let sql = "SELECT body FROM items WHERE id = ?";
        self.read(|connection| Ok(read::all(connection, sql, [id.0], |row| row.get(0))?.pop()))
            .await
    }

    async fn decisions(&self, root: TaskId) -> Result<Vec<Vec<u8>>, StoreError> {
        let sql = "SELECT body FROM decisions WHERE root = ? ORDER BY id";
        self.read(move |connection| read::all(connection, sql, [root.as_bytes()], |row| row.get(0)))
            .await
    }

    async fn has_dissent(&self, root: TaskId) -> Result<bool, StoreError> {
        let sql = "SELECT 1 FROM decisions WHERE root = ? AND has_dissent = 1 LIMIT 1";
        self.read(move |connection| connection.prepare_cached(sql)?.exists([root.as_bytes()]))
            .await
    }

    async fn audit(&self, after: u64) -> Result<crosstie_engine::audit::Page, StoreError> {
        self.read(move |connection| audit::page(connection, after))
            .await
    }

    async fn webhooks(&self, task: TaskId) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        let sql = "SELECT id, body FROM webhooks WHERE task = ? ORDER BY id";
        self.read(move |connection| {
            read::all(connection, sql, [task.as_bytes()], |row| row.try_into())
        })
        .await
    }

    async fn next_letter(
        &self,
        lane: String,
        now: Timestamp,
    ) -> Result<Option<StoredLetter>, StoreError> {
        self.read(move |connection| read::next_letter(connection, &lane, now))
            .await
    }

    async fn delivered(&self, delivered: Delivered) -> Result<(), StoreError> {
        self.submit(|reply| Job::Commit(Write::Delivered(delivered), reply, Handle::current()))
            .await
    }

    async fn kept(&self, name: String) -> Result<Option<Kept>, StoreError> {
        self.read(move |connection| keyring::kept(connection, &name))
            .await
    }

    async fn keep(&self, name: String, kept: Kept) -> Result<(), StoreError> {
        self.submit(|reply| Job::Commit(Write::Keep(name, kept), reply, Handle::current()))
            .await
    }

    async fn forget(&self, first: String, last: String) -> Result<bool, StoreError> {
        let sql = "DELETE FROM keyring WHERE name BETWEEN ? AND ?";
        self.write_alone(move |connection| Ok(connection.execute(sql, (first, last))? > 0))
            .await
    }

    async fn pins(&self) -> Result<Vec<(String, String)>, StoreError> {
        self.read(pins::all).await
    }

    async fn put_pin(&self, pin: NewPin) -> Result<(), StoreError> {
        self.submit(|reply| Job::Commit(Write::Pin(pin), reply, Handle::current()))
            .await
    }

    async fn put_definitions(&self, definitions: Vec<(String, String)>) -> Result<(), StoreError> {
        self.write_alone(move |connection| write::put_definitions(connection, &definitions))
            .await
    }

    async fn purge(&self, purge: Purge) -> Result<Purged, StoreError> {
        self.purge_next(purge).await
    }

    async fn definition(&self, id: String) -> Result<Option<String>, StoreError> {
        let sql = "SELECT text FROM definitions WHERE id = ?";
        self.read(|connection| Ok(read::all(connection, sql, [id], |row| row.get(0))?.pop()))
            .await
    }
}
