//! What waits for a person.

use std::fmt;
use std::sync::Arc;

use crosstie_a2a::{Json, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::decision::Decision;
use crate::id::Fingerprint;
use crate::journal::Path;
use crate::{Caller, Failure, TaskId};

const WAITING: &str = "Waiting for a person to ";
const ITEM: &str = " (inbox item ";

/// Names an item of the inbox. It is short enough to type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ItemId(pub String);

impl ItemId {
    pub(crate) fn of(task: TaskId, path: &Path) -> Self {
        let place = Fingerprint::default()
            .with(task.as_bytes())
            .with(path.to_string());
        Self(hex::encode(place.finish::<8>()))
    }

    /// The status of a task that waits for a person to `act` on this item.
    pub(crate) fn announce(&self, act: &str, callee: &str, reason: &str) -> String {
        format!("{WAITING}{act} {callee}{ITEM}{self}): {reason}")
    }

    /// The item that a task with this status text waits for, if it is one of this server's.
    pub fn awaited_in(status: &str) -> Option<Self> {
        let (_, rest) = status.strip_prefix(WAITING)?.split_once(ITEM)?;
        let (id, _) = rest.split_once(')')?;
        let is_id = id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| Self(id.into()))
    }
}

impl fmt::Display for ItemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Why an item is in the inbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    /// A call must be approved before it is made.
    Approval,
    /// A call was made, and nobody knows whether it took effect.
    UnknownOutcome,
    /// A decision has no winner.
    Undecided,
}

impl ItemKind {
    pub(crate) fn allows(self, verdict: &Verdict) -> bool {
        match self {
            Self::Approval => matches!(verdict, Verdict::Approve | Verdict::Deny),
            Self::UnknownOutcome => !matches!(verdict, Verdict::Approve),
            Self::Undecided => matches!(verdict, Verdict::Settle(_) | Verdict::Deny),
        }
    }

    /// The commands that rule on an item of this kind.
    pub fn ways_out(self) -> &'static str {
        match self {
            Self::Approval => "approve or deny",
            Self::UnknownOutcome => "settle, retry or deny",
            Self::Undecided => "settle or deny",
        }
    }
}

impl fmt::Display for ItemKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Approval => "approval",
            Self::UnknownOutcome => "unknown_outcome",
            Self::Undecided => "undecided",
        })
    }
}

/// One thing that waits for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Item {
    /// What to pass to `approve`, `deny`, `retry` or `settle`.
    pub id: ItemId,
    /// Why it is here.
    pub kind: ItemKind,
    /// The task that makes the call.
    pub task_id: TaskId,
    /// The task that the caller started, which may have delegated to that one.
    pub root_task_id: TaskId,
    /// The agents from the one that the caller reached to the one that makes the call.
    pub agents: Vec<String>,
    /// The id of the caller.
    pub caller: String,
    /// What is called, such as `erp.pay`, or what is undecided.
    pub callee: String,
    /// The exact arguments, or what the members of the decision were asked.
    pub arguments: Json,
    /// Why it waits, in words.
    pub reason: String,
    /// The roles that may rule on it, besides the operator.
    pub by: Vec<String>,
    /// When it began to wait.
    pub created_at: Timestamp,
    /// When an approval counts as denied.
    pub expires_at: Option<Timestamp>,
    /// Its place in the task's journal.
    pub path: Path,
    /// Every count so far in its tree of tasks, oldest first. They are added when it is read.
    #[serde(default)]
    pub decisions: Arc<[Decision]>,
}

impl Item {
    /// Whether this caller may rule on it. To someone without one of its roles it looks missing.
    pub(crate) fn check_ruler(&self, caller: &Caller) -> Result<(), RulingError> {
        if *caller == Caller::operator() {
            Ok(())
        } else if !caller.roles.iter().any(|role| self.by.contains(role)) {
            Err(RulingError::NotFound(self.id.clone()))
        } else if caller.id == self.caller {
            Err(RulingError::OwnTask)
        } else {
            Ok(())
        }
    }
}

/// What a person decides about an item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Make the call, once.
    Approve,
    /// Fail the step.
    Deny,
    /// It did not happen: make the call again.
    Retry,
    /// It happened, and this is its data. Of a decision: this compared value wins.
    Settle(Json),
}

/// A verdict, with who gave it and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ruling {
    /// What was decided.
    pub verdict: Verdict,
    /// The id of the caller who decided.
    pub by: String,
    /// Their reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Ruling {
    /// The failure of `what`, which this ruling denies.
    pub(crate) fn denial(&self, what: &str) -> Failure {
        let because = self.reason.as_ref().map(|reason| format!(": {reason}"));
        let because = because.unwrap_or_default();
        Failure::permanent(format!("{what} was denied by {}{because}", self.by))
    }
}

/// Why a ruling was not taken.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
pub enum RulingError {
    /// There is no such item.
    #[error("there is no item {0} in the inbox; `crosstie inbox` lists what waits")]
    NotFound(ItemId),
    /// The item belongs to a task that the caller started.
    #[error("nobody but the operator may rule on a task that they started")]
    OwnTask,
    /// The item waits no longer, for this reason.
    #[error("the item waits no longer: {0}")]
    Closed(String),
    /// The verdict is not one of this kind's ways out.
    #[error("the item is an {0}, whose ways out are {ways}", ways = .0.ways_out())]
    WrongVerdict(ItemKind),
    /// The ruling could not be stored.
    #[error(transparent)]
    Failed(#[from] crosstie_a2a::Error),
}
