//! What the caller sees: statuses, artifacts and the end.

use crosstie_a2a::{Artifact, Message, Role, TaskState, TaskStatus, Timestamp};

use super::Machine;
use crate::event::{self, Event};
use crate::journal::{Intent, Mark, Path, Record};
use crate::outbox::{Letter, Matter};
use crate::signal::{Report, Signal};
use crate::{Chunk, Content, Failure, FailureKind, ItemId, ItemKind, RESULT, secrets};

/// How much of the progress that came during a question is told after it.
const MOST_HELD: usize = 16;

/// Every status is kept, so a callee that never stops reporting would fill the memory and the disk.
const MOST_PROGRESS_BYTES: usize = 16 << 20;

/// About what a status takes up besides its text.
const STATUS_BYTES: usize = 512;

const NO_MORE_PROGRESS: &str = "This task has reported too much progress; the rest is left out.";

impl Machine {
    /// Brings the status up to date.
    pub(crate) fn refresh(&mut self, now: Timestamp) {
        self.show_wait(now);
        self.tell_held(now);
    }

    fn tell_held(&mut self, now: Timestamp) {
        let wait = self.journal.first_wait();
        if wait.is_none_or(|(_, wait)| wait.state != TaskState::InputRequired) {
            for text in std::mem::take(&mut self.held) {
                self.show(Some(text), now);
            }
        }
    }

    /// Brings the status in line with what the task waits for.
    pub(super) fn show_wait(&mut self, now: Timestamp) {
        let wait = self.journal.first_wait().map(|(_, wait)| wait);
        let is_current = self.head.state != TaskState::Submitted
            && self.shown.as_ref() == wait.map(|wait| &wait.id);
        if !is_current && !self.is_terminal() {
            self.show(None, now);
        }
    }

    /// Tells the caller what the task is doing.
    pub(crate) fn progress(&mut self, text: String, now: Timestamp) {
        if self.is_terminal() || self.progress_bytes > MOST_PROGRESS_BYTES {
            return;
        }
        self.progress_bytes += text.len() + STATUS_BYTES;
        let text = match self.progress_bytes > MOST_PROGRESS_BYTES {
            true => NO_MORE_PROGRESS.into(),
            false => secrets::masked(text),
        };
        match self.journal.first_wait() {
            // A client that saw the question a second time might answer it a second time.
            Some((_, wait)) if wait.state == TaskState::InputRequired => {
                self.show_wait(now);
                self.events.push(Event::Held(text.clone()));
                self.hold(text.clone());
            }
            _ => {
                self.tell_held(now);
                self.show(Some(text.clone()), now);
            }
        }
        self.report(Report::Progress(text));
    }

    pub(super) fn hold(&mut self, text: String) {
        if self.held.len() == MOST_HELD {
            self.held.pop_front();
        }
        self.held.push_back(text);
    }

    fn show(&mut self, progress: Option<String>, now: Timestamp) {
        let wait = self.journal.first_wait().map(|(_, wait)| wait.clone());
        let id = wait.as_ref().map(|wait| wait.id.clone());
        if self.shown != id {
            self.shown = id;
            self.report_wait(wait.clone());
        }
        match wait {
            Some(wait) => {
                let message = agent_message(wait.id, wait.content);
                self.set_status(wait.state, Some(message), progress, now);
            }
            None => {
                let message = progress.map(|text| self.status_message(text));
                self.set_status(TaskState::Working, message, None, now);
            }
        }
    }

    fn status_message(&self, text: String) -> Message {
        agent_message(format!("{}-{}", self.head.id, self.seq() + 1), text.into())
    }

    fn set_status(
        &mut self,
        state: TaskState,
        message: Option<Message>,
        progress: Option<String>,
        now: Timestamp,
    ) {
        self.head.state = state;
        self.head.updated_at = self.head.updated_at.max(now);
        let status = TaskStatus {
            state,
            message,
            timestamp: Some(self.head.updated_at),
        };
        self.events.push(Event::Status { status, progress });
    }

    /// Counts the `number`th status or artifact of a branch. It is new unless a replay repeats it.
    pub(crate) fn is_new_emission(&mut self, branch: &Path, number: u64) -> bool {
        let is_new = number > self.journal.emitted(branch);
        if is_new {
            self.journal
                .apply(self.head.id, Record::Emitted(branch.clone(), number));
            self.unsaved.emitters.insert(branch.clone());
        }
        is_new
    }

    pub(crate) fn put_artifact(&mut self, name: &str, mut content: Content, chunk: Chunk) {
        if self.is_terminal() || content.is_empty() {
            return;
        }
        secrets::mask_parts(&mut content.parts);
        // Clients drop a chunk that extends an artifact which they have not seen.
        let is_known = self.artifact_ids.contains(name);
        if !is_known {
            self.artifact_ids.insert(name.into());
        }
        self.events.push(Event::Artifact {
            artifact: Artifact {
                artifact_id: name.into(),
                name: name.into(),
                parts: content.parts,
                ..Artifact::default()
            },
            append: is_known && matches!(chunk, Chunk::Next | Chunk::Last),
            last_chunk: matches!(chunk, Chunk::Whole | Chunk::Last),
        });
    }

    /// Ends the task with what its agent returned.
    pub(crate) fn finish(&mut self, result: Result<Content, Failure>, now: Timestamp) {
        self.tell_held(now);
        match result {
            Ok(content) => {
                let is_reply = self.wants_to_reply && !content.is_empty() && self.can_reply();
                self.put_artifact(RESULT, content, Chunk::Whole);
                self.events.extend(is_reply.then_some(Event::Replied));
                self.end(TaskState::Completed, None, now);
            }
            Err(failure) => {
                let state = match failure.kind {
                    FailureKind::Rejected => TaskState::Rejected,
                    _ => TaskState::Failed,
                };
                let is_blank = failure.reason.trim().is_empty();
                let reason = if is_blank {
                    "the agent gave no reason".into()
                } else {
                    failure.reason
                };
                self.end(state, Some(Failure { reason, ..failure }), now);
            }
        }
    }

    /// Gives the task its one permanent outcome, and calls off whatever it still waits for.
    pub(super) fn end(&mut self, state: TaskState, failure: Option<Failure>, now: Timestamp) {
        if self.is_terminal() {
            return;
        }
        self.audit_open_calls(state, failure.as_ref(), now);
        let unknown =
            |callee: &str| format!("Whether the call to {callee} took effect is unknown.");
        let is_permanent = (failure.as_ref()).is_some_and(|it| it.kind == FailureKind::Permanent);
        let mut lines: Vec<_> = failure.into_iter().map(|it| it.reason).collect();
        lines.extend(self.journal.unreported_writes().map(unknown));
        for (path, intent) in self.journal.open_from(&Path::default()) {
            if matches!(intent, Intent::Item { .. }) {
                self.unsaved
                    .items_closed
                    .push(ItemId::of(self.head.id, &path));
            }
            self.call_off(&path, now);
            let in_doubt = match intent {
                Intent::Child { task, .. } => {
                    self.unsaved.signals_sent.push((task, Signal::Cancel));
                    continue;
                }
                Intent::Call {
                    callee,
                    effect: Some(effect),
                    ..
                } if !effect.is_repeatable() && !self.journal.is_resting(&path) => callee,
                Intent::Item {
                    kind: ItemKind::UnknownOutcome,
                    callee,
                    ..
                } => callee,
                _ => continue,
            };
            lines.push(unknown(&in_doubt));
        }
        if let Some(note) = self.journal.note.clone() {
            let agent = self.head.agent.clone();
            self.unsaved.letters.push(Letter {
                task: self.head.id,
                at: now,
                matter: Matter::Parting { agent, note },
            });
        }
        let text = secrets::masked(lines.join("\n"));
        if self.origin.parent.is_some() {
            let content = match state {
                TaskState::Completed => event::result(&self.events),
                _ => text.clone().into(),
            };
            let wrote = self.journal.wrote_from(&Path::default());
            self.report(Report::Ended {
                state,
                content,
                wrote,
                is_permanent,
                is_exposed: self.mark() != Mark::Clean,
            });
        }
        self.shown = None;
        self.held.clear();
        let message = (!text.is_empty()).then(|| self.status_message(text));
        self.set_status(state, message, None, now);
    }
}

fn agent_message(message_id: String, content: Content) -> Message {
    Message {
        message_id,
        role: Role::Agent,
        parts: content.parts,
        ..Message::default()
    }
}
