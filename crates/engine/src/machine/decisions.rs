//! Recording the counts of decisions.

use std::sync::Arc;

use crosstie_a2a::Timestamp;

use super::Machine;
use crate::Ruling;
use crate::decision::Decision;
use crate::event::encoded;
use crate::journal::{Intent, Opening, Outcome, Path};
use crate::store::StoredDecision;

impl Machine {
    /// Records a count in the journal, and where the whole tree of tasks finds it. Every round and
    /// every ruling comes through here.
    pub(crate) fn record_decision(&mut self, path: &Path, decision: Decision, outcome: Outcome) {
        self.unsaved.decisions.push(StoredDecision {
            root: self.root(),
            has_dissent: decision.has_dissent(),
            body: encoded(&decision.abridged()),
        });
        let at = decision.at;
        let opening = Opening {
            step: Some(decision.step.as_str().into()),
            intent: Intent::Count(Arc::new(decision)),
            at,
            deadline: None,
        };
        self.open(path, opening);
        self.close(path, outcome, false, at);
    }

    pub(crate) fn has_unsaved_decisions(&self) -> bool {
        !self.unsaved.decisions.is_empty()
    }

    /// The count at `path`.
    pub(crate) fn decision(&self, path: &Path) -> Option<Arc<Decision>> {
        match &self.journal.entry(path)?.opening.intent {
            Intent::Count(decision) => Some(Arc::clone(decision)),
            _ => None,
        }
    }

    /// Counts again by the ruling on an undecided `item`, which has the last round in the place
    /// before it, and gets this count in the place after it.
    pub(super) fn record_ruling(&mut self, item: &Path, ruling: Ruling, at: Timestamp) {
        let last = item.previous().and_then(|path| self.decision(&path));
        if let (Some(last), Some(path)) = (last, item.next()) {
            let ruled = Decision {
                ruling: Some(ruling),
                at,
                ..Decision::clone(&last)
            };
            self.record_decision(&path, ruled.recounted(), Outcome::Done(Default::default()));
        }
    }
}
