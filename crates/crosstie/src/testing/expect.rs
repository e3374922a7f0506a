//! Holds what happened against a case's `expect`.

use crosstie_a2a::{Artifact, Message, Part, Role, TaskState};
use crosstie_engine::{Content, TaskReport};
use serde_json::{Value, json};

use super::calls::{self, Call};
use super::case::{Expect, State};
use super::pattern::{difference, of_content, pair_up, shown};

/// Each way in which the task is not as expected. `cut_off` are the calls that a crash cut off.
pub(super) fn unmet(expect: &Expect, report: &TaskReport, cut_off: &[Call]) -> Vec<String> {
    let task = &report.task;
    let message = task.status.message.as_ref().map(Message::text);
    let expected = TaskState::from(expect.state.unwrap_or(State::Completed));
    let state = task.status.state;
    if state != expected {
        // All else would only follow from this.
        let why = message.map(|it| format!(": {it}")).unwrap_or_default();
        return vec![format!("state: expected {expected}, found {state}{why}")];
    }

    let mut unmet = Vec::new();
    let mut compare = |pattern: Option<&Value>, value: Value, path: &str| {
        unmet.extend(pattern.and_then(|pattern| difference(pattern, &value, path)));
    };
    compare(
        expect.message.as_ref(),
        json!(message.unwrap_or_default()),
        "message",
    );
    let output = Vec::from_iter(task.artifacts.iter().flat_map(parts));
    compare(expect.output.as_ref(), of_content(&output), "output");
    for (name, pattern) in &expect.artifacts {
        let artifact = task.artifacts.iter().find(|it| it.name == *name);
        let content = json!(artifact.map(|it| of_content(&parts(it))));
        compare(Some(pattern), content, &format!("artifacts.{name}"));
    }
    let questions = task.history.iter().filter(|it| it.role == Role::Agent);
    let questions = questions.map(Message::text).collect();
    compare(
        expect.questions.clone().map(Value::from).as_ref(),
        questions,
        "questions",
    );

    for (name, expected) in &expect.calls {
        let made = calls::inputs(report, name, cut_off);
        let is_met = match expected {
            Value::Array(patterns) => pair_up(patterns, &made),
            count => *count == made.len(),
        };
        if !is_met {
            let (expected, count, made) = (shown(expected), made.len(), shown(&made.into()));
            unmet.push(format!(
                "calls.{name}: expected {expected}, found {count}: {made}"
            ));
        }
    }
    unmet
}

fn parts(artifact: &Artifact) -> Vec<Part> {
    Content::from_chunks(&artifact.parts).parts
}
