//! What a callee can do inside a call that is more than one request: ask the task's caller, and
//! leave a checkpoint from which the call is taken up again.

use std::future::Future;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crosstie_a2a::{Json, TaskState, Timestamp};

use super::Context;
use crate::journal::{Checkpoint, Intent, Wait};
use crate::machine::Machine;
use crate::runtime::Release;
use crate::{Content, Effect, Failure};

/// What a callee asks the task's caller.
pub struct Question {
    /// What the caller is shown.
    pub content: Content,
    /// Whether the caller is to act elsewhere and then say so. That is auth-required, and any other
    /// question is input-required.
    pub is_errand: bool,
    /// Whether the callee also waits for something else, so that the task must stay in memory.
    pub is_watched: bool,
}

impl Context {
    /// Inside a call: says from where it can be taken up again. While it has a checkpoint, a call
    /// outlives the server, and its callee gets that as [`Call::checkpoint`](crate::Call).
    ///
    /// Before a request that must not be repeated, take it back and wait until that is
    /// [`stored`](Self::stored).
    pub fn checkpoint(&self, checkpoint: Option<Checkpoint>) {
        self.0.questions.store(0, Ordering::Relaxed);
        let path = &self.0.path;
        self.0.run.update(|it| it.set_checkpoint(path, checkpoint));
    }

    /// Waits until all that the task has done is on disk.
    pub async fn stored(&self) {
        self.0.run.committed().await;
    }

    /// Inside a call or a [`watch`](Self::watch): asks the caller, whose next message is the result.
    /// The call's timeout does not run meanwhile. Dropping the future withdraws the question.
    ///
    /// With a checkpoint the task leaves memory. When the call is taken up, it must ask the same
    /// questions in the same order, and gets the answers that they have had.
    pub async fn ask_within(&self, question: Question) -> Result<Content, Failure> {
        let (run, path) = (&self.0.run, &self.0.path);
        let number = self.0.questions.fetch_add(1, Ordering::Relaxed);
        let (changes, can_leave, is_call) = run.read(|Machine { journal, .. }| {
            let intent = journal.entry(path).map(|entry| &entry.opening.intent);
            (
                journal.dialogue(path).map_or(0, |it| it.changes),
                journal.checkpoint(path).is_some() && !question.is_watched,
                matches!(intent, Some(Intent::Call { .. })),
            )
        });
        let id = format!("{}-{path}-wait-{changes}-{number}", self.id());
        let _open = OpenQuestion(self, &id);
        let wait = Wait {
            state: match question.is_errand {
                true => TaskState::AuthRequired,
                false => TaskState::InputRequired,
            },
            id: id.clone(),
            content: question.content,
            ends_at_message: question.is_errand,
        };
        run.update(|machine| machine.ask_within(path, wait));
        let release = match can_leave {
            true => Release::Memory,
            false => Release::Drain,
        };
        // A watch holds up no shutdown to begin with.
        let released = is_call.then(|| run.release(release));
        // The gate waits at the call's own place, and a place has room for one waiter.
        let place = path.child(0);
        let answer = run.until(&place, |machine| {
            let dialogue = machine.journal.dialogue(path);
            match dialogue.and_then(|it| it.answers.get(&id)) {
                Some(answer) => Some(Ok(answer.clone())),
                None => (machine.journal.is_stopped(path)).then(|| Err(Failure::stopped())),
            }
        });
        let answer = answer.await?;
        drop(released);
        // A message that cannot be stored must have had no effect.
        run.committed().await;
        Ok(answer)
    }

    /// Inside a call with a checkpoint: runs `work`, which only watches the other side. A server
    /// that is told to stop does not wait for it.
    pub async fn attend<T>(&self, work: impl Future<Output = T>) -> T {
        let _released = self.0.run.release(Release::Drain);
        work.await
    }

    /// Readies this branch to take up its call, and gives the call's effect, arguments and state.
    pub(super) fn take_up(&self) -> Option<(Effect, Json, Json)> {
        let path = &self.0.path;
        self.0.run.read(|machine| {
            let state = machine.journal.checkpoint(path)?.state.clone();
            let Intent::Call {
                effect, arguments, ..
            } = &machine.journal.entry(path)?.opening.intent
            else {
                return None;
            };
            // It goes on, and does not say again what it has said.
            let emitted = machine.journal.emitted(path);
            self.0.emissions.store(emitted, Ordering::Relaxed);
            Some(((*effect)?, arguments.clone(), state))
        })
    }

    /// The call of this branch has had `limit`. Gives the time that it has left all the same, since
    /// an answer begins it anew. With `is_patient`, work on the other side has no limit.
    pub(super) fn extension(&self, limit: Duration, is_patient: bool) -> Option<Duration> {
        let path = &self.0.path;
        self.0.run.read(|Machine { journal, .. }| {
            let is_at_work = journal.checkpoint(path).is_some_and(|it| it.is_at_work);
            let wait = journal.wait_at(path);
            let is_asking =
                wait.is_some_and(|it| it.state == TaskState::InputRequired || it.ends_at_message);
            let lacks_credential = wait.is_some() && journal.checkpoint(path).is_some();
            if is_asking || lacks_credential || is_patient && is_at_work {
                return Some(limit);
            }
            let used = Timestamp::now().since(journal.dialogue(path)?.answered_at?);
            limit.checked_sub(used).filter(|left| !left.is_zero())
        })
    }
}

/// Withdraws the question with this id, if it is still open.
struct OpenQuestion<'a>(&'a Context, &'a str);

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        let Self(Context(branch), id) = self;
        branch.run.update(|machine| {
            let wait = machine.journal.wait_at(&branch.path);
            if wait.is_some_and(|wait| wait.id == *id) && !machine.is_terminal() {
                machine.surface(&branch.path, None);
            }
        });
    }
}
