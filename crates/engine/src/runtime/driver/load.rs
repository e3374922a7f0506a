//! Bringing a task into memory.

use std::sync::Arc;

use crosstie_a2a::Timestamp;

use super::askers::Askers;
use super::tenure::Tenure;
use super::{AgentState, Driver, UNSTORED};
use crate::TaskId;
use crate::machine::Machine;
use crate::runtime::{Bell, Command, Run, Shared};
use crate::signal::{Signal, Start};
use crate::store::{Head, Read, SignalId, StoreError};

/// Creates the task if the first command or signal says so, and reads it from the store if not.
/// If another node holds it, the commands go there.
pub(super) async fn load(
    shared: &Arc<Shared>,
    id: TaskId,
    bell: &Arc<Bell>,
    commands: &mut Vec<Command>,
) -> Result<Option<Driver>, StoreError> {
    let mut askers = Askers::default();
    let mut agent = AgentState::Due;
    let now = Timestamp::now();
    let edition = shared.edition.load_full();
    let create = |mut start: Start| {
        start.origin.definition = edition.roster.definition_id(&start.agent);
        Machine::create(id, start, now)
    };
    let cluster = shared.store.cluster();
    let node = cluster.map(|cluster| cluster.node());
    let machine = if let Some(Command::Create(start, delivery)) =
        commands.pop_if(|command| matches!(command, Command::Create(..)))
    {
        let mut machine = create(*start);
        askers.accept(delivery, &mut machine, 0, now);
        machine
    } else if let Some(cluster) = cluster
        && let Some(holder) = cluster.take(id).await?
    {
        for command in commands.drain(..) {
            shared.forward(id, holder, command);
        }
        return Ok(None);
    } else if let Some(stored) = shared.store.load(id, Read::Everything).await? {
        let mut machine = Machine::restore(stored).inspect_err(|_| {
            edition.stalled.insert(id);
        })?;
        if machine.head.wake_at != Head::RUNNING {
            agent = AgentState::Parked;
        } else if edition.roster.get(&machine.head.agent).is_some() {
            machine.restart(now);
        }
        machine
    } else if let Some((_, Signal::Start(start))) = signals(shared, id).await?.into_iter().next()
        // Its definition is that of the node that makes it, which must have one.
        && (cluster.is_none() || edition.roster.get(&start.agent).is_some())
    {
        // The signal itself is taken in with any others, in the first turn.
        commands.push(Command::Wake);
        create(*start)
    } else {
        return Ok(None);
    };
    let is_held = machine.is_stored();
    Ok(Some(Driver {
        tenure: node.map(|node| Tenure { node, is_held }),
        run: Arc::new(Run::new(
            Arc::clone(shared),
            edition,
            machine,
            Arc::clone(bell),
        )),
        bell: Arc::clone(bell),
        agent,
        askers,
        store_by: now + UNSTORED,
        had_calls: false,
    }))
}

pub(super) async fn signals(
    shared: &Shared,
    id: TaskId,
) -> Result<Vec<(SignalId, Signal)>, StoreError> {
    let stored = shared.store.signals(id).await?.into_iter();
    stored
        .map(|(id, signal)| Ok((id, serde_json::from_slice(&signal)?)))
        .collect()
}
