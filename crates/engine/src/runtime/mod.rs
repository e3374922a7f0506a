//! Running tasks: one driver for each task that has something to do, and none for the rest.

mod bell;
mod command;
mod driver;
mod hub;
mod launch;
mod post;
mod roster;
mod run;
mod subscription;
mod sweep;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use command::{Accepted, Canceled, Command, Delivery, Reply};
use dashmap::{DashMap, DashSet};
pub use hub::Update;
pub(crate) use roster::Roster;
pub(crate) use run::{Hold, Run};
pub use subscription::Subscription;
pub(crate) use subscription::Until;
pub(crate) use sweep::sweep;

use self::bell::Bell;
use self::hub::Hub;
use self::launch::Launch;
use self::post::Post;
use crate::store::{Store, StoreError};
use crate::{Courier, Failure, Settings, Setup, TaskId, Toolbox, Vault};

/// What all tasks of an engine share.
pub(crate) struct Shared {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) toolbox: Arc<dyn Toolbox>,
    pub(crate) courier: Arc<dyn Courier>,
    notifier: Option<Arc<dyn crate::Notifier>>,
    pub(crate) vault: Vault,
    pub(crate) roster: Roster,
    pub(crate) settings: Settings,
    pub(crate) hub: Hub,
    post: Post,
    /// The tasks that have a driver.
    live: DashMap<TaskId, Mailbox>,
    live_count: std::sync::atomic::AtomicUsize,
    /// Tasks that are due and cannot run here, so that the sweep does not load them again.
    stalled: DashSet<TaskId>,
    draining: AtomicBool,
}

struct Mailbox {
    commands: Vec<Command>,
    bell: Arc<Bell>,
}

impl Shared {
    pub(crate) async fn new(setup: Setup) -> Result<Self, StoreError> {
        Ok(Self {
            roster: Roster::open(setup.agents, setup.compiler, &*setup.store).await?,
            store: setup.store,
            toolbox: setup.toolbox,
            courier: setup.courier,
            notifier: setup.notifier,
            vault: setup.vault,
            settings: setup.settings,
            post: Post::default(),
            hub: Hub::default(),
            live: DashMap::new(),
            live_count: 0.into(),
            stalled: DashSet::new(),
            draining: AtomicBool::new(false),
        })
    }

    /// Gives a command to a task's driver, and starts one if there is none.
    pub(crate) fn post(self: &Arc<Self>, id: TaskId, command: Command) {
        drop(self.launch(id, command));
    }

    /// Like [`post`](Self::post), for a caller who goes on to wait for the reply.
    pub(crate) fn launch(self: &Arc<Self>, id: TaskId, command: Command) -> Launch {
        let driver = match self.live.entry(id) {
            dashmap::Entry::Occupied(mut mailbox) => {
                mailbox.get_mut().commands.push(command);
                mailbox.get().bell.ring();
                None
            }
            dashmap::Entry::Vacant(place) => {
                let bell = Arc::new(Bell::default());
                drop(place.insert(Mailbox {
                    commands: Vec::new(),
                    bell: Arc::clone(&bell),
                }));
                self.live_count.fetch_add(1, Ordering::Relaxed);
                Some(Box::pin(driver::drive(Arc::clone(self), id, bell, command)) as _)
            }
        };
        Launch::new(driver)
    }

    fn take_commands(&self, id: TaskId) -> Vec<Command> {
        let mailbox = self.live.get_mut(&id);
        mailbox
            .map(|mut mailbox| std::mem::take(&mut mailbox.commands))
            .unwrap_or_default()
    }

    /// Gives up a task, unless a command has come in. Then the driver must go on.
    fn try_leave(&self, id: TaskId) -> bool {
        let left = self
            .live
            .remove_if(&id, |_, mailbox| mailbox.commands.is_empty())
            .is_some();
        if left {
            self.live_count.fetch_sub(1, Ordering::Relaxed);
        }
        left
    }

    /// How many tasks have a driver.
    pub(crate) fn running(&self) -> usize {
        self.live_count.load(Ordering::Relaxed)
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.draining.load(Ordering::Relaxed)
    }

    /// Lets no new call start, and has each driver leave once its running calls have ended.
    pub(crate) fn start_draining(&self) {
        self.draining.store(true, Ordering::Relaxed);
        self.live.iter().for_each(|mailbox| mailbox.bell.ring());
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
