//! Opening and closing entries of the journal: by the agent, by deadlines and by a restart.

use crosstie_a2a::{Json, TaskState, Timestamp};

use super::Machine;
use crate::journal::{Closing, Intent, Move, Opening, Outcome, Path, Record, Wait};
use crate::signal::Signal;
use crate::store::Awaited;
use crate::{Content, Failure, Item, ItemId, ItemKind, Usage, event, secrets};

/// What becomes of a running call that must not be repeated, when its scope stops.
#[derive(Clone, Copy, PartialEq)]
enum Writes {
    /// It runs to its end, so that its outcome is known.
    Finish,
    /// It is out of time too.
    Abandon,
}

impl Machine {
    pub(crate) fn open(&mut self, path: &Path, mut opening: Opening) {
        secrets::mask_intent(&mut opening.intent);
        if let Intent::Credential(need) = &opening.intent {
            self.unsaved.awaited.push(Awaited {
                name: need.entry.clone(),
                version: need.version,
                signal: event::encoded(&Signal::Kept(need.entry.clone())),
            });
        }
        if let Intent::Item {
            kind,
            callee,
            arguments,
            reason,
            by,
        } = &opening.intent
        {
            let item = Item {
                id: ItemId::of(self.head.id, path),
                kind: *kind,
                task_id: self.head.id,
                root_task_id: self.root(),
                agents: self.chain(),
                caller: self.head.owner.clone(),
                callee: callee.clone(),
                arguments: arguments.clone(),
                reason: reason.clone(),
                by: by.clone(),
                created_at: opening.at,
                expires_at: opening.deadline,
                path: path.clone(),
                decisions: Default::default(),
            };
            self.unsaved.items_opened.push(item);
        }
        self.record(Record::Opened(path.clone(), opening));
    }

    /// Ends an entry, unless it has already ended: the first outcome stands.
    pub(crate) fn close(&mut self, path: &Path, mut outcome: Outcome, wrote: bool, at: Timestamp) {
        let Some(entry) = self
            .journal
            .entry(path)
            .filter(|entry| entry.closing.is_none())
        else {
            return;
        };
        let ruling_on_decision = match (&entry.opening.intent, &outcome) {
            (
                Intent::Item {
                    kind: ItemKind::Undecided,
                    ..
                },
                Outcome::Ruled(it),
            ) => Some(it.clone()),
            _ => None,
        };
        if matches!(entry.opening.intent, Intent::Item { .. }) {
            self.unsaved
                .items_closed
                .push(ItemId::of(self.head.id, path));
        }
        self.call_off(path, at);
        secrets::mask_outcome(&mut outcome);
        self.record(Record::Closed(path.clone(), Closing { outcome, at, wrote }));
        self.ended.push(path.clone());
        if let Some(ruling) = ruling_on_decision {
            self.record_ruling(path, ruling, at);
        }
    }

    /// Ends the waits for an entry of the keyring, so that their calls are tried again.
    pub(super) fn supply(&mut self, entry: &str, now: Timestamp) {
        for (path, intent) in self.journal.open_from(&Path::default()) {
            if matches!(intent, Intent::Credential(need) if need.entry == entry) {
                self.close(&path, Outcome::Done(Content::default()), false, now);
            }
        }
    }

    /// Notes what the running call or step at `path` waits for.
    pub(crate) fn surface(&mut self, path: &Path, mut wait: Option<Wait>) {
        if let Some(wait) = &mut wait {
            secrets::mask_parts(&mut wait.content.parts);
        }
        if self.journal.is_open(path) {
            self.record(Record::Surfaced(path.clone(), wait));
        }
    }

    pub(crate) fn add_usage(&mut self, path: &Path, usage: Usage) {
        self.record(Record::Used(path.clone(), usage));
    }

    pub(crate) fn note_move(&mut self, made: Move, now: Timestamp) {
        self.record(Record::Moved(made, now));
    }

    pub(crate) fn leave_note(&mut self, note: Option<Json>) {
        if self.journal.note != note {
            self.record(Record::Note(note));
        }
    }

    /// Fails the scope at `scope` because one of its branches did.
    pub(crate) fn stop(&mut self, scope: &Path, failure: Failure, now: Timestamp) {
        self.stop_scope(scope, failure, Writes::Finish, now);
    }

    /// Stops the scope of a program's subcalls, when nobody is left to see them through or to act
    /// on a ruling. Only its children stay open, until they report.
    pub(crate) fn abandon(&mut self, scope: &Path, now: Timestamp) {
        let why = "the program was interrupted";
        self.stop(scope, Failure::permanent(why), now);
        for (path, intent) in self.journal.open_from(scope) {
            match intent {
                Intent::Child { .. } => {}
                Intent::Call { .. } => self.close(&path, Outcome::Unknown(why.into()), true, now),
                _ => self.close(&path, Outcome::Failed(Failure::stopped()), false, now),
            }
        }
    }

    fn stop_scope(&mut self, scope: &Path, failure: Failure, writes: Writes, now: Timestamp) {
        if !self.journal.is_open(scope) {
            return;
        }
        self.close(scope, Outcome::Failed(failure), false, now);
        for (path, intent) in self.journal.open_from(scope) {
            match intent {
                Intent::Call {
                    effect: Some(effect),
                    ..
                } if !effect.is_repeatable() && !self.journal.is_resting(&path) => {
                    if writes == Writes::Abandon {
                        let reason = "its step ran out of time while it was running";
                        self.close(&path, Outcome::Unknown(reason.into()), true, now);
                    }
                }
                // The entry ends when the child reports, which also tells us whether it wrote.
                Intent::Child { task, .. } => {
                    self.unsaved.signals_sent.push((task, Signal::Cancel));
                    self.record(Record::Surfaced(path, None));
                }
                // An effect that may have happened is never forgotten.
                Intent::Item {
                    kind: ItemKind::UnknownOutcome,
                    ..
                }
                | Intent::Scope => {}
                _ => self.close(&path, Outcome::Failed(Failure::stopped()), false, now),
            }
        }
    }

    /// Ends every entry whose deadline has passed.
    pub(crate) fn tick(&mut self, now: Timestamp) {
        while !self.is_terminal()
            && let Some((deadline, path)) = self.journal.first_deadline().cloned()
            && deadline <= now
            && let Some(entry) = self.journal.entry(&path)
        {
            let allowed = humantime::format_duration(deadline.since(entry.opening.at));
            match &entry.opening.intent {
                Intent::Scope => {
                    let failure = Failure::transient(format!("timed out after {allowed}"));
                    self.stop_scope(&path, failure, Writes::Abandon, now);
                }
                Intent::Item { callee, .. } => {
                    let reason = format!("the approval of {callee} expired after {allowed}");
                    self.close(
                        &path,
                        Outcome::Failed(Failure::permanent(reason)),
                        false,
                        now,
                    );
                }
                _ => self.close(&path, Outcome::Done(Content::default()), false, now),
            }
        }
    }

    /// Notes that the server stopped while the task ran: no call that was running will answer,
    /// unless it has left a checkpoint.
    pub(crate) fn restart(&mut self, now: Timestamp) {
        self.record(Record::Restarted(now));
        for (path, intent) in self.journal.open_from(&Path::default()) {
            let wrote = match intent {
                Intent::Call { .. } if self.journal.checkpoint(&path).is_some() => {
                    // Its callee finds out again whether it lacks a credential.
                    let wait = self.journal.wait_at(&path);
                    if wait.is_some_and(|it| {
                        it.state == TaskState::AuthRequired && !it.ends_at_message
                    }) {
                        self.surface(&path, None);
                    }
                    continue;
                }
                Intent::Call { effect, .. } => effect.is_some_and(|effect| !effect.is_repeatable()),
                Intent::Step(_) => false,
                _ => continue,
            };
            let reason = "the server stopped while it was running";
            self.close(&path, Outcome::Unknown(reason.into()), wrote, now);
        }
    }
}
