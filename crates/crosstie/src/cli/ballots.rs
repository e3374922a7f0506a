//! Decisions and their ballots, in words.

use crosstie_engine::decision::{Ballot, BallotOutcome, Decision};

use super::terminal::{BAD, GOOD, STRONG, WAITING, paint, safe};

const WIDTH: usize = 300;

/// Which count this is, and what won it.
pub(super) fn headline(decision: &Decision) -> String {
    let how = match (&decision.ruling, decision.round) {
        (Some(ruling), _) => format!("ruled by {}", safe::line(&ruling.by)),
        (None, 1) => decision.rule.to_string(),
        (None, round) => format!("{}, round {round}", decision.rule),
    };
    let result = match &decision.value {
        Some(value) => paint(STRONG, safe::excerpt(value.as_str(), WIDTH)),
        None => paint(WAITING, "no winner"),
    };
    let dissent = match decision.value.is_some() && decision.has_dissent() {
        true => paint(WAITING, ", with dissent"),
        false => String::new(),
    };
    format!("{} ({how}): {result}{dissent}", safe::line(&decision.step))
}

/// Who said what, and what came of it.
pub(super) fn line(ballot: &Ballot) -> String {
    let mut line = safe::line(&ballot.agent);
    if let Some(value) = &ballot.value {
        line += &format!("  {}", safe::excerpt(value.as_str(), WIDTH));
    }
    let reason = safe::excerpt(&ballot.reason, WIDTH);
    match ballot.outcome {
        BallotOutcome::Chosen => format!("{line}  {}", paint(GOOD, ballot.outcome)),
        BallotOutcome::Outvoted => format!("{line}  {}: {reason}", paint(WAITING, ballot.outcome)),
        _ => format!("{line}  {}: {reason}", paint(BAD, ballot.outcome)),
    }
}
