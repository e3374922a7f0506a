//! The client against servers that misbehave on cue, over real sockets.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod discovery;
mod errors;
mod following;
mod old_servers;
mod stub;
