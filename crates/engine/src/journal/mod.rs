//! What a task has done and what it waits for.

mod dialogue;
mod path;
mod record;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crosstie_a2a::{Json, TaskState, Timestamp, Version};
pub use path::Path;
pub use record::{Checkpoint, Closing, Intent, Opening, Outcome};
pub(crate) use record::{Mark, Move, Origin, Parent, Record, Request, Wait};

use crate::{Failure, ItemId, ItemKind, TaskId, Usage};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub(crate) opening: Opening,
    pub(crate) closing: Option<Closing>,
    /// Its key in `Journal::waits`, while it makes the task wait.
    turn: Option<Turn>,
}

/// Questions come before other waits, and each kind is put in order of arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Question(u64),
    Other(u64),
}

/// The records of one task, added up and indexed.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Journal {
    entries: BTreeMap<Path, Entry>,
    open: BTreeSet<Path>,
    waits: BTreeMap<Turn, (Path, Wait)>,
    turns: u64,
    /// The open children that wait for nobody.
    working_children: BTreeSet<Path>,
    deadlines: BTreeSet<(Timestamp, Path)>,
    stopped: HashMap<Path, Failure>,
    wrote: BTreeSet<Path>,
    emitted: HashMap<Path, u64>,
    dialogues: BTreeMap<Path, dialogue::Dialogue>,
    pub(crate) restarts: Vec<Timestamp>,
    pub(crate) webhooks: BTreeMap<String, (Version, u64)>,
    pub(crate) note: Option<Json>,
    pub(crate) usage: BTreeMap<Path, Usage>,
    pub(crate) moves: Vec<(Move, Timestamp)>,
    pub(crate) is_announced: bool,
    pub(crate) is_exposed: bool,
    pub(crate) is_collected: bool,
}

impl Journal {
    pub(crate) fn apply(&mut self, task: TaskId, record: Record) {
        match record {
            Record::Began(_) => {}
            Record::Webhook(id, Some(webhook)) => drop(self.webhooks.insert(id, webhook)),
            Record::Webhook(id, None) => drop(self.webhooks.remove(&id)),
            Record::Note(note) => self.note = note,
            Record::Used(path, usage) => *self.usage.entry(path).or_default() += usage,
            Record::Moved(made, at) => self.moves.push((made, at)),
            Record::Collected => self.is_collected = true,
            Record::Exposed => self.is_exposed = true,
            Record::Announced => self.is_announced = true,
            Record::Restarted(at) => self.restarts.push(at),
            Record::Opened(path, opening) => self.open(task, path, opening),
            Record::Closed(path, closing) => self.close(path, closing),
            Record::Surfaced(path, wait) => {
                match wait {
                    Some(_) => self.working_children.remove(&path),
                    None => self.working_children.insert(path.clone()),
                };
                self.set_wait(&path, wait);
            }
            Record::Checkpoint(path, checkpoint) => self.set_checkpoint(path, checkpoint),
            Record::Answered(path, answer, at) => self.take_answer(path, answer, at),
            Record::Emitted(path, count) => {
                self.emitted.insert(path, count);
            }
        }
    }

    fn open(&mut self, task: TaskId, path: Path, opening: Opening) {
        let wait = own_wait(task, &path, &opening.intent);
        match &opening.intent {
            Intent::Call {
                effect: Some(effect),
                ..
            } if !effect.is_repeatable() => {
                self.wrote.insert(path.clone());
            }
            Intent::Child { .. } => {
                self.wrote.insert(path.clone());
                self.working_children.insert(path.clone());
            }
            _ => {}
        }
        self.deadlines
            .extend(opening.deadline.map(|at| (at, path.clone())));
        self.open.insert(path.clone());
        let entry = Entry {
            opening,
            closing: None,
            turn: None,
        };
        self.entries.insert(path.clone(), entry);
        self.set_wait(&path, wait);
    }

    fn close(&mut self, path: Path, closing: Closing) {
        self.set_wait(&path, None);
        self.open.remove(&path);
        self.dialogues.remove(&path);
        self.working_children.remove(&path);
        if !closing.wrote {
            self.wrote.remove(&path);
        }
        let Some(entry) = self.entries.get_mut(&path) else {
            return;
        };
        if let Some(deadline) = entry.opening.deadline {
            self.deadlines.remove(&(deadline, path.clone()));
        }
        if let (Intent::Scope, Outcome::Failed(failure)) = (&entry.opening.intent, &closing.outcome)
        {
            self.stopped.insert(path, failure.clone());
        }
        entry.closing = Some(closing);
    }

    fn set_wait(&mut self, path: &Path, wait: Option<Wait>) {
        let Some(entry) = self.entries.get_mut(path) else {
            return;
        };
        if let Some(turn) = entry.turn.take() {
            self.waits.remove(&turn);
        }
        if let Some(wait) = wait {
            self.turns += 1;
            let turn = match wait.state {
                TaskState::InputRequired => Turn::Question(self.turns),
                _ => Turn::Other(self.turns),
            };
            entry.turn = Some(turn);
            self.waits.insert(turn, (path.clone(), wait));
        }
    }

    pub(crate) fn entry(&self, path: &Path) -> Option<&Entry> {
        self.entries.get(path)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&Path, &Entry)> {
        self.entries.iter()
    }

    pub(crate) fn outcome(&self, path: &Path) -> Option<&Outcome> {
        Some(&self.entry(path)?.closing.as_ref()?.outcome)
    }

    pub(crate) fn is_open(&self, path: &Path) -> bool {
        self.open.contains(path)
    }

    /// The entries at and beneath `path` that have not ended.
    pub(crate) fn open_from(&self, path: &Path) -> Vec<(Path, Intent)> {
        if self.open.is_empty() {
            return Vec::new();
        }
        let paths = self.open.range(path.and_beneath());
        paths
            .map(|path| (path.clone(), self.entries[path].opening.intent.clone()))
            .collect()
    }

    pub(crate) fn has_entries_from(&self, path: &Path) -> bool {
        self.entries.range(path.and_beneath()).next().is_some()
    }

    /// Whether a new entry fits at `path`: nothing is beneath it, and the nearest above is a scope.
    pub(crate) fn has_room_at(&self, path: &Path) -> bool {
        let indexes = path.indexes();
        let mut above = (0..indexes.len()).filter_map(|depth| self.entries.get(&indexes[..depth]));
        self.entries.is_empty()
            || above
                .next_back()
                .is_none_or(|entry| entry.opening.intent == Intent::Scope)
                && !self.has_entries_from(path)
    }

    /// The callees of the writes whose outcome is unknown, and that nobody has been asked about.
    pub(crate) fn unreported_writes(&self) -> impl Iterator<Item = &str> {
        self.wrote.iter().filter_map(|path| {
            let Intent::Call { callee, .. } = &self.entry(path)?.opening.intent else {
                return None;
            };
            // The gate gives each attempt's inbox item the place after it.
            let is_unreported = matches!(self.outcome(path)?, Outcome::Unknown(_))
                && self.entry(&path.next()?).is_none();
            is_unreported.then_some(callee.as_str())
        })
    }

    /// Whether anything at or beneath `path` may have done what must not be repeated.
    pub(crate) fn wrote_from(&self, path: &Path) -> bool {
        self.wrote.range(path.and_beneath()).next().is_some()
    }

    /// The callees and agents at or beneath `path` that may have done so.
    pub(crate) fn written_from(&self, path: &Path) -> impl Iterator<Item = &str> {
        let written = self.wrote.range(path.and_beneath());
        written.filter_map(|path| match &self.entry(path)?.opening.intent {
            Intent::Call { callee: name, .. } | Intent::Child { agent: name, .. } => Some(&**name),
            _ => None,
        })
    }

    /// Whether anything at or beneath `path` waits for a person, or has been in the inbox.
    pub(crate) fn has_waited_from(&self, path: &Path) -> bool {
        self.entries.range(path.and_beneath()).any(|(_, entry)| {
            let intent = &entry.opening.intent;
            entry.turn.is_some() || matches!(intent, Intent::Item { .. } | Intent::Credential(_))
        })
    }

    /// The wait that the task shows.
    pub(crate) fn first_wait(&self) -> Option<&(Path, Wait)> {
        self.waits.values().next()
    }

    pub(crate) fn has_working_children(&self) -> bool {
        !self.working_children.is_empty()
    }

    pub(crate) fn first_deadline(&self) -> Option<&(Timestamp, Path)> {
        self.deadlines.first()
    }

    /// Why the scope at exactly this place stopped.
    pub(crate) fn scope_failure(&self, scope: &Path) -> Option<&Failure> {
        self.stopped.get(scope)
    }

    /// Whether a scope above this place has stopped.
    pub(crate) fn is_stopped(&self, path: &Path) -> bool {
        let indexes = path.indexes();
        !self.stopped.is_empty()
            && (0..indexes.len()).any(|depth| self.stopped.contains_key(&indexes[..depth]))
    }

    pub(crate) fn emitted(&self, branch: &Path) -> u64 {
        self.emitted.get(branch).copied().unwrap_or(0)
    }
}

fn own_wait(task: TaskId, path: &Path, intent: &Intent) -> Option<Wait> {
    let (state, content) = match intent {
        Intent::Credential(need) => (TaskState::AuthRequired, need.message.as_str().into()),
        Intent::Question(question) => (TaskState::InputRequired, question.clone()),
        Intent::Item {
            kind,
            callee,
            reason,
            ..
        } => {
            let need = match kind {
                ItemKind::Approval => "approve",
                ItemKind::UnknownOutcome | ItemKind::Undecided => "settle",
            };
            let text = ItemId::of(task, path).announce(need, callee, reason);
            (TaskState::AuthRequired, text.into())
        }
        _ => return None,
    };
    let id = format!("{task}-{path}-wait");
    Some(Wait {
        state,
        id,
        content,
        ends_at_message: false,
    })
}
