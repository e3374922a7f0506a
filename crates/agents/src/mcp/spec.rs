//! An entry of a configuration's `mcp` section.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::rules::{EffectSpec, RuleSpec};

/// An MCP server, with the fields of an `mcpServers` entry. It has a `command` or a `url`.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSpec {
    /// How the server is reached. It follows from `command` or `url`, so it may be left out.
    #[serde(rename = "type")]
    pub kind: Option<TransportKind>,
    /// The program to start: a name on `PATH`, or a path relative to this file. No shell reads it.
    pub command: Option<String>,
    /// The program's arguments.
    pub args: Vec<String>,
    /// The program's environment. It inherits little more than `PATH`, `HOME` and the locale.
    pub env: IndexMap<String, String>,
    /// The program's working directory. By default, the folder of this file.
    pub cwd: Option<PathBuf>,
    /// The address of an HTTP server.
    pub url: Option<String>,
    /// Headers for every request to `url`.
    pub headers: IndexMap<String, String>,
    /// The entry of `credentials` that its requests carry.
    pub credentials: Option<String>,
    /// Speaks 2025-11-25 or earlier, although the server offers 2026. Some tools ask only that way.
    pub legacy: bool,
    /// The effect of every tool whose rules give none. It outranks the server's annotations.
    pub effect: Option<EffectSpec>,
    /// Whether its tools are pinned at first contact. Turn it off for a server that you are writing.
    pub pin: Option<bool>,
    /// Offers its tools, resources and prompts to callers at `/mcp`.
    pub export: Option<super::ExportSpec>,
    /// Rules for tools, by name or glob. A tool that is not named here is still callable.
    pub tools: IndexMap<String, RuleSpec>,
}

/// How a server is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TransportKind {
    /// A child process.
    Stdio,
    /// Streamable HTTP.
    Http,
    /// The same as `http`.
    #[serde(alias = "streamableHttp", alias = "streamable_http")]
    StreamableHttp,
    /// The HTTP+SSE transport of 2024.
    Sse,
}
