use std::time::Duration;

use crosstie_a2a::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Need;

/// Why a step or a task did not succeed. The reason is shown to the caller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error, JsonSchema)]
#[error("{reason}")]
pub struct Failure {
    /// What may be done about it.
    pub kind: FailureKind,
    /// What happened.
    pub reason: String,
    /// How long to wait before another try, if the callee said that one is worth making.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<Duration>,
    /// The credential for lack of which nothing was sent. The gate waits for it, and tries again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub need: Option<Box<Need>>,
    /// What the other side answered, for a task that passes it on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<Json>,
}

/// What may be done about a [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The step failed, and trying it again is safe.
    Transient,
    /// The step failed, and must not be tried again.
    Permanent,
    /// The task must end as failed.
    Fatal,
    /// The task must end as rejected.
    Rejected,
    /// An enclosing [`all`](crate::Context::all) or [`within`](crate::Context::within) has
    /// stopped. Pass this up: it is replaced there by the real reason.
    Stopped,
}

impl Failure {
    /// A failure of this kind.
    pub fn new(kind: FailureKind, reason: impl Into<String>) -> Self {
        Self {
            kind,
            reason: reason.into(),
            retry_after: None,
            need: None,
            reply: None,
        }
    }

    /// See [`FailureKind::Transient`].
    pub fn transient(reason: impl Into<String>) -> Self {
        Self::new(FailureKind::Transient, reason)
    }

    /// See [`FailureKind::Permanent`].
    pub fn permanent(reason: impl Into<String>) -> Self {
        Self::new(FailureKind::Permanent, reason)
    }

    /// See [`FailureKind::Fatal`].
    pub fn fatal(reason: impl Into<String>) -> Self {
        Self::new(FailureKind::Fatal, reason)
    }

    /// See [`FailureKind::Rejected`].
    pub fn rejected(reason: impl Into<String>) -> Self {
        Self::new(FailureKind::Rejected, reason)
    }

    pub(crate) fn panicked() -> Self {
        Self::fatal("the agent panicked; see the server's log")
    }

    pub(crate) fn stopped() -> Self {
        Self::new(FailureKind::Stopped, "the step was stopped")
    }

    /// Whether only the step failed, so that the agent may go on without its result.
    pub fn is_recoverable(&self) -> bool {
        matches!(self.kind, FailureKind::Transient | FailureKind::Permanent)
    }
}

impl From<Need> for Failure {
    fn from(need: Need) -> Self {
        let failure = Self::permanent(&need.message);
        Self {
            need: Some(Box::new(need)),
            ..failure
        }
    }
}
