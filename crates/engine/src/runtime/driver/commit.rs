//! Storing what a task has done, and then announcing it.

use std::sync::Arc;
use std::time::Duration;

use crosstie_a2a::{Error, ErrorKind, Timestamp};

use super::Driver;
use crate::runtime::Command;
use crate::store::{Change, StoreError};
use crate::telemetry;

const RETRY_EVERY: Duration = Duration::from_millis(250);

impl Driver {
    pub(super) async fn commit(
        &mut self,
        wake_at: Option<Timestamp>,
        is_last: bool,
    ) -> Result<(), Error> {
        let (after, change, committing, last, is_settled, has_calls) = {
            let mut state = self.run.state.lock();
            let committing = std::mem::take(&mut state.committing);
            let has_calls = state.busy > 0;
            let machine = &mut state.machine;
            let after = machine.saved_seq();
            let change = machine.take_change(wake_at, Timestamp::now());
            let change = change.map(|change| Change { is_last, ..change });
            (
                after,
                change,
                committing,
                machine.seq(),
                machine.head.state.is_settled(),
                has_calls,
            )
        };
        if let Some(change) = change.map(|change| Arc::new(self.run.shared.with_notices(change))) {
            self.store(&change).await?;
            if let Some(tenure) = &mut self.tenure {
                tenure.is_held = !is_last;
            }
            let (run, shared) = (&self.run, &self.run.shared);
            let has_ended = after < last && change.head.state.is_terminal();
            telemetry::committed(&mut run.state.lock().machine, has_ended);
            shared.hub.publish(&change.head, after, last, || {
                run.read(|machine| machine.events(after, last).collect())
            });
            for letters in change.letters.chunk_by(|a, b| a.0 == b.0) {
                shared.wake_lane(&letters[0].0);
            }
            for signals in change.signals_sent.chunk_by(|a, b| a.0 == b.0) {
                shared.post(signals[0].0, Command::Wake);
            }
        }
        self.had_calls = has_calls;
        for branch in committing {
            // A branch that has stopped since no longer listens.
            let _ = branch.send(());
        }
        self.askers.committed(&self.run, last, is_settled);
        Ok(())
    }

    /// Everyone who waits hears of a failure at once. A change that carries a command is then
    /// dropped, so that the error means that the command had no effect. But the agent goes with it,
    /// so one is tried until the store takes it if that would cut off a call or lose its result,
    /// or if the store is still at it.
    async fn store(&mut self, change: &Arc<Change>) -> Result<(), Error> {
        let shared = Arc::clone(&self.run.shared);
        let mut is_kept = false;
        loop {
            let Err(cause) = shared.store.commit(Arc::clone(change)).await else {
                return Ok(());
            };
            telemetry::metrics::count_failed_commit();
            let has_command = self.askers.has_unsaved_command();
            is_kept = match cause {
                StoreError::Overdue => true,
                StoreError::Unavailable(_) => is_kept || self.had_calls || !has_command,
                StoreError::Conflict | StoreError::Damaged(_) => false,
            };
            let error = Error::from(cause);
            let told = match is_kept && has_command {
                true => postponed(),
                false => error.clone(),
            };
            shared.hub.fail(self.run.id, &told);
            if !is_kept {
                return Err(error);
            }
            self.askers.fail(&told);
            tokio::time::sleep(RETRY_EVERY).await;
            // A refused `Wake` loses nothing: its signal is still stored.
            shared
                .take_commands(self.run.id)
                .into_iter()
                .for_each(|command| command.refuse(&error));
        }
    }
}

fn postponed() -> Error {
    Error::new(
        ErrorKind::Unavailable,
        "the server cannot use its store right now, and the request may still take effect; \
         look at the task later, or try again with the same messageId",
    )
}
