//! The state of one task and its transitions.
//!
//! Nothing here does I/O or reads a clock. A transition changes the state at once and notes what
//! must be stored; [`Machine::take_change`] hands that over as one commit.

mod audit;
mod commands;
mod conversation;
mod decisions;
mod dialogue;
mod entries;
mod family;
mod persistence;
mod reply;
mod status;
#[cfg(test)]
mod tests;
mod webhooks;
mod whole;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use crosstie_a2a::{Message, Task, TaskState, Timestamp};

pub(crate) use self::webhooks::SealedWebhook;
use crate::event::{self, Event};
use crate::journal::{Journal, Mark, Origin, Path, Record};
use crate::outbox::Letter;
use crate::signal::{Signal, Start};
use crate::store::{Awaited, Head, MessageKey, SignalId};
use crate::telemetry::Trail;
use crate::{Item, ItemId, TaskId};

pub(crate) struct Machine {
    /// `version` and `wake_at` are those of the last change taken; the rest is current.
    pub(crate) head: Head,
    pub(crate) origin: Arc<Origin>,
    pub(crate) journal: Journal,
    events: Vec<Event>,
    artifact_ids: BTreeSet<String>,
    /// The id of the wait that the current status is about.
    shown: Option<String>,
    /// What `shown` was in the last change taken: the only question that a caller can have seen.
    announced: Option<String>,
    /// The latest progress that came while a question was open.
    held: VecDeque<String>,
    /// What the progress since the task came into memory takes up there.
    progress_bytes: usize,
    /// How many of `events` are in changes already taken.
    saved_events: usize,
    unsaved: Unsaved,
    /// The places at and beneath which something has ended, for whoever waits there.
    pub(crate) ended: Vec<Path>,
    /// Whether the agent's result is meant as a direct reply. A replay says so again.
    pub(crate) wants_to_reply: bool,
    pub(crate) trail: Trail,
}

/// What the next commit must hold, besides events.
#[derive(Default)]
struct Unsaved {
    /// Encoded records.
    journal: Vec<u8>,
    /// Branches whose count of emissions has grown. One record covers all of a commit's.
    emitters: BTreeSet<Path>,
    messages: Vec<(MessageKey, Timestamp)>,
    signals_sent: Vec<(TaskId, Signal)>,
    signals_taken: Vec<SignalId>,
    items_opened: Vec<Item>,
    items_closed: Vec<ItemId>,
    decisions: Vec<crate::store::StoredDecision>,
    webhooks: Vec<(String, Option<Vec<u8>>)>,
    letters: Vec<Letter>,
    awaited: Vec<Awaited>,
    /// Encoded records.
    audit: Vec<String>,
}

impl Machine {
    /// A task that has just been submitted.
    pub(crate) fn create(id: TaskId, start: Start, now: Timestamp) -> Self {
        let head = Head {
            id,
            owner: start.origin.caller.id.clone(),
            agent: start.agent,
            context_id: start.context_id,
            parent: start.origin.parent.as_ref().map(|parent| parent.task),
            state: TaskState::Submitted,
            updated_at: now,
            version: 0,
            wake_at: None,
        };
        let origin = Arc::new(start.origin);
        let mut machine = Self::empty(head, Arc::clone(&origin));
        machine.record(Record::Began(origin));
        if machine.mark() != Mark::Clean {
            machine.expose();
        }
        machine.events.reserve(4);
        machine.events.push(Event::Submitted {
            message: unaddressed(start.message),
            at: now,
        });
        machine
    }

    fn empty(head: Head, origin: Arc<Origin>) -> Self {
        Self {
            head,
            origin,
            journal: Journal::default(),
            events: Vec::new(),
            artifact_ids: BTreeSet::new(),
            shown: None,
            announced: None,
            held: VecDeque::new(),
            progress_bytes: 0,
            saved_events: 0,
            unsaved: Unsaved::default(),
            ended: Vec::new(),
            wants_to_reply: false,
            trail: Trail::default(),
        }
    }

    fn record(&mut self, record: Record) {
        self.audit_if_due(&record);
        self.trail.note(&record);
        event::write_line(&mut self.unsaved.journal, &record);
        self.journal.apply(self.head.id, record);
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.head.state.is_terminal()
    }

    /// The message that started the task, and when it came.
    pub(crate) fn submission(&self) -> (&Message, Timestamp) {
        match self.events.first() {
            Some(Event::Submitted { message, at }) => (message, *at),
            _ => unreachable!("`create` and `restore` both see to the first event"),
        }
    }

    /// The sequence number of the last event.
    pub(crate) fn seq(&self) -> u64 {
        self.events.len() as u64
    }

    /// The task as of the event numbered `seq`.
    pub(crate) fn snapshot(&self, seq: u64) -> Task {
        event::fold(&self.head, self.events.iter().take(seq as usize).cloned())
    }

    /// The events numbered from `after` + 1 to `last`.
    pub(crate) fn events(&self, after: u64, last: u64) -> impl Iterator<Item = (u64, Event)> {
        (after + 1..).zip(self.events[after as usize..last as usize].iter().cloned())
    }

    /// The agents from the root task's to this one's.
    pub(crate) fn chain(&self) -> Vec<String> {
        let above = self.origin.parent.iter().flat_map(|parent| &parent.agents);
        above.chain([&self.head.agent]).cloned().collect()
    }

    pub(crate) fn root(&self) -> TaskId {
        self.origin
            .parent
            .as_ref()
            .map_or(self.head.id, |parent| parent.root)
    }
}

fn unaddressed(message: Message) -> Message {
    Message {
        task_id: String::new(),
        context_id: String::new(),
        ..message
    }
}
