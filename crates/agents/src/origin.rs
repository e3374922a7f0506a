//! The variables `task` and `caller`, which workflows and rules both have.

use std::sync::OnceLock;

use crosstie_engine::Context;
use serde_json::json;

use crate::expr::{Datum, Scope, Variable};

pub(crate) const TASK: Variable = Variable::with_fields("task", &["id", "context_id", "skill"]);
pub(crate) const CALLER: Variable = Variable::with_fields("caller", &["id", "roles"]);

/// Makes each variable when an expression first reads it.
pub(crate) struct Origin<'a> {
    context: &'a Context,
    task: OnceLock<Option<Datum>>,
    caller: OnceLock<Option<Datum>>,
}

impl<'a> Origin<'a> {
    pub(crate) fn of(context: &'a Context) -> Self {
        Self {
            context,
            task: OnceLock::new(),
            caller: OnceLock::new(),
        }
    }
}

impl Scope for Origin<'_> {
    fn variable(&self, name: &str) -> Option<&Datum> {
        let context = self.context;
        let datum = match name {
            "task" => self.task.get_or_init(|| {
                let task = json!({
                    "id": context.id().to_string(),
                    "context_id": context.context_id(),
                    "skill": context.skill().unwrap_or_default(),
                });
                Datum::json(&task.into()).ok()
            }),
            "caller" => self.caller.get_or_init(|| {
                let caller = context.caller();
                Datum::json(&json!({"id": caller.id, "roles": caller.roles}).into()).ok()
            }),
            _ => return None,
        };
        datum.as_ref()
    }
}
