//! Bringing a task into memory.

use std::sync::Arc;

use crosstie_a2a::Timestamp;

use super::askers::Askers;
use super::{AgentState, Driver, UNSTORED};
use crate::TaskId;
use crate::machine::Machine;
use crate::runtime::{Bell, Command, Run, Shared};
use crate::signal::{Signal, Start};
use crate::store::{Head, Read, SignalId, StoreError};

/// Creates the task if the first command or signal says so, and reads it from the store if not.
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
    let machine = if let Some(Command::Create(start, delivery)) =
        commands.pop_if(|command| matches!(command, Command::Create(..)))
    {
        let mut machine = create(*start);
        askers.accept(delivery, &mut machine, 0, now);
        machine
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
    } else if let Some((_, Signal::Start(start))) = signals(shared, id).await?.into_iter().next() {
        // The signal itself is taken in with any others, in the first turn.
        commands.push(Command::Wake);
        create(*start)
    } else {
        return Ok(None);
    };
    Ok(Some(Driver {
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
