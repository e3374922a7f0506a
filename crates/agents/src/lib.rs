//! The kinds of agent, and the connections that they use.

pub mod agent;
mod client;
pub mod egress;
pub mod expr;
pub mod mcp;
mod origin;
mod period;
mod problem;
pub mod process;
pub mod push;
pub mod rules;
mod schema;
pub mod workflow;

pub use period::{Period, PeriodError};
pub use problem::{Focus, Place, Problem, nearest};
pub use schema::SchemaSpec;
