//! The loop that runs one task: take commands, poll the agent, commit, and only then tell anyone.

mod askers;
mod commit;
mod load;
mod tenure;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Poll, Waker};
use std::time::Duration;

use crosstie_a2a::{Error, Timestamp};
use futures::FutureExt;
use futures::future::BoxFuture;

use self::askers::Askers;
use self::tenure::Tenure;
use super::{Bell, Command, Run, Shared};
use crate::store::{Head, StoreError};
use crate::{Content, Context, Failure, TaskId};

/// A task whose next deadline is nearer than this stays in memory, so that it wakes on time.
pub(super) const NEAR: Duration = Duration::from_secs(2);

/// How long a task may run unstored while nobody has been told of it. A short task that only
/// reads thus needs one commit.
const UNSTORED: Duration = Duration::from_millis(50);

/// Drives a task until it has nothing to do. Whatever goes wrong, the store still has the task as
/// of its last commit, and the sweep takes it up from there.
pub(super) async fn drive(shared: Arc<Shared>, id: TaskId, bell: Arc<Bell>, first: Command) {
    let mut commands = vec![first];
    loop {
        let result = match load::load(&shared, id, &bell, &mut commands).await {
            Ok(Some(ref mut driver)) => driver.run(std::mem::take(&mut commands)).await,
            Ok(None) => Err(crate::engine::not_found(id)),
            Err(error) => Err(error.into()),
        };
        if let Err(error) = result {
            commands
                .drain(..)
                .for_each(|command| command.refuse(&error));
        }
        if shared.try_leave(id) {
            return;
        }
        commands = shared.take_commands(id);
    }
}

struct Driver {
    run: Arc<Run>,
    bell: Arc<Bell>,
    agent: AgentState,
    askers: Askers,
    /// When the task must be stored at the latest, if it is not yet.
    store_by: Timestamp,
    /// Whether a call or step was under way at the last commit. Each begins with one, so this
    /// covers all that are in flight, and all that have ended since.
    had_calls: bool,
    /// Only in a cluster.
    tenure: Option<Tenure>,
}

enum AgentState {
    /// Everything that it did is in the journal, and nothing that it waits for has happened.
    Parked,
    /// It has something to do, and is yet to be started.
    Due,
    Running(BoxFuture<'static, Result<Content, Failure>>),
    /// It has something to do, and this server cannot run it.
    Stalled,
}

impl Driver {
    async fn run(&mut self, commands: Vec<Command>) -> Result<(), Error> {
        let result = self.turns(commands).await;
        // The agent's future goes first: dropping it takes the lock on the task's state.
        self.agent = AgentState::Parked;
        match &result {
            Ok(()) => self.askers.release(&self.run),
            Err(error) => self.askers.fail(error),
        }
        if self.tenure.is_some() {
            Box::pin(self.end_tenure()).await;
        }
        result
    }

    async fn turns(&mut self, mut commands: Vec<Command>) -> Result<(), Error> {
        loop {
            self.bell.reset();
            self.check_tenure()?;
            commands.extend(self.run.shared.take_commands(self.run.id));
            self.take_in(&mut commands).await?;
            self.poll_agent().await?;

            let now = Timestamp::now();
            let plan = self.plan(now);
            if plan.is_urgent {
                self.commit(plan.wake_at, plan.is_done).await?;
            }
            if plan.is_done {
                return Ok(());
            }
            self.rest(plan.alarm).await;
        }
    }

    /// Applies deadlines, then signals, then commands, so that none acts on what has expired.
    async fn take_in(&mut self, commands: &mut Vec<Command>) -> Result<(), Error> {
        if self.tenure.is_some() && !commands.is_empty() {
            Box::pin(self.find_repeats(commands)).await;
        }
        let mut signals = Vec::new();
        if commands
            .iter()
            .any(|command| matches!(command, Command::Wake))
        {
            match Box::pin(load::signals(&self.run.shared, self.run.id)).await {
                Ok(found) => signals = found,
                // They stay in the store, and the sweep will ring again.
                Err(StoreError::Unavailable(_)) => {}
                Err(error) => {
                    let error = error.into();
                    commands
                        .drain(..)
                        .for_each(|command| command.refuse(&error));
                    return Err(error);
                }
            }
        }
        let now = Timestamp::now();
        let mut state = self.run.state.lock();
        state.machine.tick(now);
        for (id, signal) in signals {
            state.machine.take_signal(id, signal, now);
        }
        for command in commands.drain(..) {
            match command {
                Command::Subcall(call, inquiry, reply) => {
                    state.hatches.hand_in(&call, (inquiry, reply));
                }
                command => self.askers.apply(command, &mut state.machine, now),
            }
        }
        let (has_ended, is_terminal) = (state.wake_ended(), state.machine.is_terminal());
        drop(state);
        match self.agent {
            _ if is_terminal => self.agent = AgentState::Parked,
            AgentState::Parked if has_ended => self.agent = AgentState::Due,
            _ => {}
        }
        Ok(())
    }

    async fn poll_agent(&mut self) -> Result<(), StoreError> {
        if matches!(self.agent, AgentState::Due) {
            self.start_agent().await?;
        }
        let AgentState::Running(agent) = &mut self.agent else {
            return Ok(());
        };
        let waker = Waker::from(Arc::clone(&self.bell));
        self.run.state.lock().is_polled = true;
        let mut agent = AssertUnwindSafe(agent).catch_unwind();
        let mut poll = Poll::Pending;
        // Joins yield after they have polled their branches. Polling on saves a commit.
        for _ in 0..4 {
            self.bell.reset_agent();
            poll = agent.poll_unpin(&mut std::task::Context::from_waker(&waker));
            if poll.is_ready() || !self.bell.is_agent_woken() {
                break;
            }
        }
        self.run.state.lock().is_polled = false;
        if let Poll::Ready(result) = poll {
            self.agent = AgentState::Parked;
            let result = result.unwrap_or_else(|_| Err(Failure::panicked()));
            self.run
                .state
                .lock()
                .machine
                .finish(result, Timestamp::now());
        }
        Ok(())
    }

    async fn start_agent(&mut self) -> Result<(), StoreError> {
        let (run, shared) = (&self.run, &self.run.shared);
        let name = run.read(|machine| machine.head.agent.clone());
        let definition = run.origin.definition.as_ref();
        self.agent = match run
            .edition
            .roster
            .agent(&name, definition, &*shared.store)
            .await?
        {
            Ok(agent) => {
                let task = Context::root(Arc::clone(run));
                AgentState::Running(Box::pin(async move { agent.run(task).await }))
            }
            Err(_) if self.tenure.is_some() && run.edition.roster.get(&name).is_none() => {
                tracing::info!(task = %run.id, "the task cannot go on here, and is left to a node that has {name}");
                AgentState::Stalled
            }
            Err(why) => {
                if run.edition.stalled.insert(run.id) {
                    tracing::warn!(task = %run.id, "the task cannot go on: {why}");
                }
                AgentState::Stalled
            }
        };
        Ok(())
    }

    fn plan(&mut self, now: Timestamp) -> Plan {
        let mut state = self.run.state.lock();
        state.machine.refresh(now);
        let machine = &state.machine;
        let deadline = machine.journal.first_deadline().map(|(at, _)| *at);
        let is_near = deadline.is_some_and(|at| at < now + NEAR);
        let is_draining = self.run.shared.is_draining();
        let (is_done, wake_at) = match &self.agent {
            _ if machine.is_terminal() => (true, None),
            AgentState::Parked => (!is_near || is_draining, deadline),
            AgentState::Due | AgentState::Stalled => (true, Head::RUNNING),
            AgentState::Running(_)
                if state.is_blocked()
                    && !self.bell.is_agent_woken()
                    && !is_near
                    && !is_draining =>
            {
                (true, deadline)
            }
            AgentState::Running(_) => {
                let is_past_grace = || self.run.shared.is_past_grace.load(Ordering::Relaxed);
                let leaves = is_draining && (state.delays_drain == 0 || is_past_grace());
                (leaves, Head::RUNNING)
            }
        };
        self.askers.decide(&mut state.machine, is_done, now);
        let machine = &state.machine;
        let is_urgent = is_done
            || machine.is_stored()
            || now >= self.store_by
            || machine.head.state.is_settled()
            || machine.has_unsaved_signals()
            || !state.committing.is_empty()
            || self.askers.awaits_commit();
        let store_by = (!is_urgent).then_some(self.store_by);
        Plan {
            is_urgent,
            is_done,
            wake_at,
            alarm: [deadline, store_by, self.askers.decide_by()]
                .into_iter()
                .flatten()
                .min(),
        }
    }

    async fn rest(&mut self, alarm: Option<Timestamp>) {
        // An agent that always has something to do must not keep the thread to itself.
        tokio::task::consume_budget().await;
        match alarm {
            Some(alarm) => {
                drop(tokio::time::timeout(alarm.since(Timestamp::now()), self.bell.rung()).await)
            }
            None => self.bell.rung().await,
        }
    }
}

/// What to do at the end of a turn.
struct Plan {
    /// Whether to commit now.
    is_urgent: bool,
    /// Whether the task leaves memory.
    is_done: bool,
    wake_at: Option<Timestamp>,
    /// When to take the next turn at the latest.
    alarm: Option<Timestamp>,
}
