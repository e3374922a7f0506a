//! `crosstie test`: runs cases against a configuration, on a real engine with a store of its own.
//!
//! The configuration is altered so that whatever it reaches outside is a stand-in on this machine.
//! So every call passes the same gate and the same clients as it would in production.

mod calls;
mod case;
mod check;
mod crash;
mod expect;
mod outline;
mod pattern;
mod person;
mod rewrite;
mod script;
mod short;
mod stand_ins;
mod trial;

use std::path::{Path, PathBuf};

use serde::Serialize;

use self::case::{Case, Cases};
use self::crash::Point;
use self::outline::Outline;
use self::trial::Trial;
use crate::config::{self, Config};

/// A file of cases in which no mistake was found.
pub(crate) struct Suite {
    config: PathBuf,
    /// What the paths in the cases are relative to.
    folder: PathBuf,
    outline: Outline,
    cases: Vec<Case>,
}

/// What came of a case.
#[derive(Serialize)]
pub(crate) struct Verdict {
    pub(crate) name: String,
    /// Empty if it passed.
    pub(crate) failures: Vec<String>,
    /// How many runs had a crash.
    pub(crate) crashes: usize,
}

impl Suite {
    pub(crate) fn load(path: &Path, config: &Path) -> Result<Self, config::Error> {
        let outline = Outline::new(Config::written(config)?);
        let folder = path.parent().unwrap_or(path).to_owned();
        let advice = "name a file of test cases; `crosstie test --help` shows one";
        let file: Cases = config::read_checked(path, advice, |file, problems| {
            check::file(file, &outline, &folder, problems);
        })?;
        let cases = file.cases.into_iter();
        Ok(Self {
            config: config.to_owned(),
            folder,
            outline,
            cases: cases.map(|case| case.over(&file.defaults)).collect(),
        })
    }

    /// The names of its cases, in order.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.cases.iter().map(|case| case.name.as_str())
    }

    /// Runs the case at this place, and with `is_crashed` again with a crash at each point. This
    /// blocks, and makes runtimes of its own.
    pub(crate) fn run(&self, place: usize, is_crashed: bool) -> anyhow::Result<Verdict> {
        let case = &self.cases[place];
        let clean = Trial::run(self, case, None)?;
        let mut verdict = Verdict {
            name: case.name.clone(),
            failures: clean.failures.clone(),
            crashes: 0,
        };
        let mut point = Point::FIRST;
        while is_crashed && verdict.failures.is_empty() {
            let trial = Trial::run(self, case, Some(point))?;
            let failures = trial.repeats_beyond(&clean).chain(trial.failures.clone());
            verdict
                .failures
                .extend(failures.map(|it| match &trial.crash {
                    Some(crash) => format!("after a crash {crash}: {it}"),
                    None => format!("when it ran again: {it}"),
                }));
            // The run has ended before it came to this point.
            if trial.crash.is_none() {
                break;
            }
            verdict.crashes += 1;
            point = point.next();
        }
        Ok(verdict)
    }
}
