//! The [A2A protocol](https://a2a-protocol.org), version 1.0, and 0.3 by [translation](v0_3).
//!
//! The types serialize to the protocol's JSON without passing through protobuf, so numbers keep
//! their digits.

pub mod client;
mod error;
#[cfg(feature = "grpc")]
pub mod grpc;
pub mod jsonrpc;
pub mod signing;
mod types;
pub mod v0_3;

pub use error::{Error, ErrorKind};
pub use types::*;

/// The protocol version that the types describe.
pub const VERSION: &str = "1.0";

/// The HTTP header, and the query parameter, that names the version of a request.
pub const VERSION_HEADER: &str = "A2A-Version";

/// The HTTP header that lists the extensions that a client asks for, and that a server activates.
pub const EXTENSIONS_HEADER: &str = "A2A-Extensions";

/// Where a card is found, beneath an agent's address.
pub const CARD_PATH: &str = "/.well-known/agent-card.json";

/// Where cards were found before version 0.3.
pub const OLD_CARD_PATH: &str = "/.well-known/agent.json";
