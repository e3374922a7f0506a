//! The store's contract, and the engine on top of it.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod cluster;
mod contract;
mod database;
mod folder;
mod refusals;
mod replay;
