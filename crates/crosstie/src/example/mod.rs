//! The examples: what `init` writes and `demo` runs, and the MCP servers that they call.

mod accounts;
mod badge;
mod converse;
pub mod invoice;
mod ledger;
mod office;
mod server;

use anyhow::{Context, bail};
use rmcp::{ServerHandler, ServiceExt};

pub use self::converse::{converse, converse_with};

/// The onboarding example's files, as names and contents.
pub const FILES: &[(&str, &str)] = &[("crosstie.yaml", include_str!("onboarding/crosstie.yaml"))];

/// The agent that coordinates the others.
pub const AGENT: &str = "onboarding";

/// Serves the tools of the example `name` on standard input and output, until the input ends.
///
/// They keep their records under `records`, in the working directory.
pub async fn serve_tools(name: &str) -> anyhow::Result<()> {
    let records = "records".as_ref();
    match name {
        AGENT => serve(server::Server::new(records)).await,
        invoice::AGENT => serve(accounts::Accounts::new(records)).await,
        _ => bail!("there is no example `{name}`; there are `onboarding` and `invoice`"),
    }
}

async fn serve(server: impl ServerHandler) -> anyhow::Result<()> {
    let running = server.serve(rmcp::transport::stdio_pipes()).await;
    running.context("no MCP client spoke")?.waiting().await?;
    Ok(())
}
