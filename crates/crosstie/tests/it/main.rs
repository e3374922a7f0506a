//! End-to-end tests, on the built binary and real MCP servers.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod auth;
mod bindings;
mod cli;
mod cluster;
mod config;
mod console;
mod credentials;
mod decisions;
mod durability;
mod endpoint;
mod governance;
mod guards;
mod harness;
mod identity;
mod inbox;
mod library;
mod mcp;
mod mcp_files;
mod model;
mod negotiation;
mod old_version;
mod onboarding;
mod openapi;
mod operations;
mod peers;
mod probe;
mod program;
mod progress;
mod protocol;
mod provider;
mod push;
mod streams;
mod tools;
mod trust;
mod workflow;
