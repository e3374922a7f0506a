//! A task's dealings with its parent and its children.

use crosstie_a2a::{Message, TaskState, Timestamp};

use super::Machine;
use crate::journal::{Intent, Mark, Opening, Origin, Outcome, Parent, Path, Record};
use crate::signal::{Report, Signal, Start};
use crate::store::SignalId;
use crate::{Failure, TaskId};

impl Machine {
    /// Opens an [`Intent::Child`]. The child is started by the same commit.
    pub(crate) fn open_child(
        &mut self,
        path: &Path,
        opening: Opening,
        message: Message,
        key: String,
        mark: Mark,
    ) {
        if let Intent::Child { agent, task } = &opening.intent {
            let parent = Parent {
                task: self.head.id,
                path: path.clone(),
                root: self.root(),
                key,
                agents: self.chain(),
                mark,
            };
            let start = Start {
                agent: agent.clone(),
                context_id: match message.context_id.is_empty() {
                    true => self.head.context_id.clone(),
                    false => message.context_id.clone(),
                },
                origin: Origin {
                    caller: self.origin.caller.clone(),
                    definition: None,
                    parent: Some(parent),
                    depth: self.origin.depth + 1,
                    trace: (self.origin.trace.as_ref()).map(|it| it.of_task(self.head.id).into()),
                },
                message,
            };
            self.unsaved
                .signals_sent
                .push((*task, Signal::Start(Box::new(start))));
        }
        self.open(path, opening);
    }

    /// How far a peer's words may have reached the task.
    pub(crate) fn mark(&self) -> Mark {
        match self.origin.parent.as_ref().map(|parent| parent.mark) {
            Some(mark) if mark != Mark::Clean => mark,
            _ if self.journal.is_exposed => Mark::Exposed,
            _ => Mark::Clean,
        }
    }

    /// Notes that the task may hold a peer's words.
    pub(crate) fn expose(&mut self) {
        if !self.journal.is_exposed {
            self.record(Record::Exposed);
        }
    }

    /// The children that had not ended when the task last heard of them.
    pub(crate) fn open_children(&self) -> Vec<TaskId> {
        let open = self.journal.open_from(&Path::default()).into_iter();
        open.filter_map(|(_, intent)| match intent {
            Intent::Child { task, .. } => Some(task),
            _ => None,
        })
        .collect()
    }

    /// A question goes up with what the task has made so far, since it may be about that.
    pub(super) fn report_wait(&mut self, mut wait: Option<crate::journal::Wait>) {
        let question = wait
            .as_mut()
            .filter(|wait| wait.state == TaskState::InputRequired);
        if let (Some(question), Some(_)) = (question, &self.origin.parent) {
            question
                .content
                .parts
                .extend(crate::event::result(&self.events).parts);
        }
        self.report(Report::Waiting(wait));
    }

    pub(super) fn report(&mut self, report: Report) {
        if let Some(parent) = &self.origin.parent {
            let path = parent.path.clone();
            self.unsaved
                .signals_sent
                .push((parent.task, Signal::Report { path, report }));
        }
    }

    /// Takes in a signal from another task.
    pub(crate) fn take_signal(&mut self, id: SignalId, signal: Signal, now: Timestamp) {
        self.unsaved.signals_taken.push(id);
        if self.is_terminal() {
            return;
        }
        match signal {
            Signal::Start(_) => {}
            Signal::Kept(entry) => self.supply(&entry, now),
            Signal::Answer { question, message } => {
                // The question may have timed out while its answer was on the way.
                if self
                    .journal
                    .first_wait()
                    .is_some_and(|(_, wait)| wait.id == question)
                {
                    self.answer(message, now);
                }
            }
            Signal::Cancel => self.cancel("Canceled by the task that delegated it.", now),
            Signal::Report { path, report } => self.take_report(path, report, now),
        }
    }

    fn take_report(&mut self, path: Path, report: Report, now: Timestamp) {
        let entry = self
            .journal
            .entry(&path)
            .filter(|entry| entry.closing.is_none());
        let Some(Intent::Child { agent, .. }) = entry.map(|entry| &entry.opening.intent) else {
            return;
        };
        let is_stopped = self.journal.is_stopped(&path);
        match report {
            Report::Progress(_) | Report::Waiting(_) if is_stopped => {}
            Report::Progress(text) => self.progress(text, now),
            Report::Waiting(wait) => self.record(Record::Surfaced(path, wait)),
            Report::Ended {
                state,
                content,
                wrote,
                is_permanent,
                is_exposed,
            } => {
                let reason = || format!("agent {agent} ended as {state}: {}", content.text());
                let outcome = match state {
                    TaskState::Completed => Outcome::Done(content),
                    TaskState::Canceled if is_stopped => Outcome::Failed(Failure::stopped()),
                    TaskState::Failed if !wrote && !is_permanent => {
                        Outcome::Failed(Failure::transient(reason()))
                    }
                    _ => Outcome::Failed(Failure::permanent(reason())),
                };
                if is_exposed {
                    self.expose();
                }
                self.close(&path, outcome, wrote, now);
            }
        }
    }
}
