//! A driver's hold on its task, in a cluster.

use crosstie_a2a::Error;

use super::Driver;
use crate::cluster::NodeId;
use crate::runtime::Command;
use crate::store::StoreError;

pub(super) struct Tenure {
    /// The id that this node had when the driver began.
    pub(super) node: NodeId,
    /// Whether the store has this node as the task's holder.
    pub(super) is_held: bool,
}

impl Driver {
    /// Fails once the node has been expelled, as others may have changed the task since.
    pub(super) fn check_tenure(&self) -> Result<(), Error> {
        match (&self.tenure, self.run.shared.store.cluster()) {
            (Some(tenure), Some(cluster)) if cluster.node() != tenure.node => {
                Err(StoreError::Conflict.into())
            }
            _ => Ok(()),
        }
    }

    /// Lets go of a task whose last commit has not. If that fails, this node's sweep still finds it.
    pub(super) async fn end_tenure(&mut self) {
        let run = &self.run;
        if let Some(cluster) = run.shared.store.cluster()
            && self.tenure.as_ref().is_some_and(|tenure| tenure.is_held)
            && cluster.release(run.id).await.is_err()
        {
            run.edition.stalled.remove(&run.id);
        }
    }

    /// Another node may have taken the same message since its sender looked. Only the holder of
    /// the task can be sure.
    pub(super) async fn find_repeats(&mut self, commands: &mut Vec<Command>) {
        let since = crosstie_a2a::Timestamp::now() - self.run.edition.settings.dedupe_window;
        let mut keys = Vec::new();
        for command in std::mem::take(commands) {
            let Command::Message(message, mut delivery) = command else {
                commands.push(command);
                continue;
            };
            let is_repeat = match delivery.claim.as_ref().map(|claim| claim.key) {
                None => Ok(false),
                // By the next turn its twin has been stored or refused.
                Some(key) if keys.contains(&key) => {
                    (self.run.shared).post(self.run.id, Command::Message(message, delivery));
                    continue;
                }
                Some(key) => {
                    keys.push(key);
                    let found = self.run.shared.store.find_message(key, since).await;
                    found.map(|task| task.is_some())
                }
            };
            match is_repeat {
                Ok(false) => commands.push(Command::Message(message, delivery)),
                Ok(true) => {
                    delivery.claim = None;
                    commands.push(Command::Repeat(delivery));
                }
                Err(error) => drop(delivery.reply.send(Err(error.into()))),
            }
        }
    }
}
