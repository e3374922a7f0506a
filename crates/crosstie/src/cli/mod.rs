//! The command line.

mod admin;
mod approve;
mod audit;
mod backup;
mod ballots;
mod check;
mod completions;
mod console;
mod demo;
mod deny;
mod exit;
mod global;
mod inbox;
mod init;
mod last_words;
mod location;
mod logs;
mod mcp;
mod migrate;
mod probe;
mod progress;
mod retry;
mod ruling;
mod schema;
mod send;
mod serve;
mod settle;
mod signals;
mod tasks;
mod terminal;
mod test;
mod trust;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use exit::{Exit, Outcome};
use global::Global;
pub(crate) use serve::serve_embedded;

/// Puts agents into production: A2A between them, MCP inside them, durable underneath.
#[derive(Parser)]
#[command(
    name = "crosstie",
    version,
    after_help = "\
Examples:
  crosstie demo
  crosstie init
  crosstie serve
  crosstie send onboarding \"Ada Lovelace\""
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    Init(init::Init),
    Check(check::Check),
    Test(test::Test),
    Schema(schema::Schema),
    Completions(completions::Completions),
    Serve(serve::Serve),
    Console(console::Console),
    Send(send::Send),
    Probe(probe::Probe),
    Tasks(tasks::Tasks),
    Inbox(inbox::Inbox),
    Approve(approve::Approve),
    Deny(deny::Deny),
    Retry(retry::Retry),
    Settle(settle::Settle),
    Audit(audit::Audit),
    Trust(trust::Trust),
    Mcp(mcp::Mcp),
    Migrate(migrate::Migrate),
    Backup(backup::Backup),
    Restore(backup::Restore),
    /// Serve the tools of an example over MCP, on standard input and output
    #[command(hide = true)]
    ExampleTools {
        /// The example
        name: String,
    },
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let outcome = tokio::runtime::Runtime::new().map(|runtime| {
        let outcome = runtime.block_on(cli.command.run(&cli.global));
        // A read of standard input cannot be interrupted, and must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    let outcome = outcome.unwrap_or_else(|error| Err(error.into()));
    let exit = outcome.unwrap_or_else(|error| exit::report(&error, cli.global.json));
    ExitCode::from(exit as u8)
}

impl Command {
    async fn run(self, global: &Global) -> Outcome {
        match self {
            Self::Demo(command) => command.run(global).await,
            Self::Init(command) => command.run(global),
            Self::Check(command) => command.run(global).await,
            Self::Test(command) => command.run(global).await,
            Self::Schema(command) => command.run(),
            Self::Completions(command) => command.run(),
            Self::Serve(command) => command.run(global).await,
            Self::Console(command) => command.run(global).await,
            Self::Send(command) => command.run(global).await,
            Self::Probe(command) => command.run(global).await,
            Self::Tasks(command) => command.run(global).await,
            Self::Inbox(command) => command.run(global).await,
            Self::Approve(command) => command.run(global).await,
            Self::Deny(command) => command.run(global).await,
            Self::Retry(command) => command.run(global).await,
            Self::Audit(command) => command.run(global).await,
            Self::Settle(command) => command.run(global).await,
            Self::Migrate(command) => command.run(global).await,
            Self::Backup(command) => command.run(global),
            Self::Restore(command) => command.run(global),
            Self::Trust(command) => command.run(global).await,
            Self::Mcp(command) => command.run(global).await,
            Self::ExampleTools { name } => {
                crate::example::serve_tools(&name).await?;
                Ok(Exit::Success)
            }
        }
    }
}
