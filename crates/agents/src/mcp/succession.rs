//! From the servers of one configuration to those of the next.

use futures::future::join_all;

use super::Servers;
use crate::Stamps;

impl Servers {
    /// Takes over the connection of each server of `earlier` that is started or reached in the same
    /// way. Its tools are listed again, under the new rules. This does nothing to `earlier`.
    pub fn succeed(&self, earlier: &Self) {
        for (name, server) in &self.servers {
            if let Some(earlier) = earlier.servers.get(name).filter(|it| it.is_same(server)) {
                server.take_over(earlier);
            }
        }
    }

    /// Lets go of each connection that `later` has not taken over, once its calls have ended.
    pub async fn retire(&self, later: &Self) {
        self.superseded.cancel();
        let replaced = self.servers.iter().filter(|(name, server)| {
            let successor = later.servers.get(*name);
            !successor.is_some_and(|successor| successor.is_same(server))
        });
        join_all(replaced.map(|(_, server)| server.retire())).await;
    }

    /// The files of the local servers' code, as they were when the configuration was read.
    pub fn code(&self) -> Stamps {
        let mut code = Stamps::default();
        self.servers.values().for_each(|it| code.add(&it.code));
        code
    }

    /// Whether a server of this name is on this machine.
    pub fn is_local(&self, name: &str) -> bool {
        self.servers.get(name).is_some_and(|it| it.is_local())
    }

    /// Connects to the servers on this machine, so that they are compared with their pins.
    pub async fn look_at_local(&self) {
        let servers = self.servers.values();
        let local = servers.filter(|it| it.is_local() && !it.is_personal());
        // A server that cannot be reached has been logged.
        join_all(local.map(|server| server.session())).await;
    }
}
