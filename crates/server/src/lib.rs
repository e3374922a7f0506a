//! Crosstie's network interfaces, on one port.
//!
//! Each is a thin adapter that finds out who is calling and then calls the one
//! [`Engine`](crosstie_engine::Engine).

pub mod admin;
pub mod auth;
mod body;
mod call;
mod card;
mod catalogue;
mod consent;
pub mod console;
mod grpc;
mod interfaces;
mod jsonrpc;
mod jsonrpc_v0_3;
mod listen;
mod load;
mod local;
mod mcp;
mod metrics;
mod negotiation;
mod observe;
mod reply;
mod rest;
mod routes;
mod sse;
mod tls;

use crosstie_engine::Broker;
use std::sync::Arc;
use std::time::Duration;

pub use listen::{Front, Port, serve};
pub use load::Load;
pub use local::is_local_host;
pub use mcp::Subscriptions;
pub use metrics::metrics_router;
pub use tls::{Tls, TlsError};
use url::Url;

/// How the interfaces behave.
#[derive(Clone)]
pub struct Options {
    /// The address that cards advertise. Requests are served with and without its path.
    pub public_url: Url,
    /// How long a stream may be silent before it gets a comment.
    pub keep_alive: Duration,
    /// How long an MCP call stays open before it gives its task's id instead.
    pub mcp_wait: Duration,
    /// For how long a finished task is kept, if not for ever.
    pub retention: Option<Duration>,
    /// The versions of A2A that are served.
    pub a2a_versions: Vec<crosstie_a2a::Version>,
    /// Who may call. Without it, only this machine.
    pub auth: Option<auth::Auth>,
    /// They sign the cards.
    pub signing_keys: Vec<crosstie_a2a::signing::SigningKey>,
    /// What MCP servers and peers are believed to be.
    pub trust: crosstie_engine::trust::Review,
    /// Opens the admin API.
    pub operator_token: String,
    /// Holds the sessions of the console.
    pub keyring: Arc<crosstie_engine::Keyring>,
    /// Obtains credentials from callers.
    pub broker: Arc<dyn Broker>,
    /// The resources that MCP clients have subscribed to.
    pub mcp_subscriptions: Arc<Subscriptions>,
    /// The most bytes in a request's body.
    pub request_body: usize,
    /// How deep a request's JSON may nest.
    pub json_depth: usize,
    /// The most bytes in all the large requests that are being read or answered.
    pub request_memory: usize,
    /// How long a request's head may take, and its body before it has earned more time.
    pub request_timeout: Duration,
    /// The most requests that are being answered, streams included.
    pub open_requests: usize,
    /// What the requests hold now.
    pub load: Load,
}

impl Options {
    /// The path of `public_url`, without a slash at its end.
    fn public_path(&self) -> &str {
        self.public_url.path().trim_end_matches('/')
    }
}
