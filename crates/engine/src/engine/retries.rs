//! Finding the task again, for a caller who can only repeat its request.

use crosstie_a2a::{Error, ListTasksRequest, Timestamp};
use std::time::Duration;

use super::Engine;
use crate::journal::Path;
use crate::machine::Machine;
use crate::runtime::Command;
use crate::store::Read;
use crate::{TaskId, View};

/// For how long after its end a task's result goes to a repeat of its request.
const KEPT_FOR: Duration = Duration::from_secs(60 * 60);

/// How many of a context's latest tasks are looked at. Only requests made at once are side by side.
const LATEST: i32 = 4;

impl Engine {
    /// The latest task of a context that a person has held up, and whose end has not been
    /// [collected](Self::collect).
    pub async fn uncollected(
        &self,
        view: &View,
        context_id: &str,
    ) -> Result<Option<TaskId>, Error> {
        let request = ListTasksRequest {
            context_id: context_id.into(),
            page_size: Some(LATEST),
            ..ListTasksRequest::default()
        };
        let since = Timestamp::now() - KEPT_FOR;
        for stored in self.page(view, request, Read::Everything).await?.0.tasks {
            let mut machine = Machine::restore(stored)?;
            let is_writing = !machine.is_terminal() && machine.journal.wrote_from(&Path::default());
            if is_writing && !machine.awaits_collection() {
                // Its node may have died in the write. This is answered only once a live one has
                // the task, and does nothing to one that has not waited.
                let id = machine.head.id;
                self.collect(id).await?;
                let stored = self.find(view, &id.to_string(), Read::Everything).await?;
                machine = Machine::restore(stored)?;
            }
            if machine.awaits_collection()
                && (!machine.is_terminal() || machine.head.updated_at >= since)
            {
                return Ok(Some(machine.head.id));
            }
        }
        Ok(None)
    }

    /// Notes that the caller is being told how a task ended, so that the same request is a new one.
    pub async fn collect(&self, id: TaskId) -> Result<(), Error> {
        self.command(id, Command::Collect).await
    }
}
