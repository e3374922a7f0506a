//! Servers that are named, and for which something is missing.

use std::fmt;
use std::sync::Arc;

use super::server::Server;
use super::{ConnectError, Servers};

/// A server of another program's file that cannot be started or reached as it is described.
#[derive(Debug)]
pub struct Unusable {
    /// Its name.
    pub name: String,
    /// What is missing, and how to supply it. Callers are told this.
    pub why: String,
    /// Whether the file turns it off, so that nothing is amiss until it is called.
    pub is_disabled: bool,
}

impl fmt::Display for Unusable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, why, .. } = self;
        write!(f, "the MCP server `{name}` is not available: {why}")
    }
}

impl Servers {
    /// Has each call to one of these fail with its reason.
    pub fn with_unusable(self, unusable: Vec<Unusable>) -> Self {
        Self { unusable, ..self }
    }

    /// Those that the operator should be told of.
    pub fn unusable(&self) -> impl Iterator<Item = &Unusable> {
        self.unusable.iter().filter(|server| !server.is_disabled)
    }

    /// The server of this name, or why there is none.
    pub(super) fn server(&self, name: &str) -> Result<&Arc<Server>, ConnectError> {
        self.servers.get(name).ok_or_else(|| {
            let unusable = self.unusable.iter().find(|server| server.name == name);
            ConnectError::new(unusable.map_or("it is no longer configured", |it| &it.why))
        })
    }
}
