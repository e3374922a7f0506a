//! What the engine needs from a database.
//!
//! A task is a small [`Head`] that changes, and a log that only grows. The engine encodes
//! everything in the log, so a store never looks inside it.

use std::sync::Arc;

use async_trait::async_trait;
use crosstie_a2a::{ErrorKind, TaskState, Timestamp};

use crate::cluster::Cluster;
pub use crate::outbox::webhook_place;
use crate::{ItemId, TaskId, View};

/// A database of tasks.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// The other nodes, if several can share this store.
    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }

    /// Applies all of a change or none of it, and returns once that would survive power loss.
    ///
    /// It fails with [`StoreError::Conflict`] unless the stored version is the one before the
    /// change's. That check fences off a writer that has lost the task to another. In a cluster
    /// it also fails so if another node holds the task or has taken one of the same messages, or
    /// if this node has been expelled.
    ///
    /// After [`StoreError::Unavailable`] or [`StoreError::Overdue`] the change may be stored all
    /// the same. Trying the same `Arc` again then succeeds, with no second effect.
    async fn commit(&self, change: Arc<Change>) -> Result<(), StoreError>;

    /// Whether it can be written now. It must be cheap, and must notice a recovery by itself: a
    /// server that is not ready is sent nothing to commit.
    async fn check(&self) -> Result<(), StoreError>;

    /// Reads a task as of one commit.
    async fn load(&self, id: TaskId, read: Read) -> Result<Option<Stored>, StoreError>;

    /// Reads a page of tasks, newest status first.
    async fn list(&self, query: Query) -> Result<Page, StoreError>;

    /// Reads the ids of a conversation's completed tasks, greatest first. It must cost about the
    /// size of the answer, however long the conversation is.
    async fn completed(&self, query: Completed) -> Result<Vec<TaskId>, StoreError>;

    /// The signals that wait for a task, oldest first.
    async fn signals(&self, id: TaskId) -> Result<Vec<(SignalId, Vec<u8>)>, StoreError>;

    /// The tasks that have work to do by this time.
    async fn due(&self, by: Timestamp) -> Result<Due, StoreError>;

    /// The unfinished tasks of every agent but these, with their agent.
    async fn unfinished_except(
        &self,
        agents: Vec<String>,
    ) -> Result<Vec<(TaskId, String)>, StoreError>;

    /// The task that took a message with this key, at or after `since`.
    async fn find_message(
        &self,
        key: MessageKey,
        since: Timestamp,
    ) -> Result<Option<TaskId>, StoreError>;

    /// The open items of the inbox, oldest first.
    async fn inbox(&self) -> Result<Vec<Vec<u8>>, StoreError>;

    /// Two numbers that change whenever the open items do. It must read none of them.
    async fn inbox_mark(&self) -> Result<(i64, i64), StoreError>;

    /// An item, whether open or not.
    async fn item(&self, id: ItemId) -> Result<Option<Vec<u8>>, StoreError>;

    /// The counts of the decisions in the tree of tasks that has this root, oldest first.
    async fn decisions(&self, root: TaskId) -> Result<Vec<Vec<u8>>, StoreError>;

    /// Whether any of them has dissent. It must cost the same however many there are.
    async fn has_dissent(&self, root: TaskId) -> Result<bool, StoreError>;

    /// The rows of the audit log after the one numbered `after`: as many as make a handy page.
    async fn audit(&self, after: u64) -> Result<crate::audit::Page, StoreError>;

    /// A task's webhooks, by id.
    async fn webhooks(&self, task: TaskId) -> Result<Vec<(String, Vec<u8>)>, StoreError>;

    /// The oldest letter of a lane, unless it is not to be tried again until after `now`.
    async fn next_letter(
        &self,
        lane: String,
        now: Timestamp,
    ) -> Result<Option<StoredLetter>, StoreError>;

    /// Notes how a try at a lane's oldest letter went.
    async fn delivered(&self, delivered: Delivered) -> Result<(), StoreError>;

    /// The entry of the keyring with this name.
    async fn kept(&self, name: String) -> Result<Option<Kept>, StoreError>;

    /// Writes an entry of the keyring, and in the same commit sends each signal that [`Awaited`] it.
    ///
    /// It fails with [`StoreError::Conflict`] unless the stored version is the one before.
    async fn keep(&self, name: String, kept: Kept) -> Result<(), StoreError>;

    /// Deletes the entries of the keyring whose names are from `first` to `last`, in the order of
    /// their bytes, and says whether there were any. Nobody who awaits them is told.
    async fn forget(&self, first: String, last: String) -> Result<bool, StoreError>;

    /// Every pin, with its party.
    async fn pins(&self) -> Result<Vec<(String, String)>, StoreError>;

    /// Sets a party's pin, and in the same commit adds its record to the audit log.
    ///
    /// It fails with [`StoreError::Conflict`] unless the stored pin is the one that it replaces.
    async fn put_pin(&self, pin: NewPin) -> Result<(), StoreError>;

    /// Keeps agent definitions under their ids. Those that are already there stay as they are.
    async fn put_definitions(&self, definitions: Vec<(String, String)>) -> Result<(), StoreError>;

    /// The definition with this id.
    async fn definition(&self, id: String) -> Result<Option<String>, StoreError>;

    /// Deletes the next few trees that a purge selects, with all that is stored under their tasks
    /// but the audit log. Commits must not be held up by it. Children go before their parents, so
    /// that a purge which is cut off leaves a tree that the next one finds.
    async fn purge(&self, purge: Purge) -> Result<Purged, StoreError>;
}

/// Why a store did not do what it was asked.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StoreError {
    /// The task has changed since it was read.
    #[error("the task was changed by another writer")]
    Conflict,
    /// The database cannot be read or written now.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// A commit takes too long to wait for. It goes on, and will probably be made.
    #[error("the store is taking too long to commit")]
    Overdue,
    /// What was stored cannot be understood.
    #[error("the stored data is damaged: {0}")]
    Damaged(String),
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// The cause goes to the log; it may name paths and hosts that callers should not learn.
impl From<StoreError> for crosstie_a2a::Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Damaged(_) => {
                tracing::error!("{error}");
                Self::new(
                    ErrorKind::Internal,
                    "the stored task cannot be read; see the server's log",
                )
            }
            StoreError::Conflict | StoreError::Unavailable(_) | StoreError::Overdue => Self::new(
                ErrorKind::Unavailable,
                "the server cannot use its store right now; try again with the same messageId",
            ),
        }
    }
}

/// The part of a task that changes, and by which it is found.
#[derive(Clone, Debug, PartialEq)]
pub struct Head {
    /// The task.
    pub id: TaskId,
    /// The id of its caller.
    pub owner: String,
    /// The name of its agent.
    pub agent: String,
    /// Its conversation.
    pub context_id: String,
    /// The task that delegated it.
    pub parent: Option<TaskId>,
    /// Its state.
    pub state: TaskState,
    /// When its status was last set.
    pub updated_at: Timestamp,
    /// How many commits it has had.
    pub version: u64,
    /// When it next has work to do unprompted: [`Head::RUNNING`], a deadline, or never.
    pub wake_at: Option<Timestamp>,
}

impl Head {
    /// The `wake_at` of a task whose agent should be running.
    pub const RUNNING: Option<Timestamp> = Some(Timestamp::EPOCH);
}

/// What one commit adds to a task's log. Any of the three may be empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Segment {
    /// The sequence number of the task's last event after this commit.
    pub last_seq: u64,
    /// Messages and statuses.
    pub conversation: Vec<u8>,
    /// Artifacts, apart so that a list need not read them.
    pub artifacts: Vec<u8>,
    /// The journal, which callers never see.
    pub journal: Vec<u8>,
}

/// Everything that one commit changes.
#[derive(Clone, Debug)]
pub struct Change {
    /// The head after the commit. Version 1 creates the task.
    pub head: Head,
    /// Whether the task leaves memory with it, so that any node may take it.
    pub is_last: bool,
    /// What is added to the log.
    pub segment: Segment,
    /// The messages that the task took, and when.
    pub messages: Vec<(MessageKey, Timestamp)>,
    /// Signals for other tasks.
    pub signals_sent: Vec<(TaskId, Vec<u8>)>,
    /// The signals that the task has taken in.
    pub signals_taken: Vec<SignalId>,
    /// New items of the inbox.
    pub items_opened: Vec<(ItemId, Vec<u8>)>,
    /// Items that wait no longer. They may have been opened by this same change.
    pub items_closed: Vec<ItemId>,
    /// The counts of decisions that were made.
    pub decisions: Vec<StoredDecision>,
    /// Records for the audit log, which the store chains with [`Head::after`](crate::audit::Head::after).
    pub audit: Vec<String>,
    /// The task's webhooks that are set or, without a body, deleted.
    pub webhooks: Vec<(String, Option<Vec<u8>>)>,
    /// Letters for the outbox, each with its lane.
    pub letters: Vec<(String, Vec<u8>)>,
    /// The entries of the keyring that the task now waits for.
    pub awaited: Vec<Awaited>,
}

/// A change of what a party is believed to be.
#[derive(Clone, Debug)]
pub struct NewPin {
    /// The party.
    pub party: String,
    /// The body of its pin so far, if it has one.
    pub replaces: Option<String>,
    /// The new body.
    pub body: String,
    /// For the audit log.
    pub record: String,
}

/// An entry of the keyring.
#[derive(Clone, Debug, PartialEq)]
pub struct Kept {
    /// How often it has been written.
    pub version: u64,
    /// Encrypted.
    pub body: Vec<u8>,
}

/// A task's wait for an entry of the keyring to change.
#[derive(Clone, Debug)]
pub struct Awaited {
    /// The entry.
    pub name: String,
    /// The version that the task saw, or 0 for none. If there is a later one, the wait is over.
    pub version: u64,
    /// What the task is sent when the wait is over.
    pub signal: Vec<u8>,
}

/// One count of a decision, as its whole tree of tasks finds it.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredDecision {
    /// The root of the tree.
    pub root: TaskId,
    /// Whether it fell short of all members agreeing.
    pub has_dissent: bool,
    /// What the engine encoded.
    pub body: Vec<u8>,
}

/// A letter in the outbox.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredLetter {
    /// Later letters of a lane have greater ids.
    pub id: i64,
    /// What the engine encoded.
    pub body: Vec<u8>,
    /// How often it has been tried in vain.
    pub failures: u32,
}

/// How a try at a letter went.
#[derive(Clone, Debug)]
pub struct Delivered {
    /// Its lane.
    pub lane: String,
    /// Its id.
    pub letter: i64,
    /// When to try it again. Without this it is removed.
    pub retry_at: Option<Timestamp>,
}

/// Stands for a caller, an agent, a message id and the message's content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MessageKey(pub [u8; 16]);

/// Names a stored signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SignalId(pub i64);

/// How much of a task's log to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    /// None of it.
    Head,
    /// Messages and statuses.
    Conversation,
    /// Messages, statuses and artifacts, of the segments that reach past this sequence number.
    EventsAfter(u64),
    /// All of it.
    Everything,
}

/// A task as it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    /// Its head.
    pub head: Head,
    /// Its log, oldest first. What was not asked for is empty.
    pub log: Vec<Segment>,
}

/// Which trees of tasks to delete. One is kept, whatever this says, while it has a task that has
/// not ended, a child that is yet to be made, an open item, or a letter for a webhook.
#[derive(Clone, Debug)]
pub struct Purge {
    /// Only those whose every task had ended by this time.
    pub before: Timestamp,
    /// Only those whose root has an id in this range.
    pub roots: std::ops::RangeInclusive<TaskId>,
    /// Only those whose root is a task of this agent.
    pub agent: Option<String>,
    /// Count them, and delete nothing.
    pub is_dry_run: bool,
}

/// How far one step of a purge got.
#[derive(
    Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
pub struct Purged {
    /// How many tasks it deleted, children included.
    pub tasks: u64,
    /// The root with which the next step begins. Absent after the last step.
    pub next: Option<TaskId>,
}

/// Which tasks to list.
#[derive(Clone, Debug)]
pub struct Query {
    /// Whose tasks, of which agent.
    pub view: View,
    /// Only those of this conversation.
    pub context_id: Option<String>,
    /// Only those in this state.
    pub state: Option<TaskState>,
    /// Only those whose status was set at or after this time.
    pub since: Option<Timestamp>,
    /// Only those that sort after this `updated_at` and id, which ended the page before.
    pub after: Option<(Timestamp, TaskId)>,
    /// The most tasks to return.
    pub limit: usize,
    /// How much of each to read.
    pub read: Read,
}

/// Which completed tasks to find.
#[derive(Clone, Debug)]
pub struct Completed {
    /// The id of their caller.
    pub owner: String,
    /// The name of their agent.
    pub agent: String,
    /// Their conversation.
    pub context_id: String,
    /// Only those that had ended by this time.
    pub by: Timestamp,
    /// The most to return.
    pub limit: usize,
}

/// A page of a list.
#[derive(Clone, Debug, PartialEq)]
pub struct Page {
    /// The tasks, by `updated_at` and then id, both descending.
    pub tasks: Vec<Stored>,
    /// Whether more follow.
    pub more: bool,
    /// How many match, on all pages.
    pub total: u64,
}

/// What has work to do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Due {
    /// Those whose `wake_at` has come.
    pub awake: Vec<TaskId>,
    /// Those for which a signal waits.
    pub signalled: Vec<TaskId>,
    /// Lanes of the outbox whose oldest letter may be tried, those that have waited longest first.
    pub lanes: Vec<String>,
}
