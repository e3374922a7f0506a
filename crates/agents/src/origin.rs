//! The variables `task` and `caller`, which workflows and rules both have.

use std::sync::OnceLock;

use crosstie_a2a::Task;
use crosstie_engine::{Context, Failure};
use serde_json::json;

use crate::expr::{Datum, Scope, Variable};

/// The field of `task` that has to be read from the store, and so only workflows have.
pub(crate) const REFERENCES: &str = "references";
const TASK_FIELDS: [&str; 6] = [
    REFERENCES,
    "id",
    "context_id",
    "skill",
    "extensions",
    "metadata",
];

pub(crate) const TASK: Variable = Variable::with_fields("task", TASK_FIELDS.split_at(1).1);
pub(crate) const TASK_WITH_REFERENCES: Variable = Variable::with_fields("task", &TASK_FIELDS);
pub(crate) const CALLER: Variable = Variable::with_fields("caller", &["id", "roles"]);

/// Makes each variable when an expression first reads it.
pub(crate) struct Origin<'a> {
    context: &'a Context,
    references: Option<Datum>,
    task: OnceLock<Option<Datum>>,
    caller: OnceLock<Option<Datum>>,
}

impl<'a> Origin<'a> {
    pub(crate) fn of(context: &'a Context) -> Self {
        Self {
            context,
            references: None,
            task: OnceLock::new(),
            caller: OnceLock::new(),
        }
    }

    /// Reads the tasks that the message refers to.
    pub(crate) async fn load_references(&mut self) -> Result<(), Failure> {
        let mut contents = Vec::new();
        if !self.context.message().reference_task_ids.is_empty() {
            contents.extend(self.context.references().await?.into_iter().map(reference));
        }
        self.references = Some(Datum::contents(&contents));
        Ok(())
    }

    fn make_task(&self) -> Option<Datum> {
        let (context, message) = (self.context, self.context.message());
        let metadata = message.metadata.clone().unwrap_or_else(|| json!({}).into());
        let fields = [
            ("id", Datum::text(context.id().to_string())),
            ("context_id", Datum::text(context.context_id())),
            ("skill", Datum::text(context.skill().unwrap_or_default())),
            (
                "extensions",
                Datum::json(&json!(message.extensions).into()).ok()?,
            ),
            ("metadata", Datum::json(&metadata).ok()?),
        ];
        let references = self.references.clone().map(|list| (REFERENCES, list));
        Some(Datum::map(fields.into_iter().chain(references)))
    }
}

fn reference(task: Task) -> Datum {
    let parts = task.artifacts.into_iter().flat_map(|it| it.parts);
    let state = Datum::text(task.status.state.to_string());
    let fields = [("id", Datum::text(task.id)), ("state", state)];
    Datum::done_with(Vec::from_iter(parts).into(), fields)
}

impl Scope for Origin<'_> {
    fn variable(&self, name: &str) -> Option<&Datum> {
        let context = self.context;
        let datum = match name {
            "task" => self.task.get_or_init(|| self.make_task()),
            "caller" => self.caller.get_or_init(|| {
                let caller = context.caller();
                Datum::json(&json!({"id": caller.id, "roles": caller.roles}).into()).ok()
            }),
            _ => return None,
        };
        datum.as_ref()
    }
}
