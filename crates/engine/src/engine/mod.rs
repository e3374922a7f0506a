//! What interfaces call.

mod dedupe;
mod digest;
mod drain;
mod metrics;
mod modes;
mod operator;
mod purge;
mod query;
mod retries;
mod search;
mod send;
mod story;
mod subcalls;
mod watch;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use crosstie_a2a::{Error, ErrorKind};
pub(crate) use dedupe::Claim;
pub use digest::{InboxDigest, ItemLine};
pub use drain::Unready;
pub use operator::{EntryReport, ItemReport, TaskReport, TaskSummary};
pub use search::{Excerpt, Found, Search};
pub use story::{EntryValues, Exhibit, Piece, Remark, Story};
use tokio::sync::oneshot;
pub use watch::{Recall, Status, Watch};

use self::dedupe::Claims;
use crate::runtime::{self, Command, Shared};
use crate::store::{Store, StoreError};
use crate::{Compiler, Courier, Registration, TaskId, Toolbox, Vault};

/// Runs tasks. A clone is the same engine.
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    claims: Arc<Claims>,
}

/// What an engine is made of.
pub struct Setup {
    /// Where it keeps its tasks.
    pub store: Arc<dyn Store>,
    /// Encrypts the secrets that it stores.
    pub vault: Vault,
    /// What it runs.
    pub lineup: Lineup,
}

/// What an engine can be given anew while it runs.
pub struct Lineup {
    /// Its agents, in the order of the configuration.
    pub agents: Vec<Registration>,
    /// The tools that they can call.
    pub toolbox: Arc<dyn Toolbox>,
    /// Builds the agents of tasks that began with an older definition.
    pub compiler: Option<Arc<dyn Compiler>>,
    /// Sends push notifications.
    pub courier: Arc<dyn Courier>,
    /// Tells people of new items of the inbox.
    pub notifier: Option<Arc<dyn crate::Notifier>>,
    /// Its limits.
    pub settings: Settings,
}

/// The limits of an engine.
#[derive(Clone, Debug)]
pub struct Settings {
    /// For how long a repeat of a message is the same message. Zero turns that off.
    pub dedupe_window: Duration,
    /// How many delegations deep a task may be.
    pub delegation_depth: usize,
    /// How deep the data that a callee gives may nest.
    pub json_depth: usize,
    /// With this many tasks running, new ones are refused. Tasks that wait do not count.
    pub running_tasks: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            dedupe_window: Duration::from_secs(24 * 60 * 60),
            delegation_depth: 16,
            json_depth: 64,
            running_tasks: 10_000,
        }
    }
}

impl Engine {
    /// Starts an engine. Every unfinished task in the store goes on by itself.
    pub async fn start(setup: Setup) -> Result<Self, StoreError> {
        let shared = Arc::new(Shared::new(setup).await?);
        shared.join_cluster();
        tokio::spawn(runtime::sweep(Arc::downgrade(&shared)));
        Ok(Self {
            shared,
            claims: Arc::default(),
        })
    }

    /// Takes a new lineup. A task keeps the definition that it began with, and its next call of a
    /// tool goes to the new toolbox. After an error nothing has changed.
    pub async fn reconfigure(&self, lineup: Lineup) -> Result<(), StoreError> {
        self.shared.reconfigure(lineup).await
    }

    /// Its agents, private ones included.
    pub fn agents(&self) -> Arc<[Registration]> {
        Arc::clone(self.shared.edition().roster.all())
    }

    /// The unfinished tasks whose agent the engine does not have, with that agent's name. They can
    /// be shown and canceled, and go on when the agent is back.
    pub async fn orphans(&self) -> Result<Vec<(TaskId, String)>, StoreError> {
        let agents = self.agents();
        let names = agents.iter().map(|agent| agent.name.clone());
        self.shared.store.unfinished_except(names.collect()).await
    }

    /// What encrypts its secrets. An interface seals with it what it hands out to get back later.
    pub fn vault(&self) -> &Vault {
        &self.shared.vault
    }

    /// Gives a task's driver a command, and waits for the reply.
    async fn command<T, E: From<Error>>(
        &self,
        id: TaskId,
        command: impl FnOnce(oneshot::Sender<Result<T, E>>) -> Command,
    ) -> Result<T, E> {
        self.check_ready()?;
        self.command_while_draining(id, command).await
    }

    async fn command_while_draining<T, E: From<Error>>(
        &self,
        id: TaskId,
        command: impl FnOnce(oneshot::Sender<Result<T, E>>) -> Command,
    ) -> Result<T, E> {
        let (reply, replied) = oneshot::channel();
        let launch = self.shared.launch(id, command(reply));
        launch
            .until(replied)
            .await
            .unwrap_or_else(|_| Err(shutting_down().into()))
    }

    fn check_ready(&self) -> Result<(), Error> {
        if self.shared.is_draining() {
            Err(shutting_down())
        } else {
            Ok(())
        }
    }
}

fn shutting_down() -> Error {
    Error::new(
        ErrorKind::Unavailable,
        "the server is shutting down; its tasks go on when it is back",
    )
}

pub(crate) fn not_found(id: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::TaskNotFound, format!("there is no task {id}"))
}
