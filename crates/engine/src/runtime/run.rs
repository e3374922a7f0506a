//! What a task's driver and its agent share.

use std::collections::BTreeMap;
use std::future::Future;
use std::sync::Arc;
use std::task::{Poll, Waker};

use crosstie_a2a::{Message, Timestamp};
use parking_lot::Mutex;

use super::{Bell, Edition, Shared};
use crate::journal::{Origin, Outcome, Path};
use crate::machine::Machine;
use crate::subcall::{Arrival, Hatches};
use crate::{Failure, TaskId};

pub(crate) struct Run {
    pub(crate) shared: Arc<Shared>,
    /// The configuration that held when the task came into memory. Its agent is from there.
    pub(crate) edition: Arc<Edition>,
    pub(crate) id: TaskId,
    pub(crate) context_id: String,
    pub(crate) origin: Arc<Origin>,
    pub(crate) message: Message,
    bell: Arc<Bell>,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    pub(super) machine: Machine,
    /// The branches that wait for the entry at their place to end.
    waiting: BTreeMap<Path, Waker>,
    /// How many calls and steps are under way. While there is one, the task stays in memory.
    pub(super) busy: usize,
    /// How many of them a server that is stopping waits for.
    pub(super) delays_drain: usize,
    /// The branches that wait for the next commit.
    pub(super) committing: Vec<tokio::sync::oneshot::Sender<()>>,
    /// Whether the driver is polling the agent, and so will see its changes without being rung.
    pub(super) is_polled: bool,
    /// Whether the agent also waits for something of its own, which only its future knows of.
    waits_elsewhere: bool,
    pub(super) hatches: Hatches,
}

impl State {
    /// Wakes the branches whose entries have ended, and says whether any entry has.
    pub(super) fn wake_ended(&mut self) -> bool {
        let has_ended = !self.machine.ended.is_empty();
        for path in self.machine.ended.drain(..) {
            if !self.waiting.is_empty() {
                self.waiting
                    .range(path.and_beneath())
                    .for_each(|(_, waker)| waker.wake_by_ref());
            }
        }
        has_ended
    }

    /// Whether the agent can do nothing until a person, a child that waits, or a deadline acts.
    pub(super) fn is_blocked(&self) -> bool {
        self.busy == 0
            && !self.waits_elsewhere
            && !self.waiting.is_empty()
            && !self.machine.journal.has_working_children()
    }
}

impl Run {
    pub(super) fn new(
        shared: Arc<Shared>,
        edition: Arc<Edition>,
        machine: Machine,
        bell: Arc<Bell>,
    ) -> Self {
        Self {
            shared,
            edition,
            id: machine.head.id,
            context_id: machine.head.context_id.clone(),
            origin: Arc::clone(&machine.origin),
            message: machine.submission().0.clone(),
            bell,
            state: Mutex::new(State {
                machine,
                waiting: BTreeMap::new(),
                busy: 0,
                delays_drain: 0,
                committing: Vec::new(),
                is_polled: false,
                waits_elsewhere: false,
                hatches: Hatches::default(),
            }),
        }
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&Machine) -> T) -> T {
        read(&self.state.lock().machine)
    }

    pub(crate) fn update<T>(&self, update: impl FnOnce(&mut Machine) -> T) -> T {
        self.change(|state| update(&mut state.machine))
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut state);
        state.wake_ended();
        if !state.is_polled {
            self.bell.ring();
        }
        result
    }

    /// While it is set, the task stays in memory.
    pub(crate) fn set_waits_elsewhere(&self, waits_elsewhere: bool) {
        self.state.lock().waits_elsewhere = waits_elsewhere;
    }

    /// Takes subcalls for the call at this place, until the receiver is closed.
    pub(crate) fn open_hatch(&self, call: Path) -> tokio::sync::mpsc::UnboundedReceiver<Arrival> {
        self.state.lock().hatches.open(call)
    }

    /// Ends an entry, and gives the outcome that stands, which may be an earlier one.
    pub(crate) fn close(&self, path: &Path, outcome: Outcome, wrote: bool) -> Outcome {
        self.update(|machine| {
            machine.close(path, outcome.clone(), wrote, Timestamp::now());
            machine.journal.outcome(path).cloned().unwrap_or(outcome)
        })
    }

    /// Waits for the entry at `path` to end.
    pub(crate) async fn outcome(&self, path: &Path) -> Outcome {
        self.until(path, |machine| machine.journal.outcome(path).cloned())
            .await
    }

    /// Runs `work`, which has no entry in the journal, unless a scope above `path` stops.
    pub(crate) async fn unless_stopped<T>(
        &self,
        path: &Path,
        work: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        if self.read(|machine| machine.journal.is_stopped(path)) {
            return Err(Failure::stopped());
        }
        tokio::select! {
            biased;
            result = work => Ok(result),
            () = self.until(path, |machine| machine.journal.is_stopped(path).then_some(())) => {
                Err(Failure::stopped())
            }
        }
    }

    pub(crate) async fn until<T>(&self, path: &Path, found: impl Fn(&Machine) -> Option<T>) -> T {
        struct Waiting<'a>(&'a Run, &'a Path);

        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.state.lock().waiting.remove(self.1);
            }
        }

        let _waiting = Waiting(self, path);
        std::future::poll_fn(|cx| {
            let mut state = self.state.lock();
            if let Some(found) = found(&state.machine) {
                return Poll::Ready(found);
            }
            state.waiting.insert(path.clone(), cx.waker().clone());
            Poll::Pending
        })
        .await
    }

    /// Waits until everything that the task has done so far is on disk.
    pub(crate) async fn committed(&self) {
        let (done, committed) = tokio::sync::oneshot::channel();
        self.change(|state| state.committing.push(done));
        if committed.await.is_err() {
            // The commit failed for good, and the driver is about to drop the agent.
            std::future::pending().await
        }
    }

    /// Keeps the task in memory for a call. While the server drains, none is admitted but those
    /// that a running program needs to finish.
    pub(crate) async fn admit(&self, hold: Hold) -> Busy<'_> {
        if self.shared.is_draining() && !self.state.lock().hatches.any_is_open() {
            std::future::pending::<()>().await;
        }
        let mut state = self.state.lock();
        state.busy += 1;
        state.delays_drain += usize::from(hold == Hold::ThroughDrain);
        Busy(self, hold)
    }

    /// Eases the [`Hold::ThroughDrain`] of a call for as long as it only waits.
    pub(crate) fn release(&self, release: Release) -> Released<'_> {
        self.change(|state| {
            state.delays_drain -= 1;
            state.busy -= usize::from(release == Release::Memory);
        });
        Released(self, release)
    }
}

/// What a call that waits does without.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Release {
    /// A server that is stopping does not wait for it.
    Drain,
    /// Nor does its task stay in memory.
    Memory,
}

pub(crate) struct Released<'a>(&'a Run, Release);

impl Drop for Released<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.delays_drain += 1;
        state.busy += usize::from(self.1 == Release::Memory);
    }
}

/// For how long something that is under way keeps its task in memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hold {
    ThroughDrain,
    UntilDrain,
}

pub(crate) struct Busy<'a>(&'a Run, Hold);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.change(|state| {
            state.busy -= 1;
            state.delays_drain -= usize::from(self.1 == Hold::ThroughDrain);
        });
    }
}
