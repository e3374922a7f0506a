//! What an agent's definition says that it uses, for the map.

use crosstie_engine::Effect;
use crosstie_engine::map::{AgentKind, Outline};

use super::AgentSpec;
use crate::mcp::{GET_PROMPT, READ_RESOURCE};
use crate::workflow::StepSpec;

impl AgentSpec {
    pub(super) fn outline(&self) -> Outline {
        let program = Some(self.effect.map_or(Effect::Write, Effect::from));
        let (kind, effect) = match (&self.model, &self.command, &self.http) {
            (Some(_), ..) => (AgentKind::Model, None),
            (_, Some(_), _) => (AgentKind::Command, program),
            (.., Some(_)) => (AgentKind::Http, program),
            _ => (AgentKind::Workflow, None),
        };
        let mut outline = Outline {
            kind,
            effect,
            model: self.model.clone(),
            delegates: self.delegates.clone(),
            skills: Vec::new(),
            tools: self.tools.clone(),
        };
        let reads = self
            .resources
            .iter()
            .filter_map(|it| beside(it, READ_RESOURCE));
        add(&mut outline.tools, reads);
        add_steps(&self.steps, &mut outline);
        outline
    }
}

fn add_steps(steps: &[StepSpec], outline: &mut Outline) {
    for step in steps {
        let members = step.decide.iter().flat_map(|decide| &decide.among);
        add(
            &mut outline.delegates,
            step.agent.iter().chain(members).cloned(),
        );
        add(&mut outline.skills, step.skill.clone());
        let resource = step.resource.as_ref().and_then(|it| it.0.as_str());
        let read = resource.and_then(|it| beside(it, READ_RESOURCE));
        let prompt = step.prompt.as_ref().and_then(|it| beside(it, GET_PROMPT));
        add(&mut outline.tools, step.tool.clone().or(read).or(prompt));
        for inner in step.parallel.iter().chain(&step.steps) {
            add_steps(inner, outline);
        }
    }
}

/// The callee `method` of the server that `reference` begins with.
fn beside(reference: &str, method: &str) -> Option<String> {
    let (server, _) = reference.split_once('.')?;
    Some(format!("{server}.{method}"))
}

fn add(known: &mut Vec<String>, names: impl IntoIterator<Item = String>) {
    for name in names {
        if !known.contains(&name) {
            known.push(name);
        }
    }
}
