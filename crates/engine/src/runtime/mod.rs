//! Running tasks: one driver for each task that has something to do, and none for the rest.

mod bell;
mod cluster;
mod command;
mod driver;
mod edition;
mod hub;
mod launch;
mod post;
mod roster;
mod run;
mod subscription;
mod sweep;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arc_swap::{ArcSwap, Guard};
pub(crate) use command::{Accepted, Canceled, Command, Delivery, Reply};
use dashmap::DashMap;
pub(crate) use edition::Edition;
use foldhash::fast::RandomState;
pub use hub::Update;
pub(crate) use roster::Roster;
pub(crate) use run::{Hold, Release, Run};
pub use subscription::Subscription;
pub(crate) use subscription::Until;
pub(crate) use sweep::sweep;

use self::bell::Bell;
use self::hub::Hub;
use self::launch::Launch;
use self::post::Post;
use crate::store::{Store, StoreError};
use crate::{Lineup, Setup, TaskId, Vault};

/// What all tasks of an engine share.
pub(crate) struct Shared {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) vault: Vault,
    edition: ArcSwap<Edition>,
    pub(crate) hub: Hub,
    post: Post,
    dealings: cluster::Dealings,
    /// The tasks that have a driver.
    live: DashMap<TaskId, Mailbox, RandomState>,
    live_count: std::sync::atomic::AtomicUsize,
    draining: AtomicBool,
    is_past_grace: AtomicBool,
}

struct Mailbox {
    commands: Vec<Command>,
    bell: Arc<Bell>,
}

impl Shared {
    pub(crate) async fn new(setup: Setup) -> Result<Self, StoreError> {
        Ok(Self {
            edition: ArcSwap::from_pointee(Edition::open(setup.lineup, &*setup.store).await?),
            store: setup.store,
            vault: setup.vault,
            post: Post::default(),
            dealings: cluster::Dealings::default(),
            hub: Hub::default(),
            live: DashMap::default(),
            live_count: 0.into(),
            draining: AtomicBool::new(false),
            is_past_grace: AtomicBool::new(false),
        })
    }

    /// The configuration that holds now.
    pub(crate) fn edition(&self) -> Guard<Arc<Edition>> {
        self.edition.load()
    }

    pub(crate) async fn reconfigure(&self, lineup: Lineup) -> Result<(), StoreError> {
        let edition = Edition::open(lineup, &*self.store).await?;
        self.edition.store(Arc::new(edition));
        Ok(())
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
            self.follow_if_streamed(id);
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

    /// Has each driver leave now, and give up the calls that it is still in.
    pub(crate) fn end_grace(&self) {
        self.is_past_grace.store(true, Ordering::Relaxed);
        self.live.iter().for_each(|mailbox| mailbox.bell.ring());
    }
}
