//! PostgreSQL, which is also all that the nodes of a cluster have in common.

mod batch;
mod cluster;
mod database;
mod heart;
mod id;
mod import;
mod link;
mod list;
mod membership;
mod messages;
mod open;
mod purge;
mod read;
mod tls;
mod writer;

use std::error::Error as _;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use async_trait::async_trait;
use crosstie_a2a::Timestamp;
use crosstie_engine::cluster::{Cluster, News};
use crosstie_engine::store::{
    Change, Completed, Delivered, Due, Kept, MessageKey, NewPin, Page, Purge, Purged, Query, Read,
    SignalId, Store, StoreError, Stored, StoredLetter,
};
use crosstie_engine::{ItemId, TaskId};
pub use database::{Database, UrlError};
pub use import::{Import, ImportError};
pub use open::DatabaseError;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_postgres::Row;

use self::heart::Heart;
use self::id::Id;
use self::link::Link;
use self::membership::Membership;
use self::read::Bytes;
use self::writer::Writer;

/// Besides these, a node has one connection each for commits, for finding messages and for its lease.
const CONNECTIONS: usize = 7;

/// The store of one node of a cluster.
pub struct Postgres {
    link: Link,
    membership: Arc<Membership>,
    jobs: mpsc::UnboundedSender<writer::Job>,
    doubts: writer::Doubts,
    /// Set by the writer.
    is_failing: Arc<AtomicBool>,
    searches: mpsc::UnboundedSender<messages::Search>,
    news: Mutex<Option<mpsc::UnboundedReceiver<News>>>,
    /// They end when it is dropped.
    _tasks: JoinSet<()>,
}

impl Postgres {
    /// Makes or migrates the tables if need be, and joins the cluster. If this node falls silent,
    /// the others have its tasks within `lease`.
    pub async fn join(database: &Database, lease: Duration) -> Result<Self, DatabaseError> {
        let (connector, client) = database.prepare().await?;
        let (teller, news) = mpsc::unbounded_channel();
        let membership = Arc::new(Membership::new(lease, teller));
        let joined = membership.join(&client).await;
        joined.map_err(|cause| database.unusable(cause))?;

        let pool = |size| Link::new(&connector, size, membership.is_in_touch.subscribe());
        let (link, batches) = (pool(CONNECTIONS), pool(2));
        let (jobs, queued_jobs) = mpsc::unbounded_channel();
        let (searches, queued_searches) = mpsc::unbounded_channel();
        let links = [link.clone(), batches.clone()];
        let mut tasks = JoinSet::new();
        tasks.spawn(Heart::new(Arc::clone(&membership), connector, links).run());
        let is_failing = Arc::new(AtomicBool::new(false));
        let writer = Writer {
            link: batches.clone(),
            membership: Arc::clone(&membership),
            jobs: queued_jobs,
            next: None,
            is_failing: Arc::clone(&is_failing),
        };
        tasks.spawn(writer.run());
        tasks.spawn(messages::run(batches, queued_searches));
        tasks.spawn(cluster::collect_mail(link.clone(), Arc::clone(&membership)));
        Ok(Self {
            link,
            membership,
            jobs,
            doubts: writer::Doubts::default(),
            is_failing,
            searches,
            news: Mutex::new(Some(news)),
            _tasks: tasks,
        })
    }
}

/// An error in words. The database's details are left out, as they quote rows.
fn cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}

fn closed() -> StoreError {
    StoreError::Unavailable("it is closed".into())
}

#[async_trait]
impl Store for Postgres {
    fn cluster(&self) -> Option<&dyn Cluster> {
        Some(self)
    }

    async fn commit(&self, change: Arc<Change>) -> Result<(), StoreError> {
        self.write(change).await
    }

    async fn check(&self) -> Result<(), StoreError> {
        let gone = || StoreError::Unavailable(database::SILENT.into());
        self.is_in_touch().then_some(()).ok_or_else(gone)?;
        // The heartbeat skips the disk, so it says nothing of commits.
        self.check_writes().await
    }

    async fn load(&self, id: TaskId, read: Read) -> Result<Option<Stored>, StoreError> {
        self.read_task(id, read).await
    }

    async fn list(&self, query: Query) -> Result<Page, StoreError> {
        self.read_page(query).await
    }

    async fn completed(&self, query: Completed) -> Result<Vec<TaskId>, StoreError> {
        self.read_completed(query).await
    }

    async fn signals(&self, id: TaskId) -> Result<Vec<(SignalId, Vec<u8>)>, StoreError> {
        let sql = "SELECT id, body FROM signals WHERE task = $1 ORDER BY id";
        let read = |row: &Row| read::pair(row).map(|(id, body)| (SignalId(id), body));
        self.link.all(sql, &[&Id::from(id)], read).await
    }

    async fn due(&self, by: Timestamp) -> Result<Due, StoreError> {
        self.read_due(by).await
    }

    async fn unfinished_except(
        &self,
        agents: Vec<String>,
    ) -> Result<Vec<(TaskId, String)>, StoreError> {
        self.read_unfinished(agents).await
    }

    async fn find_message(
        &self,
        key: MessageKey,
        since: Timestamp,
    ) -> Result<Option<TaskId>, StoreError> {
        self.find(key, since).await
    }

    async fn inbox(&self) -> Result<Vec<Vec<u8>>, StoreError> {
        let sql = "SELECT body FROM items WHERE is_open ORDER BY arrival";
        self.link.all(sql, &[], read::one).await
    }

    async fn inbox_mark(&self) -> Result<(i64, i64), StoreError> {
        let sql = "SELECT count(*), coalesce(sum(arrival), 0)::bigint FROM items WHERE is_open";
        let mut marks = self.link.all(sql, &[], read::pair::<i64, i64>).await?;
        Ok(marks.pop().unwrap_or_default())
    }

    async fn item(&self, id: ItemId) -> Result<Option<Vec<u8>>, StoreError> {
        let sql = "SELECT body FROM items WHERE id = $1";
        Ok(self
            .link
            .all(sql, &[&id.0.as_bytes()], read::one)
            .await?
            .pop())
    }

    async fn decisions(&self, root: TaskId) -> Result<Vec<Vec<u8>>, StoreError> {
        let sql = "SELECT body FROM decisions WHERE root = $1 ORDER BY id";
        self.link.all(sql, &[&Id::from(root)], read::one).await
    }

    async fn has_dissent(&self, root: TaskId) -> Result<bool, StoreError> {
        let sql = "SELECT FROM decisions WHERE root = $1 AND has_dissent LIMIT 1";
        self.link.any(sql, &[&Id::from(root)]).await
    }

    async fn audit(&self, after: u64) -> Result<crosstie_engine::audit::Page, StoreError> {
        let read = |rows: Vec<Row>| read::audit_page(&rows);
        self.link
            .query(read::AUDIT, &[&read::number(after)], read)
            .await
    }

    async fn webhooks(&self, task: TaskId) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        let sql = "SELECT id, body FROM webhooks WHERE task = $1 ORDER BY id";
        let read = |row: &Row| read::pair(row).map(|(Bytes(id), body)| (id, body));
        self.link.all(sql, &[&Id::from(task)], read).await
    }

    async fn next_letter(
        &self,
        lane: String,
        now: Timestamp,
    ) -> Result<Option<StoredLetter>, StoreError> {
        let sql = "SELECT * FROM next_letter($1, $2, $3, $4)";
        let (me, agents, now) = (self.node().0, self.membership.agents(), now.as_micros());
        let read = |row: &Row| {
            let (id, body) = read::pair(row)?;
            let failures = row.try_get::<_, i32>(2)? as u32;
            Ok(StoredLetter { id, body, failures })
        };
        Ok(self
            .link
            .all(sql, &[&me, &agents, &lane.as_bytes(), &now], read)
            .await?
            .pop())
    }

    async fn delivered(&self, delivered: Delivered) -> Result<(), StoreError> {
        let sql = "SELECT FROM delivered($1, $2, $3, $4)";
        let (me, lane) = (self.node().0, delivered.lane.as_bytes());
        let retry_at = delivered.retry_at.map(Timestamp::as_micros);
        self.link
            .any(sql, &[&me, &lane, &delivered.letter, &retry_at])
            .await
            .map(drop)
    }

    async fn kept(&self, name: String) -> Result<Option<Kept>, StoreError> {
        let sql = "SELECT version, body FROM keyring WHERE name = $1";
        let read = |row: &Row| {
            let (version, body) = read::pair::<i64, _>(row)?;
            let version = version as u64;
            Ok(Kept { version, body })
        };
        Ok(self.link.all(sql, &[&name.as_bytes()], read).await?.pop())
    }

    async fn keep(&self, name: String, kept: Kept) -> Result<(), StoreError> {
        let (sql, version) = ("SELECT WHERE keep($1, $2, $3)", read::number(kept.version));
        let is_kept = self
            .link
            .any(sql, &[&name.as_bytes(), &version, &kept.body])
            .await?;
        is_kept.then_some(()).ok_or(StoreError::Conflict)
    }

    async fn forget(&self, first: String, last: String) -> Result<bool, StoreError> {
        let sql = "DELETE FROM keyring WHERE name BETWEEN $1 AND $2 RETURNING true";
        self.link
            .any(sql, &[&first.as_bytes(), &last.as_bytes()])
            .await
    }

    async fn pins(&self) -> Result<Vec<(String, String)>, StoreError> {
        self.link.all(read::PINS, &[], read::pair).await
    }

    async fn put_pin(&self, pin: NewPin) -> Result<(), StoreError> {
        let sql = "SELECT WHERE put_pin($1, $2, $3, $4)";
        let is_put = self
            .link
            .any(sql, &[&pin.party, &pin.replaces, &pin.body, &pin.record])
            .await?;
        is_put.then_some(()).ok_or(StoreError::Conflict)
    }

    async fn put_definitions(&self, definitions: Vec<(String, String)>) -> Result<(), StoreError> {
        // In one order, so that nodes that start together cannot deadlock.
        let sql = "INSERT INTO definitions SELECT * FROM unnest($1::text[], $2::text[]) ORDER BY 1
                   ON CONFLICT DO NOTHING";
        let (ids, texts): (Vec<_>, Vec<_>) = definitions.into_iter().unzip();
        self.link.any(sql, &[&ids, &texts]).await.map(drop)
    }

    async fn purge(&self, purge: Purge) -> Result<Purged, StoreError> {
        self.purge_next(purge).await
    }

    async fn definition(&self, id: String) -> Result<Option<String>, StoreError> {
        let sql = "SELECT text FROM definitions WHERE id = $1";
        Ok(self.link.all(sql, &[&id], read::one).await?.pop())
    }
}
