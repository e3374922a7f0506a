//! The kinds of agent, and the connections that they use.

pub mod mcp;
pub mod process;
