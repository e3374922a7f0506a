//! Deleting finished tasks. A tree goes whole or not at all, and the audit log stays.

use std::time::Duration;

use crosstie_a2a::{Error, ErrorKind, Timestamp};

use super::Engine;
use crate::store::{Purge, Purged, Read};
use crate::{TaskId, View};

impl Engine {
    /// One step of deleting the trees that ended more than `age` ago, from the root `from` on.
    pub async fn purge(
        &self,
        age: Duration,
        agent: Option<String>,
        from: Option<TaskId>,
        is_dry_run: bool,
    ) -> Result<Purged, Error> {
        let before = Timestamp::now() - age;
        let purge = Purge {
            before,
            roots: from.unwrap_or(TaskId::FIRST)..=TaskId::last_at(before),
            agent,
            is_dry_run,
        };
        Ok(self.shared.store.purge(purge).await?)
    }

    /// Deletes the tree that has this root, or says why it is kept.
    pub async fn purge_tree(&self, id: &str, is_dry_run: bool) -> Result<Purged, Error> {
        let head = self.find(&View::everything(), id, Read::Head).await?.head;
        let kept = |why: String| {
            let message = format!("task {} is kept: {why}", head.id);
            Err(Error::new(ErrorKind::UnsupportedOperation, message))
        };
        if let Some(parent) = head.parent {
            return kept(format!(
                "it goes only with the task that delegated it, which is {parent}"
            ));
        }
        if !head.state.is_terminal() {
            return kept(format!("it is {}; cancel it first", head.state));
        }
        let purge = Purge {
            before: Timestamp::now().max(head.updated_at),
            roots: head.id..=head.id,
            agent: None,
            is_dry_run,
        };
        match self.shared.store.purge(purge).await? {
            Purged { tasks: 0, .. } => kept(
                "a child has not ended, an item waits in the inbox, or a webhook has yet to be told"
                    .into(),
            ),
            purged => Ok(purged),
        }
    }
}
