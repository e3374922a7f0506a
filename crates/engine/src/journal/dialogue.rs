//! What passes during a call that is more than one request.

use std::collections::HashMap;

use crosstie_a2a::Timestamp;

use super::{Checkpoint, Journal, Path};
use crate::Content;

/// It is kept until the call ends.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Dialogue {
    pub(crate) checkpoint: Option<Checkpoint>,
    /// How often the checkpoint has changed. Questions are numbered from the last change.
    pub(crate) changes: u32,
    /// The answers since then, by the id of their question.
    pub(crate) answers: HashMap<String, Content>,
    pub(crate) answered_at: Option<Timestamp>,
}

impl Journal {
    pub(super) fn set_checkpoint(&mut self, path: Path, checkpoint: Option<Checkpoint>) {
        let dialogue = self.dialogues.entry(path).or_default();
        dialogue.checkpoint = checkpoint;
        dialogue.changes += 1;
        dialogue.answers.clear();
    }

    pub(super) fn take_answer(&mut self, path: Path, answer: Content, at: Timestamp) {
        let Some(question) = self.wait_at(&path).map(|wait| wait.id.clone()) else {
            return;
        };
        self.set_wait(&path, None);
        let dialogue = self.dialogues.entry(path).or_default();
        dialogue.answers.insert(question, answer);
        dialogue.answered_at = Some(at);
    }

    pub(crate) fn dialogue(&self, path: &Path) -> Option<&Dialogue> {
        self.dialogues.get(path)
    }

    /// From where the open call at `path` can be taken up again.
    pub(crate) fn checkpoint(&self, path: &Path) -> Option<&Checkpoint> {
        self.dialogue(path)?.checkpoint.as_ref()
    }

    /// Whether the call at `path` is between two requests, so that nothing is in doubt.
    pub(crate) fn is_resting(&self, path: &Path) -> bool {
        self.checkpoint(path).is_some_and(|it| !it.is_at_work)
    }

    /// What the entry at `path` makes the task wait for.
    pub(crate) fn wait_at(&self, path: &Path) -> Option<&super::Wait> {
        let (_, wait) = self.waits.get(&self.entry(path)?.turn?)?;
        Some(wait)
    }
}
