//! Measures Crosstie and a peer in turn, row by row, and prints a Markdown table.

mod load;
mod report;
mod rows;
mod servers;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::builder::PossibleValuesParser;
use clap::{Parser, value_parser};

use crate::load::{Plan, Sample};
use crate::report::Round;
use crate::rows::{ROWS, Row};
use crate::servers::{Programs, Server};

/// Measures Crosstie beside its peers, on this machine
#[derive(Parser)]
#[command(name = "bench/run", bin_name = "bench/run")]
struct Options {
    /// The rows to measure [default: all]
    #[arg(value_parser = PossibleValuesParser::new(ROWS.iter().map(|row| row.name)))]
    rows: Vec<String>,
    /// A crosstie binary to measure [default: a release build of this checkout]
    #[arg(long, value_name = "PATH")]
    crosstie: Option<PathBuf>,
    /// How often each server runs for each row
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u16).range(1..=100))]
    rounds: u16,
    /// The measured time of one run, after a second of warming up
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(1..=600))]
    seconds: u64,
    /// Ends a run early at this many measured tasks; the peer keeps them all in memory
    #[arg(long, default_value_t = 1_000_000, value_parser = value_parser!(u32).range(1..))]
    max_tasks: u32,
    /// Connections, each with one request in flight
    #[arg(long, default_value_t = 64, value_parser = value_parser!(u16).range(1..=1000))]
    connections: u16,
    /// Where data folders are made, and so which disk is measured [default: bench/target]
    #[arg(long, value_name = "FOLDER")]
    scratch: Option<PathBuf>,
}

struct Bench {
    programs: Programs,
    scratch: PathBuf,
    plan: Plan,
}

impl Bench {
    /// One run, on a fresh process and folder.
    fn run(&self, row: &Row, server: Server) -> anyhow::Result<Sample> {
        let running = server.start(row.work, &self.programs, &self.scratch)?;
        let sample = load::measure(running.endpoint(), &self.plan)
            .with_context(|| format!("{server} failed in `{}`{}", row.name, running.log()))?;
        eprintln!("{:<11} {:<14} {sample}", row.name, server.to_string());
        Ok(sample)
    }

    /// Who goes first changes with each round, so that a drift in the machine favours neither.
    fn round(&self, row: &Row, number: u16) -> anyhow::Result<Round> {
        if number.is_multiple_of(2) {
            let ours = self.run(row, Server::Crosstie)?;
            let peer = self.run(row, row.peer)?;
            Ok(Round { ours, peer })
        } else {
            let peer = self.run(row, row.peer)?;
            let ours = self.run(row, Server::Crosstie)?;
            Ok(Round { ours, peer })
        }
    }
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let bench = Bench {
        programs: Programs::find(options.crosstie)?,
        // Not the system's temporary folder: that is often in memory, where fsync is free.
        scratch: options
            .scratch
            .unwrap_or_else(|| servers::checkout().join("bench/target")),
        plan: Plan {
            connections: options.connections,
            warm_up: Duration::from_secs(1),
            time: Duration::from_secs(options.seconds),
            max_tasks: options.max_tasks as usize,
        },
    };
    let chosen = |row: &&Row| options.rows.is_empty() || options.rows.iter().any(|n| n == row.name);
    let mut table = vec![report::HEADER.to_owned()];
    for row in ROWS.iter().filter(chosen) {
        let rounds = (0..options.rounds)
            .map(|number| bench.round(row, number))
            .collect::<anyhow::Result<Vec<_>>>()?;
        table.push(report::line(row, &rounds));
    }
    println!("{}", table.join("\n"));
    Ok(())
}
