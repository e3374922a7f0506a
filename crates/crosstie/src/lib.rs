//! Puts agents into production: A2A between them, MCP inside them, durable underneath.
//!
//! [`config::Config::load`] reads a `crosstie.yaml`, and [`App`] serves it.

mod app;
#[doc(hidden)]
pub mod cli;
pub mod config;
mod data_dir;
#[doc(hidden)]
pub mod example;

pub use app::{App, StartError};
pub use data_dir::DataDir;
