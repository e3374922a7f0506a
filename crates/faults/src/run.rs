//! One run, from an empty folder to its report.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use clap::ValueEnum;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rustix::process::Signal;

use crate::check;
use crate::faults::{Fault, Injector};
use crate::load::{Load, Operator};
use crate::report::Report;
use crate::rig::Rig;

/// With this many findings the rest of the load would tell nothing new.
const ENOUGH_FINDINGS: usize = 20;

const PROGRESS_EVERY: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Where the tasks are kept
    #[arg(long, default_value = "sqlite")]
    pub(crate) store: Store,
    /// The least number of tasks that callers start
    #[arg(long, default_value_t = 600)]
    tasks: usize,
    /// The least number of faults
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    faults: u32,
    /// Decides the jobs and the faults, but not the timing; random by default
    #[arg(long)]
    seed: Option<u64>,
    /// Inject only these kinds of fault
    #[arg(long, value_delimiter = ',')]
    only: Vec<Fault>,
    /// Switch a safeguard off, to see the run fail
    #[arg(long)]
    pub(crate) without: Option<Safeguard>,
    /// How many jobs are under way at once
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..))]
    callers: u16,
    /// The nodes' lease
    #[arg(long, default_value = "1s")]
    pub(crate) lease: humantime::Duration,
    /// A task that takes longer is stuck
    #[arg(long, default_value = "2m")]
    pub(crate) patience: humantime::Duration,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Store {
    /// One node
    Sqlite,
    /// Three nodes, and a PostgreSQL server that the run starts
    Postgres,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Safeguard {
    /// A node that has lost its lease can commit nothing
    Fencing,
    /// A call that must not be repeated is stored before it is made
    Intent,
}

impl Options {
    fn kinds(&self) -> Vec<Fault> {
        if !self.only.is_empty() {
            return self.only.clone();
        }
        let applies = |kind: &Fault| *kind != Fault::Database || self.store == Store::Postgres;
        let all = Fault::value_variants().iter().copied();
        all.filter(applies).collect()
    }
}

pub(crate) async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let seed = options.seed.unwrap_or_else(rand::random);
    let folder = tempfile::TempDir::with_prefix("crosstie-faults-")?.keep();
    let kept = format!(
        "the data and logs of seed {seed} are in {}",
        folder.display()
    );
    let report = async {
        let rig = Arc::new(Rig::start(folder.clone(), &options).await?);
        let report = exercise(&rig, &options, seed).await;
        for node in 0..rig.fleet.size() {
            rig.fleet.kill(node).await?;
        }
        if let Some(postgres) = &rig.postgres {
            postgres.stop(Signal::QUIT).await?;
        }
        report
    };
    let report = report.await.context(kept.clone())?;
    match options.json {
        true => println!("{}", serde_json::to_string(&report)?),
        false => print!("{report}"),
    }
    if report.findings.is_empty() {
        std::fs::remove_dir_all(folder)?;
        return Ok(ExitCode::SUCCESS);
    }
    eprintln!("{kept}");
    Ok(ExitCode::FAILURE)
}

async fn exercise(rig: &Arc<Rig>, options: &Options, seed: u64) -> anyhow::Result<Report> {
    let started = Instant::now();
    let mut random = StdRng::seed_from_u64(seed);
    let deck = Fault::deck(&options.kinds(), options.faults.try_into()?, &mut random);
    let mut injector = Injector::new(rig.clone(), StdRng::from_rng(&mut random));
    let mut load = Load::new(rig.clone(), random, options.callers.into());
    let operator = tokio::spawn(Operator::work(rig.clone()));

    let (mut faults, mut next_progress) = (BTreeMap::new(), started + PROGRESS_EVERY);
    for number in 0.. {
        let fault = match deck.get(number) {
            _ if rig.findings.count() >= ENOUGH_FINDINGS => break,
            Some(fault) => *fault,
            None if deck.contains(&Fault::Boundary) && !injector.has_been_round() => {
                Fault::Boundary
            }
            None => break,
        };
        // Each fault has its share of the load begun just before it, so none finds a server idle.
        while load.begun
            < options
                .tasks
                .min((number + 1) * options.tasks.div_ceil(deck.len()))
        {
            load.begin_next().await;
        }
        injector.inject(fault, &mut load).await?;
        *faults.entry(fault).or_default() += 1;
        if Instant::now() > next_progress {
            next_progress = Instant::now() + PROGRESS_EVERY;
            let (seconds, tasks) = (started.elapsed().as_secs(), load.begun);
            let findings = rig.findings.count();
            eprintln!("{seconds} s: {number} faults, {tasks} tasks, {findings} findings");
        }
    }
    let jobs = load.finish().await;
    eprintln!("{} s: checking", started.elapsed().as_secs());
    let checked = check::everything(rig, &jobs).await?;
    operator.abort();
    Ok(Report {
        seed,
        nodes: rig.fleet.size(),
        seconds: started.elapsed().as_secs(),
        faults,
        boundaries: injector.boundaries,
        checked,
        unknown_outcomes: rig.operator.unknown(),
        findings: rig.findings.take(),
    })
}
