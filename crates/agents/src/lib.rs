//! The kinds of agent, and the connections that they use.

mod address;
pub mod agent;
mod arguments;
mod client;
pub mod credentials;
pub mod egress;
pub mod expr;
pub mod mcp;
pub mod model;
pub mod notify;
mod origin;
pub mod peer;
mod period;
pub mod probe;
mod problem;
pub mod process;
pub mod program;
pub mod push;
pub mod rules;
mod schema;
pub mod skill;
mod stamps;
pub mod workflow;

pub use period::{Period, PeriodError};
pub use problem::{Focus, Place, Problem, nearest};
pub use schema::SchemaSpec;
pub use stamps::Stamps;
