//! What callers and people ask of a task.

use crosstie_a2a::{Error, ErrorKind, Message, TaskState, Timestamp};

use super::{Machine, unaddressed};
use crate::event::Event;
use crate::journal::{Intent, Outcome, Path, Record};
use crate::reaction::Reacted;
use crate::signal::Signal;
use crate::store::MessageKey;
use crate::{Failure, FailureKind, Reaction, Ruling, RulingError};

impl Machine {
    /// Takes a further message from the caller.
    pub(crate) fn receive(&mut self, message: Message, now: Timestamp) -> Result<(), Error> {
        if !message.context_id.is_empty() && message.context_id != self.head.context_id {
            let problem = format!("the task belongs to the context {}", self.head.context_id);
            return Err(Error::invalid_field("message.contextId", problem));
        }
        self.refresh(now);
        let (id, state) = (self.head.id, self.head.state);
        if let Some(reacted) = Reacted::within(&message).filter(|_| !state.is_terminal()) {
            let is_answer = reacted.reaction == Reaction::Answered;
            let waits = [&self.shown, &self.announced];
            if is_answer && waits.iter().any(|it| it.as_ref() != Some(&reacted.wait)) {
                let refusal = format!("task {id} no longer waits for what this answers");
                return Err(Error::new(ErrorKind::UnsupportedOperation, refusal));
            }
            self.events.push(Event::Reacted(reacted));
            if !is_answer {
                return Ok(());
            }
        }
        let wait = self.journal.first_wait();
        let is_asked =
            state == TaskState::InputRequired || wait.is_some_and(|(_, it)| it.ends_at_message);
        let refusal = match state {
            _ if is_asked && !state.is_terminal() && self.shown == self.announced => {
                self.answer(message, now);
                return Ok(());
            }
            // Only the inbox approves anything, so the message is merely kept.
            TaskState::AuthRequired => {
                self.events.push(Event::Message(unaddressed(message)));
                return Ok(());
            }
            TaskState::InputRequired => {
                format!("task {id} has moved on to another question; read it, and answer that")
            }
            _ if state.is_terminal() => format!(
                "task {id} is {state} and takes no more messages; \
                 start a new task with the same contextId"
            ),
            _ => format!("task {id} is {state} and is not waiting for a message"),
        };
        Err(Error::new(ErrorKind::UnsupportedOperation, refusal))
    }

    /// Gives a message to the question that is being put, whether ours or a child's.
    pub(super) fn answer(&mut self, message: Message, now: Timestamp) {
        let Some((path, wait)) = self.journal.first_wait().cloned() else {
            return;
        };
        let message = unaddressed(message);
        self.events.push(Event::Message(message.clone()));
        match self.journal.entry(&path).map(|entry| &entry.opening.intent) {
            Some(Intent::Child { task, .. }) => {
                let question = wait.id;
                self.unsaved
                    .signals_sent
                    .push((*task, Signal::Answer { question, message }));
                self.record(Record::Surfaced(path, None));
            }
            Some(Intent::Call { .. } | Intent::Step(_)) => {
                self.answer_within(path, message.parts.into(), now)
            }
            _ => self.close(&path, Outcome::Done(message.parts.into()), false, now),
        }
        // Held progress comes later, or the snapshot that begins the answer's stream would hide it.
        self.show_wait(now);
    }

    /// Remembers a message that was taken, so that a repeat of it is recognised.
    pub(crate) fn remember(&mut self, key: MessageKey, now: Timestamp) {
        self.unsaved.messages.push((key, now));
    }

    /// Whether a person has held the task up, and its caller has yet to be told how it ends.
    pub(crate) fn awaits_collection(&self) -> bool {
        !self.journal.is_collected
            && self.head.state != TaskState::Canceled
            && (self.journal.has_waited_from(&Path::default())
                || self.journal.unreported_writes().next().is_some())
    }

    pub(crate) fn collect(&mut self) {
        if self.is_terminal() && self.awaits_collection() {
            self.record(Record::Collected);
        }
    }

    /// Cancels the task, unless it has ended.
    pub(crate) fn cancel(&mut self, reason: &str, now: Timestamp) {
        self.end(TaskState::Canceled, Some(Failure::permanent(reason)), now);
    }

    /// Takes a person's ruling on the item at `path`.
    pub(crate) fn rule(
        &mut self,
        path: &Path,
        ruling: Ruling,
        now: Timestamp,
    ) -> Result<(), RulingError> {
        let why_closed = match self.journal.outcome(path) {
            Some(Outcome::Ruled(earlier)) => format!("{} has already ruled on it", earlier.by),
            Some(Outcome::Failed(failure)) if failure.kind != FailureKind::Stopped => {
                failure.reason.clone()
            }
            None if self.is_terminal() => format!("its task is {}", self.head.state),
            None => match self.journal.entry(path).map(|entry| &entry.opening.intent) {
                Some(Intent::Item { kind, .. }) if kind.allows(&ruling.verdict) => {
                    self.close(path, Outcome::Ruled(ruling), false, now);
                    self.refresh(now);
                    return Ok(());
                }
                Some(Intent::Item { kind, .. }) => return Err(RulingError::WrongVerdict(*kind)),
                _ => "its task has no such entry".into(),
            },
            Some(_) => "its step was stopped".into(),
        };
        Err(RulingError::Closed(why_closed))
    }
}
