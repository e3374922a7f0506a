//! Checking an audit log, line by line and in constant memory.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Event, Head, Record};

/// Takes the lines of an export in order.
#[derive(Debug, Default)]
pub struct Verifier {
    head: Head,
    decisions: u64,
    has_ended: bool,
    /// A hash that was kept elsewhere, until a record has it.
    unmet: Option<String>,
}

/// What a sound log holds.
#[derive(Debug, PartialEq, Eq, serde::Serialize)]
pub struct Verified {
    /// Its end. Keep the hash elsewhere, to check against later.
    pub head: Head,
    /// How many counts were made again.
    pub decisions: u64,
}

/// The first thing that is wrong with a log.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("record {seq}: {what}")]
pub struct Fault {
    /// The number of the record that should be at that place.
    pub seq: u64,
    /// What is wrong.
    pub what: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line<'a> {
    seq: u64,
    hash: String,
    #[serde(default)]
    last: bool,
    #[serde(borrow)]
    record: &'a RawValue,
}

impl Verifier {
    /// A verifier for a log that must contain the record with this hash, if one is given.
    pub fn new(kept_hash: Option<String>) -> Self {
        Self {
            unmet: kept_hash.map(|hash| hash.trim().to_ascii_lowercase()),
            ..Self::default()
        }
    }

    /// Checks the next line.
    pub fn check(&mut self, line: &str) -> Result<(), Fault> {
        let unreadable = |error| self.fault(format!("it cannot be read: {error}"));
        let line: Line<'_> = serde_json::from_str(line).map_err(unreadable)?;
        let head = self.head.after(line.record.get());
        if self.has_ended {
            return Err(self.fault("it comes after the end of the log"));
        } else if line.seq != head.seq {
            return Err(self.fault(format!(
                "it is missing or has been moved; record {} is in its place",
                line.seq
            )));
        } else if line.hash != head.hash {
            return Err(self.fault("it does not match its hash, so it has been changed"));
        }
        let record: Record = serde_json::from_str(line.record.get()).map_err(unreadable)?;
        if let Event::Decision(decision) = record.event {
            let again = decision.clone().recounted();
            let mut ballots = again.ballots.iter().zip(&decision.ballots);
            // The wording of a reason may differ between versions.
            if again.value != decision.value || ballots.any(|(a, b)| a.outcome != b.outcome) {
                return Err(self.fault(format!(
                    "the ballots of `{}` do not give its result",
                    decision.step
                )));
            }
            self.decisions += 1;
        }
        self.unmet.take_if(|hash| *hash == head.hash);
        (self.head, self.has_ended) = (head, line.last);
        Ok(())
    }

    /// Checks the end. `is_written` says that the log is known to have had records.
    pub fn finish(self, is_written: bool) -> Result<Verified, Fault> {
        if !self.has_ended && (is_written || self.head.seq > 0) {
            return Err(self.fault("it is missing: the log has been cut short here"));
        }
        if self.unmet.is_some() {
            let what = "no record before it has the given head hash, so the log has been rewritten or cut short";
            return Err(self.fault(what));
        }
        let (head, decisions) = (self.head, self.decisions);
        Ok(Verified { head, decisions })
    }

    fn fault(&self, what: impl Into<String>) -> Fault {
        Fault {
            seq: self.head.seq + 1,
            what: what.into(),
        }
    }
}
