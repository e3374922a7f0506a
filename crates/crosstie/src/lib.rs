//! Puts agents into production: A2A between them, MCP inside them, durable underneath.
//!
//! An [`Agent`] is an async function over a [`Context`], and a [`Server`] serves it: alone, beside
//! the agents of a `crosstie.yaml`, or in an axum router of yours. Every call through the context
//! is journaled, so a task goes on after a pause or a crash.
//!
//! ```no_run
//! use crosstie::{Agent, Context, Result, ServeError, Server};
//!
//! async fn greet(task: Context) -> Result<String> {
//!     let name = task.ask("What is your name?").await?.text();
//!     Ok(format!("Hello, {name}"))
//! }
//!
//! fn main() -> Result<(), ServeError> {
//!     Server::new()
//!         .agent(Agent::new("greeter", greet).description("Greets you"))
//!         .run()
//! }
//! ```

mod app;
mod data_dir;
mod file;
mod library;
mod otel;
mod testing;

// The binary and the tests need these. They are no part of the API.
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod config;
#[doc(hidden)]
pub mod example;

#[doc(hidden)]
pub use app::{App, StartError};
#[doc(inline)]
pub use crosstie_engine::Chunk;
#[doc(hidden)]
pub use data_dir::DataDir;
pub use library::{
    Agent, Content, Context, Error, File, IntoContent, Json, Output, Reply, Result, Running,
    ServeError, Server, Skill,
};
#[doc(no_inline)]
pub use serde_json::{Value, json};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
