//! Reads the tool's ledger as it grows.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::Context;
use parking_lot::Mutex;

use crate::tool::{Entry, LEDGER};

pub(crate) struct Ledger(Mutex<Reading>);

struct Reading {
    file: BufReader<File>,
    /// The start of a line that is still being written.
    line: String,
    /// By the name of their job, oldest first.
    entries: HashMap<String, Vec<Entry>>,
}

impl Ledger {
    pub(super) fn create(folder: &Path) -> anyhow::Result<Self> {
        Ok(Self(Mutex::new(Reading {
            file: BufReader::new(File::create_new(folder.join(LEDGER))?),
            line: String::new(),
            entries: HashMap::new(),
        })))
    }

    /// The calls of one job that have taken effect.
    pub(crate) fn of_job(&self, job: &str) -> anyhow::Result<Vec<Entry>> {
        let mut reading = self.0.lock();
        reading.catch_up().context("cannot read the ledger")?;
        Ok(reading.entries.get(job).cloned().unwrap_or_default())
    }

    /// The first call with this key.
    pub(crate) fn find(&self, key: &str) -> anyhow::Result<Option<Entry>> {
        let mut entries = self.of_job(job_of(key))?.into_iter();
        Ok(entries.find(|entry| entry.arguments.key == key))
    }

    /// How many calls have been read.
    pub(crate) fn calls(&self) -> usize {
        self.0.lock().entries.values().map(Vec::len).sum()
    }
}

impl Reading {
    fn catch_up(&mut self) -> anyhow::Result<()> {
        while self.file.read_line(&mut self.line)? > 0 && self.line.ends_with('\n') {
            let entry: Entry = serde_json::from_str(&std::mem::take(&mut self.line))?;
            let job = job_of(&entry.arguments.key).to_owned();
            self.entries.entry(job).or_default().push(entry);
        }
        Ok(())
    }
}

fn job_of(key: &str) -> &str {
    key.split_once('/').map_or(key, |(job, _)| job)
}
