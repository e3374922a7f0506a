//! The count.

use std::collections::BTreeMap;
use std::fmt;

use crosstie_a2a::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::value::Meaning;
use super::{Ballot, BallotOutcome};
use crate::{Ruling, Verdict};

/// What picks the winner of a decision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// The value of more than half of all members.
    #[default]
    Majority,
    /// The one value that at least so many members give.
    Quorum(usize),
    /// The value of all members.
    Unanimous,
    /// The value of the first member whose ballot is not out.
    Priority,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Majority => f.write_str("majority"),
            Self::Quorum(needed) => write!(f, "quorum of {needed}"),
            Self::Unanimous => f.write_str("unanimous"),
            Self::Priority => f.write_str("priority"),
        }
    }
}

/// Gives the value that wins, and marks each ballot that is not out as chosen or outvoted.
///
/// There must be a ballot for every member, in the order of their list: those that are out still
/// count towards the number that is needed.
pub fn count(rule: Rule, ballots: &mut [Ballot]) -> Option<Json> {
    let members = ballots.len();
    let mut camps: BTreeMap<Meaning, Vec<usize>> = BTreeMap::new();
    for (index, ballot) in ballots.iter().enumerate() {
        if let Some(value) = ballot.vote() {
            camps.entry(Meaning::of(value)).or_default().push(index);
        }
    }
    let needed = match rule {
        Rule::Majority => members / 2 + 1,
        Rule::Quorum(needed) => needed,
        Rule::Unanimous => members,
        Rule::Priority => 1,
    };
    let strong = camps.values().filter(|camp| camp.len() >= needed);
    let strong: Vec<_> = strong.collect();
    let winner = match (rule, &strong[..]) {
        (Rule::Priority, _) => strong.iter().map(|camp| camp[0]).min(),
        (_, [only]) => Some(only[0]),
        _ => None,
    };
    for camp in camps.values() {
        let votes = camp.len();
        let loss = match winner {
            Some(winner) if winner == camp[0] => None,
            Some(winner) if rule == Rule::Priority => {
                Some(format!("{} has priority", ballots[winner].agent))
            }
            _ if votes >= needed => Some(format!(
                "a tie: {} values have the {needed} needed",
                strong.len()
            )),
            _ => Some(format!(
                "{votes} of {members} gave this value, and it takes {needed}"
            )),
        };
        for &index in camp {
            mark(&mut ballots[index], loss.clone());
        }
    }
    ballots[winner?].value.clone()
}

/// Like [`count`], with a person's ruling in place of a rule.
pub(super) fn overrule(ruling: &Ruling, ballots: &mut [Ballot]) -> Option<Json> {
    let (value, loss) = match &ruling.verdict {
        Verdict::Settle(value) => (Some(value), "settled on another value"),
        _ => (None, "denied the decision"),
    };
    let settled = value.map(Meaning::of);
    for ballot in ballots {
        if let Some(vote) = ballot.vote().map(Meaning::of) {
            let has_lost = Some(vote) != settled;
            mark(ballot, has_lost.then(|| format!("{} {loss}", ruling.by)));
        }
    }
    // A stored null is read back as no value.
    value.filter(|value| value.as_str() != "null").cloned()
}

fn mark(ballot: &mut Ballot, loss: Option<String>) {
    ballot.outcome = match loss {
        Some(_) => BallotOutcome::Outvoted,
        None => BallotOutcome::Chosen,
    };
    ballot.reason = loss.unwrap_or_default();
}
