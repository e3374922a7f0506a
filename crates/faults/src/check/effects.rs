//! Holds a task's outcome against the tool's ledger.

use std::collections::HashMap;

use crosstie_a2a::{Part, Task, TaskState};

use crate::load::{Job, Kind, Operator, With};
use crate::report::{Breach, Finding};
use crate::rig::CHUNKS;
use crate::tool::{Entry, Name};

/// The calls that took effect again. A tool that may be repeated must be able to tell a repeat.
pub(super) fn repeats(calls: &[Entry]) -> Vec<Finding> {
    let repeat = |(place, call): (usize, &Entry)| {
        let key = &call.arguments.key;
        let first = calls[..place].iter().find(|it| it.arguments.key == *key)?;
        let what = match call.tool {
            Name::Write | Name::Pay => "took effect again",
            Name::Upsert if call.idempotency_key != first.idempotency_key => {
                "was called again with another idempotency key"
            }
            Name::Upsert | Name::Read => return None,
        };
        Some(Breach::Repeated.because(format!("{key} {what}")))
    };
    calls.iter().enumerate().filter_map(repeat).collect()
}

/// Checks that the task ended as it should, made the calls that it should and no others, and
/// passed on what they returned.
pub(super) fn check(
    operator: &Operator,
    job: &Job,
    task: &Task,
    calls: &[Entry],
) -> Result<(), Finding> {
    let wrong = |what: String| Err(Breach::Wrong.because(what));
    let keys = Vec::from_iter(job.kind.calls().iter().map(|(step, _)| job.key(step)));
    for Entry {
        tool, arguments, ..
    } in calls
    {
        let key = &arguments.key;
        if !keys.contains(key) || *tool == Name::Pay && !operator.has_approved(key) {
            return wrong(format!("{key} was called, and should not have been"));
        }
    }

    for call in calls {
        let (key, sent) = (&call.arguments.key, &call.idempotency_key);
        let shares_it =
            |other: &Entry| other.idempotency_key == *sent && other.arguments.key != *key;
        if sent.is_empty() || calls.iter().any(shares_it) {
            return wrong(format!("{key} has no idempotency key of its own"));
        }
    }

    let is_denied = job.kind == Kind::Denial || keys.iter().any(|key| operator.has_given_up(key));
    let (state, message) = (task.status.state, task.status.message.as_ref());
    let reason = message.map(|it| it.text()).unwrap_or_default();
    match state {
        TaskState::Failed if is_denied && reason.contains("denied by operator") => return Ok(()),
        TaskState::Canceled if job.kind == Kind::Cancel => return Ok(()),
        TaskState::Completed if !is_denied && job.kind != Kind::Cancel => {}
        _ => return wrong(format!("it ended as {state}: {reason}")),
    }

    let parts = task.artifacts.iter().flat_map(|artifact| &artifact.parts);
    let text: String = parts.clone().filter_map(Part::as_text).collect();
    let expected = match job.kind {
        Kind::Echo => job.name.clone(),
        Kind::Chunks => CHUNKS.concat(),
        _ => String::new(),
    };
    if text != expected {
        return wrong(format!("its text is {text:?}, and not {expected:?}"));
    }
    let data = parts.filter_map(Part::as_data).next();
    let receipts: HashMap<String, String> = data.and_then(|it| it.parse().ok()).unwrap_or_default();
    for ((step, with), key) in job.kind.calls().iter().zip(&keys) {
        let with = match with {
            With::Text(text) => Some(*text),
            With::Receipt(earlier) => receipts.get(*earlier).map(String::as_str),
        };
        let mut made = calls.iter().filter(|call| call.arguments.key == *key);
        if made.clone().any(|it| Some(&*it.arguments.with) != with) {
            return wrong(format!("{key} was not called with {with:?}"));
        }
        if !made.any(|call| Some(&call.receipt) == receipts.get(*step)) {
            return wrong(format!("its result for {key} is not in the ledger"));
        }
    }
    Ok(())
}
