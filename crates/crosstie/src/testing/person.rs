//! Plays the caller who answers, and the operator who rules. Both outlive a crash.

use std::collections::HashMap;
use std::path::Path;

use crosstie_a2a::{Message, Role, Task, TaskState};
use crosstie_engine::{Item, ItemId, ItemKind, Verdict};

use super::calls::Call;
use super::case::Case;

#[derive(Default)]
pub(super) struct Person {
    /// A ruling that a crash has undone is given again.
    rulings: HashMap<ItemId, Verdict>,
    /// How many items each key of `approvals` has had.
    asked: HashMap<String, usize>,
    /// The calls that a crash has cut off, until each has come up in the inbox.
    pub(super) in_doubt: Vec<(crosstie_engine::TaskId, String)>,
    /// The callee of each such call that was made again at the operator's word.
    pub(super) retried: Vec<String>,
    /// Whether such a call to something real was denied, so that the task may end otherwise.
    pub(super) has_given_up: bool,
}

impl Person {
    pub(super) fn crashed(&mut self, cut_off: &[Call]) {
        let calls = cut_off.iter();
        self.in_doubt = calls.map(|call| (call.task, call.callee.clone())).collect();
    }

    /// The case's next answer, if the task asks and there is one.
    pub(super) fn answer(
        case: &Case,
        task: &Task,
        folder: &Path,
    ) -> std::io::Result<Option<Message>> {
        let answer = case.answers.iter().flatten().nth(answers_in(task));
        let answer = answer.filter(|_| task.status.state == TaskState::InputRequired);
        let parts = answer.map(|answer| answer.0.parts(folder)).transpose()?;
        Ok(parts.map(|parts| task.answer(parts)))
    }

    /// The ruling on an item, if the case has one. A list is used in order, and its last repeats.
    pub(super) fn ruling(&mut self, case: &Case, item: &Item) -> Option<Verdict> {
        if !self.rulings.contains_key(&item.id) {
            let verdict = self.after_crash(case, item).or_else(|| {
                let name = name_of(item);
                let rulings = &case.approvals.get(name)?.0;
                let asked = self.asked.entry(name.into()).or_default();
                *asked += 1;
                Some(rulings.get(*asked - 1).or(rulings.last())?.0.clone())
            });
            self.rulings.insert(item.id.clone(), verdict?);
        }
        self.rulings.get(&item.id).cloned()
    }

    /// A stand-in can give its lost reply again, whole. Something real must not be called twice.
    fn after_crash(&mut self, case: &Case, item: &Item) -> Option<Verdict> {
        let mut calls = self.in_doubt.iter();
        let place =
            calls.position(|(task, callee)| (*task, callee) == (item.task_id, &item.callee));
        let place = place.filter(|_| item.kind == ItemKind::UnknownOutcome)?;
        let (_, callee) = self.in_doubt.swap_remove(place);
        if case.is_real(callee.split_once('.').map_or(&callee, |(server, _)| server)) {
            self.has_given_up = true;
            return Some(Verdict::Deny);
        }
        self.retried.push(callee);
        Some(Verdict::Retry)
    }

    /// What the case has ready, and was never asked for. A guard that is missing shows here.
    pub(super) fn unasked(&self, case: &Case, task: &Task) -> Vec<String> {
        let mut unasked = Vec::new();
        let (ready, asked) = (case.answers.iter().flatten().count(), answers_in(task));
        if asked < ready {
            unasked.push(format!(
                "answers: the case has {ready}, and the task asked for {asked}"
            ));
        }
        for (name, rulings) in &case.approvals {
            let (ready, asked) = (rulings.0.len(), self.asked.get(name).copied().unwrap_or(0));
            if asked < ready {
                unasked.push(format!(
                    "approvals.{name}: the case has {ready}, and the inbox asked for {asked}"
                ));
            }
        }
        unasked
    }
}

/// The key of an item in `approvals`: what is called, or the id of a decision's step.
fn name_of(item: &Item) -> &str {
    item.callee
        .strip_prefix("decision ")
        .unwrap_or(&item.callee)
}

fn answers_in(task: &Task) -> usize {
    let messages = task.history.iter().filter(|it| it.role == Role::User);
    messages.skip(1).count()
}
