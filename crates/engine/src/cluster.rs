//! What the engine needs from a store that several nodes share.
//!
//! One node at a time holds a task, and only while the task has a driver there. A node that does
//! not renew its lease is expelled, which frees all that it held.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::TaskId;
use crate::store::{Store, StoreError};

const RETRY_EVERY: Duration = Duration::from_millis(100);

/// One node's way to the others.
#[async_trait]
pub trait Cluster: Send + Sync {
    /// This node. After it has been expelled it joins again, as another.
    fn node(&self) -> NodeId;

    /// For how long a node that has fallen silent keeps what it holds, at most.
    fn lease(&self) -> Duration;

    /// Whether the database answers. While it does not, every use of the store fails at once.
    fn is_in_touch(&self) -> bool;

    /// Says which agents this node has. The work of others is never [`Due`](crate::store::Due) here.
    fn offer(&self, agents: Vec<String>);

    /// What happens on other nodes. Only the first call gives it.
    fn news(&self) -> Option<mpsc::UnboundedReceiver<News>>;

    /// Holds a task, unless another node does: then this gives that node, and tells it of any
    /// signals that wait. A task that is not stored yet is held by whoever commits it first.
    async fn take(&self, task: TaskId) -> Result<Option<NodeId>, StoreError>;

    /// Lets go of a task, as a [last](crate::store::Change::is_last) commit does.
    async fn release(&self, task: TaskId) -> Result<(), StoreError>;

    /// Asks for [`News::Events`] of these tasks and no others. Gives the sequence number of the
    /// last event of each that is stored.
    async fn watch(&self, tasks: Vec<TaskId>) -> Result<Vec<(TaskId, u64)>, StoreError>;

    /// Sends [`News::Mail`] to a node. It arrives once or never.
    async fn send(&self, to: NodeId, body: Vec<u8>) -> Result<MailId, StoreError>;

    /// Takes mail back, and says whether that was in time: then it never arrives.
    async fn withdraw(&self, mail: MailId) -> Result<bool, StoreError>;

    /// Takes the lock with this name if it is free, and says whether `token` now has it.
    async fn lock(&self, name: String, token: i64) -> Result<bool, StoreError>;

    /// Frees the lock, if `token` has it.
    async fn unlock(&self, name: String, token: i64) -> Result<(), StoreError>;

    /// Frees all that this node holds, for good.
    async fn leave(&self) -> Result<(), StoreError>;
}

/// Names a node from when it joins until it leaves or is expelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeId(pub i64);

/// Names mail that is on its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MailId(pub i64);

/// Something that a node should see to. The first three are hints, which polling backs up.
#[derive(Clone, Debug, PartialEq)]
pub enum News {
    /// Tasks have been let go with work to do.
    Due,
    /// A signal waits for a task that this node holds.
    Signal(TaskId),
    /// A task that this node watches has had a commit.
    Events(TaskId),
    /// What another node has sent.
    Mail(Vec<u8>),
    /// This node has lost all that it held, and has a new id.
    Expelled,
}

/// Tries a use of a cluster's store until the database is back. It is for what a task needs on its
/// way, which must not fail the task; a caller gets the error at once instead.
pub async fn patiently<T, Attempt>(
    store: &dyn Store,
    mut attempt: impl FnMut() -> Attempt,
) -> Result<T, StoreError>
where
    Attempt: Future<Output = Result<T, StoreError>>,
{
    loop {
        match attempt().await {
            Err(StoreError::Unavailable(_)) if store.cluster().is_some() => {}
            result => return result,
        }
        tokio::time::sleep(RETRY_EVERY).await;
    }
}
