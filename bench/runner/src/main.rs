//! Measures Crosstie and its peers in turn, and writes tables and a chart.

mod load;
mod report;
mod rows;
mod servers;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::builder::PossibleValuesParser;
use clap::{Parser, value_parser};

use crate::load::Plan;
use crate::report::{Results, Run};
use crate::rows::{Bench, PARTS};
use crate::servers::{Servers, checkout};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Crosstie beside its peers, on this machine
#[derive(Parser)]
#[command(name = "bench/run", bin_name = "bench/run")]
struct Options {
    /// The parts to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(PARTS.iter().map(|(name, _)| name)))]
    parts: Vec<String>,
    /// A crosstie binary to measure [default: a release build of this checkout]
    #[arg(long, value_name = "PATH")]
    crosstie: Option<PathBuf>,
    /// How often each side is measured for each row
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u16).range(1..=100))]
    rounds: u16,
    /// The measured time of one run, after a second of warming up
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(1..=600))]
    seconds: u64,
    /// Connections, each with one request in flight
    #[arg(long, default_value_t = 64, value_parser = value_parser!(u16).range(1..=1000))]
    connections: u16,
    /// Divides every size by this, to check the benchmark and not to measure
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=1000))]
    shrink: u16,
    /// Where data folders are made, and so which disk is measured [default: bench/target]
    #[arg(long, value_name = "FOLDER")]
    scratch: Option<PathBuf>,
    /// Puts the figures in docs/performance.md, beside those of the parts that are not run
    #[arg(long, conflicts_with = "shrink")]
    write: bool,
}

impl Options {
    /// The command that measures in the same way.
    fn command(&self) -> String {
        let (rounds, seconds, connections) = (self.rounds, self.seconds, self.connections);
        let shrunk = match self.shrink {
            1 => String::new(),
            shrink => format!(" --shrink {shrink}"),
        };
        format!(
            "bench/run --rounds {rounds} --seconds {seconds} --connections {connections}{shrunk}"
        )
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    // Not the system's temporary folder: that is often in memory, where fsync is free.
    let scratch = (options.scratch.clone()).unwrap_or_else(|| checkout().join("bench/target"));
    let shrink = options.shrink;
    let bench = Bench {
        servers: Servers::new(options.crosstie.clone(), &scratch)?,
        rounds: options.rounds.into(),
        connections: options.connections.into(),
        shrink: shrink.into(),
        plan: Plan {
            warm_up: Duration::from_secs(1) / shrink.into(),
            time: Duration::from_secs(options.seconds),
            // The official Rust SDK keeps every task in memory.
            most: 1_000_000 / usize::from(shrink),
        },
    };
    let hardware = report::hardware(&scratch);
    let (mut results, mut failed) = (Results::default(), Vec::new());
    let is_chosen =
        |name: &str| options.parts.is_empty() || options.parts.iter().any(|it| it == name);
    for (name, part) in PARTS.iter().filter(|(name, _)| is_chosen(name)) {
        eprintln!("== {name}");
        match part(&bench).await {
            Ok(rows) => {
                let run = Run {
                    part: (*name).into(),
                    command: options.command(),
                    hardware: hardware.clone(),
                    rows,
                };
                if options.write {
                    report::publish(run.clone())?;
                }
                results.0.push(run);
            }
            Err(error) => {
                eprintln!("{name}: {error:?}");
                failed.push(name);
            }
        }
    }
    println!("{}", results.tables());
    std::fs::write(scratch.join("performance.svg"), results.chart())?;
    ensure!(failed.is_empty(), "these parts failed: {failed:?}");
    Ok(())
}
