//! What one reading of the configuration gives an engine. A reload replaces it whole.

use std::sync::Arc;

use dashmap::DashSet;

use super::Roster;
use crate::store::{Store, StoreError};
use crate::{Courier, Failure, Lineup, Notifier, Settings, TaskId, Toolbox};

pub(crate) struct Edition {
    pub(crate) roster: Roster,
    pub(crate) toolbox: Arc<dyn Toolbox>,
    pub(crate) courier: Arc<dyn Courier>,
    pub(super) notifier: Option<Arc<dyn Notifier>>,
    pub(crate) settings: Settings,
    /// Tasks that are due and cannot run with this roster, so that the sweep does not load them
    /// again. The next edition tries them afresh.
    pub(super) stalled: DashSet<TaskId>,
}

impl Edition {
    pub(super) async fn open(lineup: Lineup, store: &dyn Store) -> Result<Self, StoreError> {
        Ok(Self {
            roster: Roster::open(lineup.agents, lineup.compiler, store).await?,
            toolbox: lineup.toolbox,
            courier: lineup.courier,
            notifier: lineup.notifier,
            settings: lineup.settings,
            stalled: DashSet::new(),
        })
    }

    /// Whether a task at this depth may hand work to `agent`.
    pub(crate) fn check_delegation(&self, depth: usize, agent: &str) -> Result<(), Failure> {
        let limit = self.settings.delegation_depth;
        if self.roster.get(agent).is_none() {
            Err(Failure::permanent(format!(
                "there is no agent named {agent}"
            )))
        } else if depth >= limit {
            Err(Failure::permanent(format!(
                "delegating to {agent} would pass the depth limit of {limit} (limits.delegation_depth)"
            )))
        } else {
            Ok(())
        }
    }
}
