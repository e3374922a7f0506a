//! The kinds of agent. Each agent has exactly one.

use std::sync::Arc;

use crosstie_engine::{Content, Context, Failure};

use super::{AgentSpec, Names, Product, Resources};
use crate::model::ModelAgent;
use crate::program::Program;
use crate::schema::Schema;
use crate::workflow::Workflow;
use crate::{Place, Problem};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Steps,
    Model,
    Command,
    Http,
}

/// What an agent of some kind does.
pub(super) enum Work {
    Steps(Workflow),
    Model(Box<ModelAgent>),
    Program(Arc<Program>),
}

impl Work {
    /// Builds the work of the agent `name`, unless it has no one kind.
    pub(super) fn compile(
        spec: &AgentSpec,
        name: &str,
        resources: &Resources,
        names: Option<Names<'_>>,
        place: &Place,
        problems: &mut Vec<Problem>,
    ) -> Option<Self> {
        Some(match spec.kind(place, problems)? {
            Kind::Steps => Self::Steps(Workflow::compile(spec, names, place, problems)),
            Kind::Model => {
                Self::Model(ModelAgent::compile(spec, resources, names, place, problems)?.into())
            }
            Kind::Command | Kind::Http => Self::Program(
                Program::compile(spec, name, resources, names, place, problems)?.into(),
            ),
        })
    }

    /// Whether the agent's `timeout` is for each of its calls, and not for the whole task.
    pub(super) fn times_itself(&self) -> bool {
        matches!(self, Self::Program(_))
    }

    pub(super) async fn run(
        &self,
        task: Context,
        input: Content,
        output_schema: Option<&Schema>,
    ) -> Result<Product<'_>, Failure> {
        match self {
            Self::Steps(workflow) => workflow.run(task, input).await,
            Self::Model(agent) => Box::pin(agent.run(task, input, output_schema))
                .await
                .map(Product::Output),
            Self::Program(program) => Box::pin(program.run(task, input))
                .await
                .map(Product::Output),
        }
    }
}

impl AgentSpec {
    /// The keys that give an agent its kind, and whether each is given.
    fn kinds(&self) -> Vec<(&'static str, bool, Kind)> {
        vec![
            ("steps", !self.steps.is_empty(), Kind::Steps),
            ("output", self.output.is_some(), Kind::Steps),
            ("artifacts", !self.artifacts.is_empty(), Kind::Steps),
            ("model", self.model.is_some(), Kind::Model),
            ("command", self.command.is_some(), Kind::Command),
            ("http", self.http.is_some(), Kind::Http),
        ]
    }

    /// The keys that only some kinds take, whether each is given, and the keys of those kinds.
    fn options(&self) -> Vec<(&'static str, bool, &'static [&'static str])> {
        const PICKERS: &[&str] = &["model", "command", "http"];
        const PROGRAMS: &[&str] = &["command", "http"];
        vec![
            ("instructions", self.instructions.is_some(), &["model"]),
            ("tools", !self.tools.is_empty(), PICKERS),
            ("delegates", !self.delegates.is_empty(), PICKERS),
            ("resources", !self.resources.is_empty(), &["model"]),
            ("may_ask", self.may_ask.is_some(), &["model"]),
            ("may_reject", self.may_reject.is_some(), &["model"]),
            ("budget", self.budget.is_some(), &["model"]),
            ("memory", self.memory.is_some(), &["model"]),
            ("env", !self.env.is_empty(), &["command"]),
            ("cwd", self.cwd.is_some(), &["command"]),
            ("headers", !self.headers.is_empty(), &["http"]),
            ("credentials", self.credentials.is_some(), &["http"]),
            ("events", self.events.is_some(), PROGRAMS),
            ("effect", self.effect.is_some(), PROGRAMS),
            ("deny", self.deny.is_some(), PROGRAMS),
            ("approval", self.approval.is_some(), PROGRAMS),
            ("concurrency", self.concurrency.is_some(), PROGRAMS),
        ]
    }

    fn kind(&self, place: &Place, problems: &mut Vec<Problem>) -> Option<Kind> {
        let kinds = self.kinds();
        let mut given = kinds.iter().filter(|(_, is_given, _)| *is_given);
        let Some(&(chosen, _, kind)) = given.next() else {
            let keys: Vec<_> = kinds.iter().map(|(key, ..)| *key).collect();
            let problem = Problem::new(place, "this agent does nothing");
            problems.push(problem.suggest(format!("give it one of `{}`", keys.join("`, `"))));
            return None;
        };
        let at_key = |key, message| Problem::new(&place.key(key), message).at_key();
        if let Some(&(other, ..)) = given.find(|(.., other)| *other != kind) {
            let message = format!("an agent cannot have both `{chosen}` and `{other}`");
            let advice = "make two agents, and let one hand work to the other";
            problems.push(at_key(other, message).suggest(advice));
            return None;
        }
        for (key, is_given, owners) in self.options() {
            if is_given && !owners.contains(&chosen) {
                let owners = owners.join("` or `");
                let message = format!("`{key}` goes with `{owners}`, not with `{chosen}`");
                problems.push(at_key(key, message));
            }
        }
        Some(kind)
    }
}
