//! The journal as it is stored. A change to these types is a change of the stored format.

use std::sync::Arc;

use crosstie_a2a::{Json, TaskState, Timestamp, Version};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Path;
use crate::decision::Decision;
use crate::telemetry::TraceContext;
use crate::{Caller, Content, Effect, Failure, ItemKind, Need, Ruling, TaskId, Usage};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record {
    /// Always the first record.
    Began(Arc<Origin>),
    /// The task was taken up again after its server stopped while it ran.
    Restarted(Timestamp),
    Opened(Path, Opening),
    Closed(Path, Closing),
    /// The child or call at this place now waits for this, or no longer waits.
    Surfaced(Path, Option<Wait>),
    /// The call at this place can be taken up from here, or no longer can.
    Checkpoint(Path, Option<Checkpoint>),
    /// The caller has answered the question that the call at this place has open.
    Answered(Path, Content, Timestamp),
    /// This branch has sent so many statuses and artifacts, which a replay must not send again.
    Emitted(Path, u64),
    /// The webhook with this id gets the events after this one, in this version; or it is gone.
    Webhook(String, Option<(Version, u64)>),
    /// What to give [`Agent::abandoned`](crate::Agent::abandoned) if the task ends now.
    Note(Option<Json>),
    /// A free-form function did this, at this time.
    Moved(Move, Timestamp),
    /// A caller has been given the task, so it cannot end as a direct reply.
    Announced,
    /// A person has held the task up, and its caller has since been told how it ended.
    Collected,
    /// The task may hold a peer's words from here on.
    Exposed,
    /// The call to a model at this place used this much.
    Used(Path, Usage),
}

/// What a free-form function does with its calls, which are numbered as they are made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Move {
    Made(Request),
    /// It dropped the call's future.
    Dropped(u32),
    /// It got the call's result.
    Took(u32),
}

/// What tells one call from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Request {
    /// In words that a caller may read, such as "a call to erp.pay".
    pub(crate) what: String,
    /// Of its arguments, message or question.
    pub(crate) digest: String,
}

/// Where a task came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub(crate) caller: Caller,
    /// The id of the agent definition that it began with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) definition: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) parent: Option<Parent>,
    /// How many delegations led to it, on other servers too.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) depth: usize,
    /// The span above the task's own, if it began while its server was tracing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trace: Option<Arc<TraceContext>>,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Parent {
    pub(crate) task: TaskId,
    /// The child's place in the parent's journal.
    pub(crate) path: Path,
    pub(crate) root: TaskId,
    /// What the child's idempotency keys begin from. It is the same for each try of the step.
    pub(crate) key: String,
    /// The agents from the root task's to the parent's.
    pub(crate) agents: Vec<String>,
    /// What the child begins with.
    #[serde(default)]
    pub(crate) mark: Mark,
}

/// How far a peer's words may have reached a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mark {
    #[default]
    Clean,
    /// It may hold some, so they may sway what its model picks.
    Exposed,
    /// A model that had read some started it, so they may be behind all that it does.
    Steered,
}

/// Why a task is in input-required or auth-required.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wait {
    pub(crate) state: TaskState,
    /// The same on every task that the wait surfaces on.
    pub(crate) id: String,
    pub(crate) content: Content,
    /// Whether the caller's next message ends it, although it is auth-required.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) ends_at_message: bool,
}

/// From where a call that is more than one request can be taken up again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// What its callee needs for that.
    pub state: Json,
    /// Whether the other side works on it meanwhile. If not, nothing is in doubt when it is given up.
    pub is_at_work: bool,
}

/// How an entry of the journal began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Opening {
    /// What the task set out to do.
    pub intent: Intent,
    /// The name of the step that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<Arc<str>>,
    /// When it began.
    pub at: Timestamp,
    /// When it ends by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Timestamp>,
}

/// What a task set out to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    /// One attempt at a call.
    Call {
        /// What is called.
        callee: String,
        /// With what.
        arguments: Json,
        /// Absent if the call was refused before it got that far.
        effect: Option<Effect>,
        /// The roles that may settle it, should its outcome be unknown.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        by: Vec<String>,
    },
    /// One attempt at the agent's own work of this name.
    Step(String),
    /// Hand work to another agent.
    Child {
        /// Its name.
        agent: String,
        /// The task that it gets.
        task: TaskId,
    },
    /// Ask the caller.
    Question(Content),
    /// Wait for a person's ruling on a call or a decision.
    Item {
        /// What is to be decided.
        kind: ItemKind,
        /// What is called.
        callee: String,
        /// With what.
        arguments: Json,
        /// Why it waits, in words.
        reason: String,
        /// The roles that may rule, besides the operator.
        by: Vec<String>,
    },
    /// Count the ballots of a decision. The entry fails if the round was cut short.
    Count(Arc<Decision>),
    /// Wait for the caller to supply a credential.
    Credential(Need),
    /// Wait for the deadline.
    Timer,
    /// Hold together the entries beneath it. If it fails, they are stopped.
    Scope,
}

/// How an entry of the journal ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Closing {
    /// What came of it.
    pub outcome: Outcome,
    /// When.
    pub at: Timestamp,
    /// Whether it may have done something that must not be repeated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wrote: bool,
}

/// What came of an [`Intent`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// A result, or an answer.
    Done(Content),
    /// A failure.
    Failed(Failure),
    /// No result came, for this reason, and the call may or may not have taken effect.
    Unknown(String),
    /// A person's ruling.
    Ruled(Ruling),
}
