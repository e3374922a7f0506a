//! The results, and their place in the docs.

mod chart;
mod row;
mod tables;

use std::path::Path;
use std::process::Command;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use self::row::Comparison;
pub use self::row::{Bound, Goal, Round, Row, Sample, Timing, Unit};
use crate::rows::PARTS;
use crate::servers::{checkout, output_of};

/// The lines of docs/performance.md between which the figures stand.
const BEGIN: &str = "<!-- bench/run --write replaces from here -->\n";
const END: &str = "<!-- to here -->";

/// What one part gave, and how and where.
#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub part: String,
    pub command: String,
    pub hardware: String,
    pub rows: Vec<Row>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Results(pub Vec<Run>);

impl Results {
    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.0.iter().flat_map(|run| &run.rows)
    }

    fn comparisons(&self) -> impl Iterator<Item = &Comparison> {
        self.rows().filter_map(|row| match row {
            Row::Comparison(comparison) => Some(comparison),
            Row::Growth(_) => None,
        })
    }
}

/// Puts a run in place of its part's last one, and makes the tables and the chart anew.
pub fn publish(run: Run) -> anyhow::Result<()> {
    let root = checkout();
    let (stored, page) = (
        root.join("bench/results.json"),
        root.join("docs/performance.md"),
    );
    let mut results: Results = serde_json::from_slice(&std::fs::read(&stored)?)?;
    let place = |run: &Run| PARTS.iter().position(|(name, _)| *name == run.part);
    results
        .0
        .retain(|old| old.part != run.part && place(old).is_some());
    results.0.push(run);
    results.0.sort_by_key(place);

    let lines: Result<Vec<_>, _> = results.0.iter().map(serde_json::to_string).collect();
    std::fs::write(stored, format!("[\n{}\n]\n", lines?.join(",\n")))?;
    std::fs::write(root.join("docs/performance.svg"), results.chart())?;
    let text = std::fs::read_to_string(&page)?;
    let (before, rest) = text
        .split_once(BEGIN)
        .context("the page has no place for figures")?;
    let (_, after) = rest
        .split_once(END)
        .context("the page's figures have no end")?;
    let chart = "![The ratios of the table below](performance.svg)";
    let tables = results.tables();
    let text = format!("{before}{BEGIN}\n{chart}\n\n{tables}\n{END}{after}");
    Ok(std::fs::write(page, text)?)
}

/// The processor, and the file system of `scratch`, as far as the system tells.
pub fn hardware(scratch: &Path) -> String {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let about = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = about.lines().find(|line| line.starts_with("model name"));
    let model = model.and_then(|line| line.split_once(':'));
    let model = model.map_or(std::env::consts::ARCH, |(_, name)| name.trim());
    let mounts = output_of(Command::new("df").arg("--output=fstype").arg(scratch));
    let mounts = mounts.unwrap_or_default();
    let files = mounts.lines().nth(1).unwrap_or("an unknown file system");
    format!(
        "{cores} cores of {model} ({}) with {files}",
        std::env::consts::OS
    )
}
