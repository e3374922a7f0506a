//! The onboarding example: what `init` writes and `demo` runs, and the MCP server that it calls.

mod badge;
mod converse;
mod ledger;
mod office;
mod server;

use anyhow::{Context, ensure};
use rmcp::ServiceExt;

pub use self::converse::{converse, converse_with};

/// The example's files, as names and contents.
pub const FILES: &[(&str, &str)] = &[("crosstie.yaml", include_str!("onboarding/crosstie.yaml"))];

/// The agent that coordinates the others.
pub const AGENT: &str = "onboarding";

/// Serves the tools of the example `name` on standard input and output, until the input ends.
///
/// They keep their records under `records`, in the working directory.
pub async fn serve_tools(name: &str) -> anyhow::Result<()> {
    ensure!(
        name == AGENT,
        "there is no example `{name}`; the only one is `{AGENT}`"
    );
    let server = server::Server::new("records".as_ref());
    let running = server.serve(rmcp::transport::stdio_pipes()).await;
    running.context("no MCP client spoke")?.waiting().await?;
    Ok(())
}
