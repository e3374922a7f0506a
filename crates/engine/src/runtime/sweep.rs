//! Finds the tasks that have work to do and no driver: after a start, at a deadline, and after the
//! store has been unavailable.

use std::sync::{Arc, Weak};
use std::time::Duration;

use crosstie_a2a::Timestamp;

use super::driver::NEAR;
use super::{Command, Shared};

const EVERY: Duration = Duration::from_millis(500);

/// A node that drains lets go of many tasks, which share a round.
const GATHER: Duration = Duration::from_millis(10);

/// Runs until the engine is dropped or drained.
pub(crate) async fn sweep(shared: Weak<Shared>) {
    while let Some(shared) = shared.upgrade().filter(|shared| !shared.is_draining()) {
        shared.offer_agents();
        // The store reports its own failures, and the next round tries again.
        if let Ok(due) = shared.store.due(Timestamp::now() + NEAR / 2).await {
            let stalled = &shared.edition().stalled;
            let idle = due
                .awake
                .into_iter()
                .filter(|id| !shared.live.contains_key(id) && !stalled.contains(id));
            for id in idle.chain(due.signalled) {
                shared.post(id, Command::Wake);
            }
            due.lanes.iter().for_each(|lane| shared.wake_lane(lane));
        }
        let is_due = Arc::clone(&shared.dealings.due);
        drop(shared);
        if tokio::time::timeout(EVERY, is_due.notified()).await.is_ok() {
            tokio::time::sleep(GATHER).await;
        }
    }
}
