//! What a connection learns from its transport.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;

use super::changes::Changes;
use super::desk::Desk;

const MOST_VISITS: usize = 64;

#[derive(Default)]
pub(super) struct Signals {
    /// The connection should not be given new calls.
    broken: AtomicBool,
    /// The server says that its tools have changed.
    tools_changed: AtomicBool,
    /// The connection was ended because the server never stopped writing.
    flooded: AtomicBool,
    /// A subscription to such word is open.
    listening: AtomicBool,
    /// For how many milliseconds the last list of tools is good.
    list_life: AtomicU64,
    pub(super) desk: Desk,
    pub(super) changes: Changes,
    /// The ids of the last links that the server says the user has followed.
    visited: watch::Sender<VecDeque<String>>,
}

impl Signals {
    pub(super) fn set_list_life(&self, milliseconds: u64) {
        self.list_life.store(milliseconds, Ordering::Relaxed);
    }

    pub(super) fn list_life(&self) -> Duration {
        Duration::from_millis(self.list_life.load(Ordering::Relaxed))
    }

    pub(super) fn set_flooded(&self) {
        self.flooded.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_flooded(&self) -> bool {
        self.flooded.load(Ordering::Relaxed)
    }

    pub(super) fn set_listening(&self, listening: bool) {
        self.listening.store(listening, Ordering::Relaxed);
    }

    pub(super) fn is_listening(&self) -> bool {
        self.listening.load(Ordering::Relaxed)
    }

    /// Waits until the server has said that the user has followed the link with this id.
    pub(super) async fn visit_to(&self, id: Option<&str>) {
        let mut visited = self.visited.subscribe();
        let is_among = |ids: &VecDeque<String>| ids.iter().any(|it| Some(it.as_str()) == id);
        drop(visited.wait_for(is_among).await);
        // A server may use one id again, and that link has not been followed yet.
        (self.visited).send_modify(|ids| ids.retain(|it| Some(it.as_str()) != id));
    }

    pub(super) fn note_visit(&self, params: Option<Value>) {
        let id = params.and_then(|it| it["elicitationId"].as_str().map(String::from));
        self.visited.send_modify(|visited| {
            visited.truncate(MOST_VISITS);
            id.into_iter().for_each(|id| visited.push_front(id));
        });
    }

    pub(super) fn set_broken(&self) {
        self.broken.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_broken(&self) -> bool {
        self.broken.load(Ordering::Relaxed)
    }

    pub(super) fn set_tools_changed(&self, changed: bool) {
        self.tools_changed.store(changed, Ordering::Relaxed);
    }

    pub(super) fn tools_changed(&self) -> bool {
        self.tools_changed.load(Ordering::Relaxed)
    }
}
