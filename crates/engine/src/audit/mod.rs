//! The audit log: one hash chain over decisions, rulings, irreversible calls and changes of trust.
//!
//! A record is stored in the commit of what it records, and outlives its task. A change to these
//! types is a change of the stored format.

#[cfg(test)]
mod tests;
mod verify;

use crosstie_a2a::{Json, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use self::verify::{Fault, Verified, Verifier};
use crate::decision::Decision;
use crate::journal::Path;
use crate::{ItemId, ItemKind, Ruling, TaskId};

/// One thing that happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// When.
    pub at: Timestamp,
    /// The task in which it happened, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Place>,
    /// What.
    pub event: Event,
}

/// A task, as far as a record needs it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// The task.
    pub id: TaskId,
    /// The task that the caller started.
    pub root_id: TaskId,
    /// The agents from the one that the caller reached to this task's.
    pub agents: Vec<String>,
    /// The id of the caller.
    pub caller: String,
}

/// What a record is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A round of a decision was counted, or a person's ruling on it.
    Decision(Decision),
    /// A person ruled on an item of the inbox.
    Ruling {
        /// The item.
        item: Subject,
        /// The verdict, who gave it and why.
        ruling: Ruling,
    },
    /// Nobody ruled on an approval in time, which denies it.
    Expiry(Subject),
    /// A rule refused a call.
    Refusal {
        /// What was to be called.
        callee: String,
        /// With what.
        arguments: Json,
        /// Why it was refused.
        reason: String,
    },
    /// An irreversible call is about to be made.
    Call {
        /// Its place in the task's journal.
        path: Path,
        /// What is called.
        callee: String,
        /// With what.
        arguments: Json,
    },
    /// An irreversible call has ended.
    Outcome {
        /// The `path` of its [`Call`](Self::Call).
        path: Path,
        /// What was called.
        callee: String,
        /// How it ended.
        ending: Ending,
    },
    /// What is believed of a server or a peer has changed.
    Trust {
        /// Its name.
        name: String,
        /// What changed, in words.
        change: String,
        /// The id of the caller who accepted it, unless it was taken at first contact.
        by: Option<String>,
    },
}

/// An item of the inbox, as far as a record needs it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    /// Its id.
    pub id: ItemId,
    /// Why it was in the inbox.
    pub kind: ItemKind,
    /// What it was about.
    pub callee: String,
    /// The exact arguments.
    pub arguments: Json,
}

/// How an irreversible call ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It succeeded.
    Done,
    /// It failed, for this reason.
    Failed(String),
    /// It may or may not have taken effect, for this reason.
    Unknown(String),
}

/// The end of the chain. The empty chain has number 0 and an empty hash.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "AuditHead")]
pub struct Head {
    /// The number of the last record.
    pub seq: u64,
    /// Its hash, which covers all records up to it.
    pub hash: String,
}

impl Head {
    /// The head after one more record: SHA-256 of the old hash, the new number and the record's
    /// text, with a line feed between them.
    pub fn after(&self, record: &str) -> Self {
        let seq = self.seq + 1;
        let hash = Sha256::new()
            .chain_update(format!("{}\n{seq}\n", self.hash))
            .chain_update(record);
        let hash = hex::encode(hash.finalize());
        Self { seq, hash }
    }
}

/// A record as it is stored, with the head that it made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "AuditRow")]
pub struct Row {
    /// Its number and hash.
    pub head: Head,
    /// The exact text that was hashed.
    pub record: String,
}

impl Row {
    /// The row as a line of an export. The last is marked, so that a missing end shows.
    pub fn line(&self, is_last: bool) -> String {
        let (seq, hash) = (
            self.head.seq,
            serde_json::Value::from(self.head.hash.as_str()),
        );
        let last = if is_last { r#","last":true"# } else { "" };
        format!(
            r#"{{"seq":{seq},"hash":{hash}{last},"record":{}}}"#,
            self.record
        )
    }
}

/// Some rows of the log, in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "AuditPage")]
pub struct Page {
    /// The rows.
    pub rows: Vec<Row>,
    /// Whether more follow.
    pub more: bool,
    /// Where the log ends, which the store notes apart from the rows.
    pub head: Head,
}

impl Record {
    /// The text that is stored and hashed.
    pub fn encode(&self) -> String {
        serde_json::to_string(self).expect("our types have only string keys")
    }
}
