//! Which of a task's doings go to the audit log. They are read off its journal, so no route to a
//! callee can leave them out.

use crosstie_a2a::Timestamp;

use super::Machine;
use crate::audit::{Ending, Event, Place, Record as AuditRecord, Subject};
use crate::journal::{Closing, Intent, Outcome, Path, Record};
use crate::{Effect, FailureKind, ItemId};

impl Machine {
    /// Adds a record to the audit log, in the task's next commit.
    pub(crate) fn audit(&mut self, event: Event, at: Timestamp) {
        let task = Some(Place {
            id: self.head.id,
            root_id: self.root(),
            agents: self.chain(),
            caller: self.head.owner.clone(),
        });
        self.unsaved
            .audit
            .push(AuditRecord { at, task, event }.encode());
    }

    /// Call it before the journal takes the record.
    pub(super) fn audit_if_due(&mut self, record: &Record) {
        let (event, at) = match record {
            Record::Opened(path, opening) => (of_opening(path, &opening.intent), opening.at),
            Record::Closed(path, closing) => (self.of_closing(path, closing), closing.at),
            _ => return,
        };
        if let Some(event) = event {
            self.audit(event, at);
        }
    }

    /// The task is ending, so the calls that still run will never be closed.
    pub(super) fn audit_running_calls(&mut self, at: Timestamp) {
        for (path, intent) in self.journal.open_from(&Path::default()) {
            if let Some(Event::Call { callee, .. }) = of_opening(&path, &intent) {
                let ending = Ending::Unknown("its task ended while it was running".into());
                self.audit(
                    Event::Outcome {
                        path,
                        callee,
                        ending,
                    },
                    at,
                );
            }
        }
    }

    fn of_closing(&self, path: &Path, closing: &Closing) -> Option<Event> {
        match &self.journal.entry(path)?.opening.intent {
            Intent::Call {
                callee,
                effect: Some(Effect::Irreversible),
                ..
            } => Some(Event::Outcome {
                path: path.clone(),
                callee: callee.clone(),
                ending: match &closing.outcome {
                    Outcome::Failed(failure) => Ending::Failed(failure.reason.clone()),
                    Outcome::Unknown(why) => Ending::Unknown(why.clone()),
                    _ => Ending::Done,
                },
            }),
            Intent::Item {
                kind,
                callee,
                arguments,
                ..
            } => {
                let item = Subject {
                    id: ItemId::of(self.head.id, path),
                    kind: *kind,
                    callee: callee.clone(),
                    arguments: arguments.clone(),
                };
                match &closing.outcome {
                    Outcome::Ruled(ruling) => Some(Event::Ruling {
                        item,
                        ruling: ruling.clone(),
                    }),
                    Outcome::Failed(failure) if failure.kind != FailureKind::Stopped => {
                        Some(Event::Expiry(item))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

fn of_opening(path: &Path, intent: &Intent) -> Option<Event> {
    match intent {
        Intent::Count(decision) => Some(Event::Decision(decision.abridged())),
        Intent::Call {
            callee,
            arguments,
            effect: Some(Effect::Irreversible),
            ..
        } => Some(Event::Call {
            path: path.clone(),
            callee: callee.clone(),
            arguments: arguments.clone(),
        }),
        _ => None,
    }
}
