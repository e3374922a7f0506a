//! Puts agents into production: A2A between them, MCP inside them, durable underneath.

#[doc(hidden)]
pub mod example;
