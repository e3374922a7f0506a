//! Answering with a message instead of a task.

use super::Machine;
use crate::event::Event;
use crate::journal::Record;

impl Machine {
    /// Whether a message can still stand for the whole task: nobody has been given the task, and it
    /// has nothing to show.
    pub(crate) fn can_reply(&self) -> bool {
        self.origin.parent.is_none()
            && !self.journal.is_announced
            && self.journal.webhooks.is_empty()
            && self.events.iter().all(|event| match event {
                Event::Submitted { .. } => true,
                Event::Status { status, .. } => {
                    status.message.is_none() && !status.state.is_terminal()
                }
                _ => false,
            })
    }

    /// Notes that a caller gets the task, so that a repeat of its message gets the task too.
    pub(crate) fn announce(&mut self) {
        if self.can_reply() {
            self.record(Record::Announced);
        }
    }

    /// Whether the task has ended with a message as its reply.
    pub(crate) fn has_replied(&self) -> bool {
        let mut last = self.events.iter().rev().take(2);
        last.any(|event| matches!(event, Event::Replied))
    }
}
