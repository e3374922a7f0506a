//! Which of a task's doings go to the audit log. They are read off its journal, so no route to a
//! callee can leave them out.

use crosstie_a2a::{TaskState, Timestamp};

use super::Machine;
use crate::audit::{Ending, Event, Place, Record as AuditRecord, Subject};
use crate::journal::{Closing, Intent, Outcome, Path, Record};
use crate::{Effect, Failure, FailureKind, ItemId, RECEIPT_TYPE};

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

    /// The task is ending. That ends the calls which still run, and those that got only a receipt.
    pub(super) fn audit_open_calls(
        &mut self,
        state: TaskState,
        failure: Option<&Failure>,
        at: Timestamp,
    ) {
        let mut events = Vec::new();
        for (path, entry) in self.journal.entries() {
            let Some(Event::Call { path, callee, .. }) = of_opening(path, &entry.opening.intent)
            else {
                continue;
            };
            let ending = match (&entry.closing, failure) {
                (Some(closing), _) if !is_receipt(&closing.outcome) => continue,
                (Some(_), _) if state == TaskState::Completed => Ending::Done,
                // The note is taken back once the other side has said how it ended.
                (Some(_), Some(failure)) if self.journal.note.is_none() => {
                    Ending::Failed(failure.reason.clone())
                }
                _ => Ending::Unknown("its task ended while it was running".into()),
            };
            events.push(Event::Outcome {
                path,
                callee,
                ending,
            });
        }
        events.into_iter().for_each(|event| self.audit(event, at));
    }

    fn of_closing(&self, path: &Path, closing: &Closing) -> Option<Event> {
        match &self.journal.entry(path)?.opening.intent {
            Intent::Call { .. } if is_receipt(&closing.outcome) => None,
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

fn is_receipt(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Done(result) if matches!(&result.parts[..], [part] if part.media_type == RECEIPT_TYPE))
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
