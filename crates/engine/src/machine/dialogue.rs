//! Checkpoints and questions inside a call.

use crosstie_a2a::Timestamp;

use super::Machine;
use crate::journal::{Checkpoint, Intent, Path, Record, Wait};
use crate::outbox::{Letter, Matter};
use crate::{Content, secrets};

impl Machine {
    pub(crate) fn set_checkpoint(&mut self, path: &Path, mut checkpoint: Option<Checkpoint>) {
        if let Some(checkpoint) = &mut checkpoint {
            secrets::mask_json(&mut checkpoint.state);
        }
        let has_one = self.journal.checkpoint(path).is_some();
        if self.journal.is_open(path) && (has_one || checkpoint.is_some()) {
            self.record(Record::Checkpoint(path.clone(), checkpoint));
        }
    }

    /// Puts a question of the call at `path`, unless it has been put before.
    pub(crate) fn ask_within(&mut self, path: &Path, wait: Wait) {
        let dialogue = self.journal.dialogue(path);
        let is_answered = dialogue.is_some_and(|it| it.answers.contains_key(&wait.id));
        let is_open = (self.journal.wait_at(path)).is_some_and(|open| open.id == wait.id);
        if !is_answered && !is_open && !self.journal.is_stopped(path) {
            self.surface(path, Some(wait));
        }
    }

    pub(super) fn answer_within(&mut self, path: Path, mut answer: Content, now: Timestamp) {
        secrets::mask_parts(&mut answer.parts);
        self.record(Record::Answered(path.clone(), answer, now));
        self.ended.push(path);
    }

    /// The call at `path` is being given up. If the other side is at work on it, it is told.
    pub(super) fn call_off(&mut self, path: &Path, at: Timestamp) {
        if let Some(checkpoint) = self.journal.checkpoint(path).filter(|it| it.is_at_work)
            && let Some(entry) = self.journal.entry(path)
            && let Intent::Call { callee, .. } = &entry.opening.intent
        {
            let matter = Matter::CallOff {
                tool: callee.clone(),
                caller: self.origin.caller.clone(),
                state: checkpoint.state.clone(),
            };
            let task = self.head.id;
            self.unsaved.letters.push(Letter { task, at, matter });
        }
    }
}
