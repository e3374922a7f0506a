//! Passes committed events to whoever is subscribed.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use crosstie_a2a::{Error, StreamResponse, TaskState};
use dashmap::DashMap;
use foldhash::fast::RandomState;
use tokio::sync::broadcast;

use crate::TaskId;
use crate::event::Event;
use crate::store::Head;

/// How many commits a subscriber may fall behind before it has to catch up from the store.
const BACKLOG: usize = 16;

/// One event of a stream. All subscribers of a task share it.
#[derive(Debug)]
pub struct Update {
    /// Its place among the task's events. A snapshot has that of the last event in it.
    pub seq: u64,
    /// The event.
    pub response: StreamResponse,
    json: OnceLock<String>,
}

impl Update {
    pub(super) fn new(seq: u64, response: StreamResponse) -> Arc<Self> {
        Arc::new(Self {
            seq,
            response,
            json: OnceLock::new(),
        })
    }

    pub(super) fn of_events(head: &Head, events: Vec<(u64, Event)>) -> Vec<Arc<Self>> {
        let update = |(seq, event): (u64, Event)| Some(Self::new(seq, event.into_response(head)?));
        events.into_iter().filter_map(update).collect()
    }

    /// The event as one line of JSON. It is serialized once, however many read it.
    pub fn json(&self) -> &str {
        self.json.get_or_init(|| {
            serde_json::to_string(&self.response).expect("A2A types have only string keys")
        })
    }

    /// The state that the event puts the task in.
    pub(super) fn state(&self) -> Option<TaskState> {
        match &self.response {
            StreamResponse::Task(task) => Some(task.status.state),
            StreamResponse::StatusUpdate(update) => Some(update.status.state),
            StreamResponse::Message(_) | StreamResponse::ArtifactUpdate(_) => None,
        }
    }
}

/// The events numbered from `after` + 1 to `last`, as far as streams show them. A subscriber that
/// has not come to `after` has missed some, which another node committed.
#[derive(Clone)]
pub(super) struct Stretch {
    pub(super) after: u64,
    pub(super) last: u64,
    pub(super) updates: Arc<[Arc<Update>]>,
}

pub(super) type Notice = Result<Stretch, Arc<Error>>;

struct Topic {
    sender: broadcast::Sender<Notice>,
    /// The last event that its subscribers have been told of.
    reached: AtomicU64,
}

#[derive(Default)]
pub(crate) struct Hub {
    topics: DashMap<TaskId, Arc<Topic>, RandomState>,
}

impl Hub {
    pub(super) fn attach(&self, id: TaskId) -> broadcast::Receiver<Notice> {
        let new = || {
            Arc::new(Topic {
                sender: broadcast::Sender::new(BACKLOG),
                reached: AtomicU64::new(0),
            })
        };
        self.topics.entry(id).or_insert_with(new).sender.subscribe()
    }

    /// Call it after dropping a receiver.
    pub(super) fn detach(&self, id: TaskId) {
        self.topics
            .remove_if(&id, |_, topic| topic.sender.receiver_count() == 0);
    }

    /// `events` is called only if someone listens.
    pub(super) fn publish(
        &self,
        head: &Head,
        after: u64,
        last: u64,
        events: impl FnOnce() -> Vec<(u64, Event)>,
    ) {
        if after < last {
            self.announce(head.id, after, last, || Update::of_events(head, events()));
        }
    }

    /// Says that a task has come to the event numbered `seq`. Whoever has not then reads the store.
    pub(super) fn reach(&self, id: TaskId, seq: u64) {
        if self.reached(id).is_some_and(|reached| reached < seq) {
            self.announce(id, seq, seq, Vec::new);
        }
    }

    fn announce(
        &self,
        id: TaskId,
        after: u64,
        last: u64,
        updates: impl FnOnce() -> Vec<Arc<Update>>,
    ) {
        if let Some(topic) = self.topic(id) {
            topic.reached.fetch_max(last, Ordering::Relaxed);
            let updates = updates().into();
            drop(topic.sender.send(Ok(Stretch {
                after,
                last,
                updates,
            })));
        }
    }

    /// The last event that a task's subscribers have been told of, if it has any.
    pub(super) fn reached(&self, id: TaskId) -> Option<u64> {
        Some(self.topics.get(&id)?.reached.load(Ordering::Relaxed))
    }

    /// The tasks that have subscribers.
    pub(super) fn tasks(&self) -> Vec<TaskId> {
        self.topics.iter().map(|topic| *topic.key()).collect()
    }

    /// Ends a task's streams with an error.
    pub(super) fn fail(&self, id: TaskId, error: &Error) {
        if let Some(topic) = self.topic(id) {
            drop(topic.sender.send(Err(Arc::new(error.clone()))));
        }
    }

    /// Ends every stream with an error.
    pub(crate) fn fail_all(&self, error: &Error) {
        let error = Arc::new(error.clone());
        self.topics
            .iter()
            .for_each(|topic| drop(topic.sender.send(Err(Arc::clone(&error)))));
    }

    fn topic(&self, id: TaskId) -> Option<Arc<Topic>> {
        self.topics.get(&id).map(|topic| topic.clone())
    }
}
