//! What a caller was told, in few enough bytes to keep it for every task of a long run.

use std::hash::{DefaultHasher, Hash, Hasher};

use crosstie_a2a::{StreamResponse, Task, TaskState};
use serde::Serialize;

/// All that the caller of one job heard.
#[derive(Debug, Default)]
pub(crate) struct Told {
    /// The id of its task, once that is acknowledged.
    pub(crate) task: Option<String>,
    /// The digest of each status that it was shown in a whole task.
    pub(crate) statuses: Vec<u64>,
    /// Its streams. One that is resumed goes on in the same span.
    pub(crate) spans: Vec<Span>,
    /// The [`outcome`] that all this adds up to, if it saw the end.
    pub(crate) outcome: Option<u64>,
}

/// The events that followed a snapshot.
#[derive(Debug)]
pub(crate) struct Span {
    /// The snapshot's id.
    pub(crate) after: u64,
    pub(crate) events: Vec<Seen>,
}

/// One event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Seen {
    pub(crate) id: u64,
    digest: u64,
}

impl Seen {
    pub(crate) fn new(id: u64, event: &StreamResponse) -> Self {
        let digest = digest(event);
        Self { id, digest }
    }
}

impl Told {
    /// Notes a whole task.
    pub(super) fn saw(&mut self, task: &Task) {
        self.task.get_or_insert_with(|| task.id.clone());
        // The first status is part of no event.
        let status = digest(&task.status);
        if task.status.state != TaskState::Submitted && !self.statuses.contains(&status) {
            self.statuses.push(status);
        }
    }
}

/// Stands for a task's status and artifacts.
pub(crate) fn outcome(task: &Task) -> u64 {
    digest(&(&task.status, &task.artifacts))
}

pub(crate) fn digest(value: &impl Serialize) -> u64 {
    let mut hasher = DefaultHasher::new();
    serde_json::to_vec(value).ok().hash(&mut hasher);
    hasher.finish()
}
