//! A store whose commits pass through other hands first, which is how tests put a crash at one.

use std::sync::Arc;

use async_trait::async_trait;
use crosstie_a2a::Timestamp;
use crosstie_engine::cluster::Cluster;
use crosstie_engine::store::{
    Change, Completed, Delivered, Due, Kept, MessageKey, NewPin, Page, Purge, Purged, Query, Read,
    SignalId, Store, StoreError, Stored, StoredLetter,
};
use crosstie_engine::{ItemId, TaskId, audit};

/// Decides when, and whether, a write reaches the store.
#[async_trait]
pub trait Interceptor: Send + Sync + 'static {
    /// Is called in place of [`Store::commit`].
    async fn commit(&self, store: &dyn Store, change: Arc<Change>) -> Result<(), StoreError>;

    /// Is called in place of [`Store::delivered`].
    async fn delivered(&self, store: &dyn Store, delivered: Delivered) -> Result<(), StoreError> {
        store.delivered(delivered).await
    }
}

/// A store with an [`Interceptor`] in front of it.
pub struct Intercepted {
    /// What does the work.
    pub store: Arc<dyn Store>,
    /// What comes first.
    pub interceptor: Arc<dyn Interceptor>,
}

/// Implements [`Store`], with the listed methods passed straight on.
macro_rules! passing_on {
    ($(fn $method:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {
        #[async_trait]
        #[deny(clippy::missing_trait_methods, reason = "a default would hide the store's own")]
        impl Store for Intercepted {
            fn cluster(&self) -> Option<&dyn Cluster> {
                self.store.cluster()
            }

            async fn commit(&self, change: Arc<Change>) -> Result<(), StoreError> {
                self.interceptor.commit(&*self.store, change).await
            }

            async fn delivered(&self, delivered: Delivered) -> Result<(), StoreError> {
                self.interceptor.delivered(&*self.store, delivered).await
            }

            $(async fn $method(&self, $($argument: $kind),*) -> Result<$result, StoreError> {
                self.store.$method($($argument),*).await
            })*
        }
    };
}

passing_on! {
    fn check() -> ();
    fn load(id: TaskId, read: Read) -> Option<Stored>;
    fn list(query: Query) -> Page;
    fn completed(query: Completed) -> Vec<TaskId>;
    fn signals(id: TaskId) -> Vec<(SignalId, Vec<u8>)>;
    fn due(by: Timestamp) -> Due;
    fn unfinished_except(agents: Vec<String>) -> Vec<(TaskId, String)>;
    fn find_message(key: MessageKey, since: Timestamp) -> Option<TaskId>;
    fn inbox() -> Vec<Vec<u8>>;
    fn inbox_mark() -> (i64, i64);
    fn item(id: ItemId) -> Option<Vec<u8>>;
    fn decisions(root: TaskId) -> Vec<Vec<u8>>;
    fn has_dissent(root: TaskId) -> bool;
    fn audit(after: u64) -> audit::Page;
    fn webhooks(task: TaskId) -> Vec<(String, Vec<u8>)>;
    fn next_letter(lane: String, now: Timestamp) -> Option<StoredLetter>;
    fn kept(name: String) -> Option<Kept>;
    fn keep(name: String, kept: Kept) -> ();
    fn forget(first: String, last: String) -> bool;
    fn pins() -> Vec<(String, String)>;
    fn put_pin(pin: NewPin) -> ();
    fn put_definitions(definitions: Vec<(String, String)>) -> ();
    fn purge(purge: Purge) -> Purged;
    fn definition(id: String) -> Option<String>;
}
