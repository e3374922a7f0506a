//! Decisions: the ballots of several agents, and their count.
//!
//! Nothing here does I/O, so a stored decision can be counted again. A change to these types is a
//! change of the stored format.

mod count;
#[cfg(test)]
mod tests;
mod value;

use std::fmt;

use crosstie_a2a::{Json, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::count::{Rule, count};
pub(crate) use self::value::is_void;
pub use self::value::whole_value;
use crate::{Content, Ruling, TaskId, Verdict};

/// The `filename` of the text part in which a later round shows the other answers.
pub const OTHER_ANSWERS: &str = "other_answers";

/// One count of a decision: a round, or a person's ruling on its last round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    /// The task that decides.
    pub task_id: TaskId,
    /// The agents from the one that the caller reached to the one that decides.
    pub agents: Vec<String>,
    /// The name of the step.
    pub step: String,
    /// The first round is 1.
    pub round: u32,
    /// What picks the winner.
    pub rule: Rule,
    /// One for each member, in the order in which they are listed.
    pub ballots: Vec<Ballot>,
    /// The compared value that won, if one did.
    pub value: Option<Json>,
    /// The ruling that took the place of the rule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ruling: Option<Ruling>,
    /// When it was counted.
    pub at: Timestamp,
}

/// What one member said in one round, and what came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ballot {
    /// The member.
    pub agent: String,
    /// What is compared, if the answer has it.
    pub value: Option<Json>,
    /// What came of it.
    pub outcome: BallotOutcome,
    /// Why it was not chosen. Empty if it was.
    pub reason: String,
    /// The whole answer, if there was one. Only the journal keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Content>,
}

/// What came of a ballot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BallotOutcome {
    /// Its value won.
    Chosen,
    /// It was counted, and another value won, or none did.
    Outvoted,
    /// The answer failed the check.
    FailedCheck,
    /// The member failed, or its answer has nothing to compare.
    Error,
    /// The member was late.
    Timeout,
}

impl fmt::Display for BallotOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Chosen => "chosen",
            Self::Outvoted => "outvoted",
            Self::FailedCheck => "failed_check",
            Self::Error => "error",
            Self::Timeout => "timeout",
        })
    }
}

impl Ballot {
    /// The value that it counts towards, unless it is out.
    pub fn vote(&self) -> Option<&Json> {
        let is_in = matches!(
            self.outcome,
            BallotOutcome::Chosen | BallotOutcome::Outvoted
        );
        self.value.as_ref().filter(|_| is_in)
    }

    /// The same, without the whole answer.
    pub fn abridged(&self) -> Self {
        Self {
            answer: None,
            ..self.clone()
        }
    }
}

impl Decision {
    /// The ballots that were not chosen, for whatever reason.
    pub fn dissent(&self) -> impl Iterator<Item = &Ballot> {
        let ballots = self.ballots.iter();
        ballots.filter(|ballot| ballot.outcome != BallotOutcome::Chosen)
    }

    /// Whether it fell short of all members agreeing by themselves.
    pub fn has_dissent(&self) -> bool {
        self.ruling.is_some() || self.dissent().next().is_some()
    }

    /// What its ballots give under its rule or its ruling. A sound record equals its recount.
    pub fn recounted(mut self) -> Self {
        self.value = match &self.ruling {
            None => count(self.rule, &mut self.ballots),
            Some(ruling) => count::overrule(ruling, &mut self.ballots),
        };
        self
    }

    /// The same, without the whole answers.
    pub fn abridged(&self) -> Self {
        Self {
            ballots: self.ballots.iter().map(Ballot::abridged).collect(),
            ..self.clone()
        }
    }

    /// The first answer that was chosen. A value that only a person gave is its own content.
    pub fn winner(&self) -> Option<Content> {
        let mut ballots = self.ballots.iter();
        match (
            ballots.find(|ballot| ballot.outcome == BallotOutcome::Chosen),
            self.ruling.as_ref().map(|ruling| &ruling.verdict),
        ) {
            (Some(chosen), _) => chosen.answer.clone(),
            (None, Some(Verdict::Settle(value))) => Some(value::content(value)),
            (None, _) => None,
        }
    }
}
