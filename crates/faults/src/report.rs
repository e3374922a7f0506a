//! What a run has found.

use std::collections::BTreeMap;
use std::fmt;

use clap::ValueEnum;
use crosstie_a2a::ErrorKind;
use crosstie_a2a::client::Error;
use parking_lot::Mutex;
use serde::Serialize;

use crate::faults::Fault;
use crate::load::{Job, Told, Unknown};

/// A way in which a guarantee can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Breach {
    Lost,
    Stuck,
    Repeated,
    Gap,
    Wrong,
}

impl Breach {
    const ALL: [(Self, &str); 5] = [
        (Self::Lost, "Acknowledged tasks lost"),
        (Self::Stuck, "Stuck"),
        (Self::Repeated, "Side effects repeated"),
        (Self::Gap, "Gaps in a stream"),
        (Self::Wrong, "Wrong in another way"),
    ];

    pub(crate) fn because(self, what: impl Into<String>) -> Finding {
        Finding {
            breach: self,
            what: what.into(),
        }
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Finding {
    breach: Breach,
    what: String,
}

impl Finding {
    /// Says which job it is about.
    pub(crate) fn of(self, job: &Job, told: &Told) -> Self {
        let Job {
            name, kind, style, ..
        } = job;
        let (task, what) = (told.task.as_deref().unwrap_or("no task"), self.what);
        (self.breach).because(format!("{name} ({kind:?}, {style:?}, {task}): {what}"))
    }
}

/// An error that trying again does not mend.
impl From<Error> for Finding {
    fn from(error: Error) -> Self {
        match &error {
            Error::Refused(refusal) if refusal.kind == ErrorKind::TaskNotFound => Breach::Lost,
            _ => Breach::Wrong,
        }
        .because(error.to_string())
    }
}

#[derive(Default)]
pub(crate) struct Findings(Mutex<Vec<Finding>>);

impl Findings {
    pub(crate) fn add(&self, finding: Finding) {
        self.0.lock().push(finding);
    }

    pub(crate) fn count(&self) -> usize {
        self.0.lock().len()
    }

    pub(crate) fn take(&self) -> Vec<Finding> {
        std::mem::take(&mut self.0.lock())
    }
}

/// How much the check has looked at.
#[derive(Default, Serialize)]
pub(crate) struct Checked {
    /// Tasks that a caller was given.
    pub(crate) tasks: usize,
    pub(crate) child_tasks: usize,
    pub(crate) calls: usize,
    pub(crate) stream_events: usize,
    pub(crate) webhook_events: usize,
    pub(crate) audit_records: u64,
}

#[derive(Serialize)]
pub(crate) struct Report {
    pub(crate) seed: u64,
    pub(crate) nodes: usize,
    pub(crate) seconds: u64,
    pub(crate) faults: BTreeMap<Fault, usize>,
    /// How many different commit boundaries have had a crash.
    pub(crate) boundaries: usize,
    pub(crate) checked: Checked,
    pub(crate) unknown_outcomes: Unknown,
    pub(crate) findings: Vec<Finding>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding { breach, what } in self.findings.iter().take(30) {
            writeln!(f, "{breach:?}: {what}")?;
        }
        let mut row = |name: &str, value: &dyn fmt::Display| writeln!(f, "{name:<28}{value}");
        row("Seed", &self.seed)?;
        row("Nodes", &self.nodes)?;
        row("Seconds", &self.seconds)?;
        row("Faults", &self.faults.values().sum::<usize>())?;
        for (fault, count) in &self.faults {
            let name = fault.to_possible_value().unwrap_or_default();
            row(&format!("  {}", name.get_name()), count)?;
        }
        row("Commit boundaries", &self.boundaries)?;
        row("Acknowledged tasks", &self.checked.tasks)?;
        row("Child tasks", &self.checked.child_tasks)?;
        row("Calls in the ledger", &self.checked.calls)?;
        row("Stream events", &self.checked.stream_events)?;
        row("Webhook events", &self.checked.webhook_events)?;
        row("Audit records", &self.checked.audit_records)?;
        row("Unknown outcomes settled", &self.unknown_outcomes.settled)?;
        row("Unknown outcomes retried", &self.unknown_outcomes.retried)?;
        row("Unknown outcomes denied", &self.unknown_outcomes.denied)?;
        for (breach, name) in Breach::ALL {
            let found = self.findings.iter().filter(|it| it.breach == breach);
            row(name, &found.count())?;
        }
        Ok(())
    }
}
