//! The kinds of agent. Each agent has exactly one.

use crosstie_engine::{Content, Context, Failure};

use super::{AgentSpec, Names, Product, Resources};
use crate::workflow::Workflow;
use crate::{Place, Problem};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Steps,
}

/// What an agent of some kind does.
pub(super) enum Work {
    Steps(Workflow),
}

impl Work {
    /// Builds the work of the agent `name`, unless it has no one kind.
    pub(super) fn compile(
        spec: &AgentSpec,
        _name: &str,
        _resources: &Resources,
        names: Option<Names<'_>>,
        place: &Place,
        problems: &mut Vec<Problem>,
    ) -> Option<Self> {
        Some(match spec.kind(place, problems)? {
            Kind::Steps => Self::Steps(Workflow::compile(spec, names, place, problems)),
        })
    }

    pub(super) async fn run(&self, task: Context, input: Content) -> Result<Product<'_>, Failure> {
        match self {
            Self::Steps(workflow) => workflow.run(task, input).await,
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
        ]
    }

    /// The keys that only some kinds take, whether each is given, and the keys of those kinds.
    fn options(&self) -> Vec<(&'static str, bool, &'static [&'static str])> {
        vec![]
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
