//! What tasks tell each other.
//!
//! A signal is stored in the sender's commit and removed in the receiver's, so it takes effect
//! exactly once whenever either side crashes.

use crosstie_a2a::{Message, TaskState};
use serde::{Deserialize, Serialize};

use crate::Content;
use crate::journal::{Origin, Path, Wait};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Signal {
    /// From a parent: come into being.
    Start(Box<Start>),
    /// From a parent: the caller answered the question with this id.
    Answer { question: String, message: Message },
    /// From a parent: the work is no longer wanted.
    Cancel,
    /// From the store: the entry of the keyring with this name has changed.
    Kept(String),
    /// From the child at this place in the journal.
    Report { path: Path, report: Report },
}

/// All that is needed to create a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Start {
    pub(crate) agent: String,
    pub(crate) context_id: String,
    pub(crate) origin: Origin,
    pub(crate) message: Message,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Report {
    Progress(String),
    /// The child now waits for this, or no longer waits.
    Waiting(Option<Wait>),
    Ended {
        state: TaskState,
        /// The result, or the reason for any other end.
        content: Content,
        /// Whether it may have made a call that must not be repeated.
        wrote: bool,
        /// Whether it failed in a way that must not be tried again, such as by a denial.
        is_permanent: bool,
        /// Whether `content` may hold a peer's words.
        is_exposed: bool,
    },
}
