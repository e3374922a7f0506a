//! What follows from having read a peer's words.

use crosstie_a2a::{Json, Timestamp};

use super::Context;
use crate::audit::Event;
use crate::journal::Mark;
use crate::rules::Choice;

impl Context {
    /// How far a call that was chosen in this way is trusted, given what the task has read.
    pub(super) fn weigh(&self, choice: Choice) -> Choice {
        match self.0.run.read(|machine| machine.mark()) {
            Mark::Steered => Choice::Swayed,
            Mark::Exposed if choice == Choice::Picked => Choice::Swayed,
            Mark::Exposed | Mark::Clean => choice,
        }
    }

    /// The mark that a child of this task begins with.
    pub(super) fn mark_for(&self, agent: &str, choice: Choice) -> Mark {
        let is_peer = self
            .agent(agent)
            .is_some_and(|it| it.agent.remote().is_some());
        match self.weigh(choice) {
            // All that it gives back is a peer's words, and delegating to it needs no approval.
            _ if is_peer => Mark::Exposed,
            Choice::Swayed => Mark::Steered,
            Choice::Written | Choice::Picked => self.0.run.read(|machine| machine.mark()),
        }
    }

    /// Inside a step, which a replay does not repeat: tells the audit log that something was
    /// refused to `party`, or a call to it.
    pub fn audit_refusal(&self, party: &str, arguments: Json, reason: &str) {
        let event = Event::Refusal {
            callee: party.to_owned(),
            arguments,
            reason: reason.to_owned(),
        };
        self.0
            .run
            .update(|machine| machine.audit(event, Timestamp::now()));
    }
}
