//! The fault harness: runs a mixed load on real servers, injects faults, and checks the guarantees
//! against the tool's own ledger and what the callers were told. See `docs/reliability.md`.

mod check;
mod faults;
mod load;
mod node;
mod report;
mod rig;
mod run;
mod tool;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The allocator of the real binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Injects faults into real servers under load, and checks that the guarantees hold.
///
/// Exits with 0 if they held, with 1 if one did not, and with 2 if the run could not be made.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    part: Option<Part>,
    #[command(flatten)]
    options: run::Options,
}

/// The processes that a run starts.
#[derive(Subcommand)]
enum Part {
    #[command(hide = true)]
    Node(node::Node),
    #[command(hide = true)]
    Tool,
}

fn main() -> ExitCode {
    start(Cli::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn start(cli: Cli) -> anyhow::Result<ExitCode> {
    let mut runtime = match cli.part {
        Some(Part::Node(_)) => tokio::runtime::Builder::new_multi_thread(),
        // The other cores are for the servers.
        Some(Part::Tool) | None => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = runtime.enable_all().build()?;
    let result = runtime.block_on(async {
        match cli.part {
            Some(Part::Node(node)) => node.serve().await.map(|()| ExitCode::SUCCESS),
            Some(Part::Tool) => tool::serve().await.map(|()| ExitCode::SUCCESS),
            None => run::run(cli.options).await,
        }
    });
    // A read of standard input cannot be interrupted, and must not hold up the exit.
    runtime.shutdown_background();
    result
}
