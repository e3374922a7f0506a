//! A `model` agent, checked and ready to run.

use std::sync::Arc;

use super::functions::Choices;
use super::provider::Model;
use super::{BudgetSpec, MemorySpec};
use crate::agent::{AgentSpec, Names, Resources};
use crate::egress::Egress;
use crate::expr::{Template, Vocabulary};
use crate::{Place, Problem, origin};

/// Not `input`: a caller's words never take the system role.
const VOCABULARY: Vocabulary<'static> = Vocabulary {
    variables: &[origin::CALLER, origin::TASK],
    steps: None,
};

pub(crate) struct ModelAgent {
    pub(super) model: Arc<Model>,
    pub(super) instructions: Option<Template>,
    pub(super) choices: Choices,
    pub(super) budget: BudgetSpec,
    pub(super) memory: MemorySpec,
    pub(super) egress: Arc<Egress>,
    pub(super) turn_limit: usize,
    pub(super) reply_limit: usize,
}

impl ModelAgent {
    pub(crate) fn compile(
        spec: &AgentSpec,
        resources: &Resources,
        names: Option<Names<'_>>,
        place: &Place,
        problems: &mut Vec<Problem>,
    ) -> Option<Self> {
        let budget = spec.budget.unwrap_or_default();
        let turn_limit = resources.model_turns;
        // A task that began under a higher limit goes on, and stops at today's.
        if names.is_some() && budget.turns.is_some_and(|turns| turns.get() > turn_limit) {
            let message = format!("no task may take more than {turn_limit} turns");
            let problem = Problem::new(&place.key("budget").key("turns"), message);
            problems.push(problem.suggest("raise `limits.model_turns` too"));
        }
        let instructions = spec.instructions.as_ref().map(|source| {
            Template::compile(source, VOCABULARY, &place.key("instructions"), problems)
        });
        let choices = Choices::compile(spec, resources, names, place, problems);
        let model = spec.model.as_deref()?;
        Some(Self {
            model: resources
                .models
                .find(model, &place.key("model"), problems)?,
            instructions,
            choices,
            budget,
            memory: spec.memory.unwrap_or_default(),
            egress: Arc::clone(&resources.egress),
            turn_limit,
            reply_limit: resources.reply_limit,
        })
    }
}
