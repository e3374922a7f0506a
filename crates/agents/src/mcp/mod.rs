//! The MCP client.
#![allow(dead_code)]

mod connection;
mod endpoint;
mod failure;
mod flight;
mod http;
mod stdio;

pub use self::failure::ConnectError;

/// The member of a call's `_meta` that is the same each time that one call is repeated.
pub const IDEMPOTENCY_KEY: &str = "crosstie/idempotencyKey";
