//! Passes committed events to whoever is subscribed.

use std::sync::{Arc, OnceLock};

use crosstie_a2a::{Error, StreamResponse, TaskState};
use dashmap::DashMap;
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

pub(super) type Notice = Result<Arc<[Arc<Update>]>, Arc<Error>>;

#[derive(Default)]
pub(crate) struct Hub {
    topics: DashMap<TaskId, broadcast::Sender<Notice>>,
}

impl Hub {
    pub(super) fn attach(&self, id: TaskId) -> broadcast::Receiver<Notice> {
        self.topics
            .entry(id)
            .or_insert_with(|| broadcast::Sender::new(BACKLOG))
            .subscribe()
    }

    /// Call it after dropping a receiver.
    pub(super) fn detach(&self, id: TaskId) {
        self.topics
            .remove_if(&id, |_, topic| topic.receiver_count() == 0);
    }

    /// `events` is called only if someone listens.
    pub(super) fn publish(&self, head: &Head, events: impl FnOnce() -> Vec<(u64, Event)>) {
        if let Some(topic) = self.topic(head.id) {
            let updates = Update::of_events(head, events());
            if !updates.is_empty() {
                drop(topic.send(Ok(updates.into())));
            }
        }
    }

    /// Ends a task's streams with an error.
    pub(super) fn fail(&self, id: TaskId, error: &Error) {
        if let Some(topic) = self.topic(id) {
            drop(topic.send(Err(Arc::new(error.clone()))));
        }
    }

    /// Ends every stream with an error.
    pub(crate) fn fail_all(&self, error: &Error) {
        let error = Arc::new(error.clone());
        self.topics
            .iter()
            .for_each(|topic| drop(topic.send(Err(Arc::clone(&error)))));
    }

    fn topic(&self, id: TaskId) -> Option<broadcast::Sender<Notice>> {
        self.topics.get(&id).map(|topic| topic.clone())
    }
}
