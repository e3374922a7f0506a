//! What the journals of a tree of tasks say was called.

use crosstie_engine::journal::{Intent, Path};
use crosstie_engine::{Effect, TaskId, TaskReport};
use serde_json::Value;

use super::pattern::of_content;

/// One attempt that the gate let through.
pub(super) struct Call {
    pub(super) task: TaskId,
    pub(super) path: Path,
    pub(super) callee: String,
    pub(super) arguments: Value,
    pub(super) effect: Effect,
    /// Whether it has no outcome yet.
    pub(super) is_open: bool,
}

/// A task and its descendants.
pub(super) fn tree(root: &TaskReport) -> Vec<&TaskReport> {
    let children = root.journal.iter().filter_map(|it| it.child.as_deref());
    [root].into_iter().chain(children.flat_map(tree)).collect()
}

/// The calls of one task.
pub(super) fn of(task: &TaskReport) -> impl Iterator<Item = Call> {
    task.journal
        .iter()
        .filter_map(|entry| match &entry.opening.intent {
            Intent::Call {
                callee,
                arguments,
                effect,
                ..
            } => Some(Call {
                task: task.summary.id,
                path: entry.path.clone(),
                callee: callee.clone(),
                arguments: arguments.parse().unwrap_or_default(),
                effect: (*effect)?,
                is_open: entry.closing.is_none(),
            }),
            _ => None,
        })
}

/// What a tool, an agent or a peer was given each time. An attempt that a crash cut off is left out.
pub(super) fn inputs(root: &TaskReport, name: &str, cut_off: &[Call]) -> Vec<Value> {
    let tasks = tree(root).into_iter();
    if name.contains('.') {
        let is_cut_off = |call: &Call| {
            cut_off
                .iter()
                .any(|it| (it.task, &it.path) == (call.task, &call.path))
        };
        let calls = tasks
            .flat_map(of)
            .filter(|it| it.callee == name && !is_cut_off(it));
        return calls.map(|call| call.arguments).collect();
    }
    let tasks = tasks.filter(|task| task.summary.agent == name && !was_held_back(task));
    let messages = tasks.filter_map(|task| task.task.history.first());
    messages.map(|message| of_content(&message.parts)).collect()
}

/// Whether a program or a peer got nothing, because the gate stopped the call to it.
fn was_held_back(task: &TaskReport) -> bool {
    let own = &task.summary.agent;
    let came_to_gate = task
        .journal
        .iter()
        .any(|entry| match &entry.opening.intent {
            Intent::Call { callee, .. } | Intent::Item { callee, .. } => callee == own,
            _ => false,
        });
    came_to_gate && !of(task).any(|call| call.callee == *own)
}
