//! The connections to a server that each caller reaches as someone else.

use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;

use super::server::Server;

const MOST_CALLERS: usize = 256;

/// By caller, the one that was used longest ago first.
#[derive(Default)]
pub(super) struct Pool(Mutex<IndexMap<String, Arc<Server>>>);

impl Pool {
    /// One that makes room is closed once the calls that still use it have ended.
    pub(super) fn get(&self, caller: &str, new: impl FnOnce() -> Server) -> Arc<Server> {
        let mut servers = self.0.lock();
        let server = servers
            .shift_remove(caller)
            .unwrap_or_else(|| Arc::new(new()));
        if servers.len() >= MOST_CALLERS {
            servers.shift_remove_index(0);
        }
        servers.insert(caller.to_owned(), server.clone());
        server
    }

    pub(super) fn members(&self) -> IndexMap<String, Arc<Server>> {
        self.0.lock().clone()
    }

    pub(super) fn drain(&self) -> Vec<Arc<Server>> {
        std::mem::take(&mut *self.0.lock()).into_values().collect()
    }
}
