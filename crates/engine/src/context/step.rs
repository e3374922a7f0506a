//! The agent's own work, journaled.

use std::future::Future;

use crosstie_a2a::{Json, Part, Task, TaskState};

use super::{Context, check_replay};
use crate::cluster::patiently;
use crate::journal::{Intent, Outcome, Wait};
use crate::runtime::Hold;
use crate::store::Read;
use crate::{Content, Failure, event};

impl Context {
    /// Runs `work` and journals its result, so that a replay gets the same one. If the server stops
    /// before it has ended, it runs again. It does not pass the gate.
    ///
    /// The context that `work` gets is for statuses and artifacts only.
    pub fn step<F, Fut>(
        &self,
        name: &str,
        work: F,
    ) -> impl Future<Output = Result<Content, Failure>> + use<F, Fut>
    where
        F: FnOnce(Context) -> Fut,
        Fut: Future<Output = Result<Content, Failure>>,
    {
        self.unnamed_branch()
            .run_step(name.into(), Hold::ThroughDrain, work)
    }

    /// A [`step`](Self::step) that only watches something else at work, perhaps for days. A server
    /// that is told to stop does not wait for it.
    pub fn watch<F, Fut>(
        &self,
        name: &str,
        work: F,
    ) -> impl Future<Output = Result<Content, Failure>> + use<F, Fut>
    where
        F: FnOnce(Context) -> Fut,
        Fut: Future<Output = Result<Content, Failure>>,
    {
        self.unnamed_branch()
            .run_step(name.into(), Hold::UntilDrain, work)
    }

    async fn run_step<F, Fut>(self, name: String, hold: Hold, work: F) -> Result<Content, Failure>
    where
        F: FnOnce(Context) -> Fut,
        Fut: Future<Output = Result<Content, Failure>>,
    {
        let (run, intent) = (&self.0.run, Intent::Step(name));
        let attempt = loop {
            let attempt = self.unnamed_branch();
            let path = &attempt.0.path;
            let Some(entry) = run.read(|machine| machine.journal.entry(path).cloned()) else {
                break attempt;
            };
            check_replay(path, &entry.opening.intent, &intent)?;
            match entry.closing.map(|closing| closing.outcome) {
                None | Some(Outcome::Unknown(_)) => {}
                Some(outcome) => return outcome.into_result(),
            }
        };
        let path = &attempt.0.path;
        let _busy = run.admit(hold).await;
        attempt.open(path, intent, None)?;
        if run.read(|machine| machine.is_stored()) {
            run.committed().await;
        }
        let outcome = tokio::select! {
            biased;
            outcome = run.outcome(path) => outcome,
            result = work(attempt.clone()) => {
                run.close(path, result.map_or_else(Outcome::Failed, Outcome::Done), false)
            }
        };
        outcome.into_result()
    }

    /// Inside a step or a call: puts the task in auth-required for this reason, until the step ends
    /// or this is called with `None`.
    pub fn await_authorization(&self, reason: Option<Content>) {
        self.0.run.update(|machine| {
            let wait = reason
                .filter(|reason| !reason.is_empty())
                .map(|content| Wait {
                    state: TaskState::AuthRequired,
                    id: format!("{}-{}-wait-{}", self.id(), self.0.path, machine.seq()),
                    content,
                    ends_at_message: false,
                });
            machine.surface(&self.0.path, wait);
        });
    }

    /// Leaves a note for [`Agent::abandoned`](crate::Agent::abandoned), in case the task ends while
    /// work that it started elsewhere goes on. `None` takes the note back.
    pub fn leave_note(&self, note: Option<Json>) {
        self.0.run.update(|machine| machine.leave_note(note));
    }

    /// The tasks that the message refers to, as they were when first asked for, without their
    /// history. Those that are not the caller's own, or are not here, are left out.
    pub fn references(&self) -> impl Future<Output = Result<Vec<Task>, Failure>> + use<> {
        let read = self.step("referenced tasks", async |task| {
            let mut tasks = Vec::new();
            for id in task
                .message()
                .reference_task_ids
                .iter()
                .filter_map(|id| id.parse().ok())
            {
                let store = &*task.0.run.shared.store;
                let stored = patiently(store, || store.load(id, Read::Everything)).await;
                let stored = stored.map_err(unreadable)?;
                if let Some(stored) = stored.filter(|stored| stored.head.owner == task.caller().id)
                {
                    task.inherit_mark(&stored);
                    let events = event::decode(&stored.log).map_err(unreadable)?;
                    let mut found =
                        event::fold(&stored.head, events.into_iter().map(|(_, event)| event));
                    found.history.clear();
                    tasks.push(Part::data(Json::new(&found).map_err(unreadable)?));
                }
            }
            Ok(tasks.into())
        });
        async move {
            let parts = read.await?.parts;
            parts
                .iter()
                .filter_map(Part::as_data)
                .map(|task| task.parse().map_err(unreadable))
                .collect()
        }
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Failure {
    tracing::error!("a referenced task cannot be read: {cause}");
    Failure::transient("the referenced tasks cannot be read")
}
