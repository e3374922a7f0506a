//! Agents that a configuration defines: what every kind has in common.

mod card;
mod kind;
mod outline;
mod reach;
mod spec;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use crosstie_a2a::AgentCard;
use crosstie_engine::map::Outline;
use crosstie_engine::{Agent, Chunk, Content, Context, Failure, Registration};

pub use self::card::ExtensionSpec;
use self::kind::Work;
pub(crate) use self::reach::{Reach, pattern};
pub use self::spec::{AgentSpec, SkillSpec};
use crate::credentials::Credentials;
use crate::egress::Egress;
use crate::model::Models;
use crate::schema::Schema;
use crate::{Place, Problem, mcp, program};

/// What agents get from today's configuration, even those built from a stored definition.
pub struct Resources {
    /// The folder of the configuration, which paths are relative to.
    pub folder: PathBuf,
    /// The most bytes in one reply.
    pub reply_limit: usize,
    /// The credentials.
    pub credentials: Arc<Credentials>,
    /// The MCP servers.
    pub mcp: Arc<mcp::Servers>,
    /// The queues and headers of the `command` and `http` agents.
    pub programs: program::Today,
    /// The models.
    pub models: Models,
    /// The most turns that a model may take in one task.
    pub model_turns: usize,
    /// The client for the addresses that callers send.
    pub egress: Arc<Egress>,
}

/// The names that an agent may refer to.
#[derive(Clone, Copy, Debug)]
pub struct Names<'a> {
    /// Of agents.
    pub agents: &'a [&'a str],
    /// Of MCP servers.
    pub servers: &'a [&'a str],
}

impl AgentSpec {
    /// Checks the name, and makes the card of the agent that has it.
    pub fn card(&self, name: &str, problems: &mut Vec<Problem>) -> AgentCard {
        let place = Place::default().key("agents").key(name);
        if !is_name(name) {
            let problem = Problem::new(&place, format!("`{name}` cannot be an agent's name"));
            problems.push(problem.at_key().suggest(NAME_RULE));
        }
        if self.allow.as_ref().is_some_and(Vec::is_empty) {
            let problem = Problem::new(&place.key("allow"), "`allow` names no role").at_key();
            problems.push(problem.suggest("name one, or use `private: true`"));
        }
        card::card(name, self, &place, problems)
    }

    /// Builds the agent `name`. After a problem the result must not be used.
    ///
    /// Without `names`, one that is unknown fails only the step that uses it.
    pub fn compile(
        &self,
        name: &str,
        resources: &Resources,
        names: Option<Names<'_>>,
        problems: &mut Vec<Problem>,
    ) -> Option<Registration> {
        let place = Place::default().key("agents").key(name);
        let mut schema = |key, spec: &Option<crate::SchemaSpec>| {
            spec.as_ref()?.compile(&place.key(key), problems)
        };
        let input_schema = schema("input_schema", &self.input_schema);
        let output_schema = schema("output_schema", &self.output_schema);
        let card = self.card(name, problems);
        let agent = Defined {
            input_schema,
            output_schema,
            outline: self.outline(),
            timeout: timeout(self.timeout, &place, problems),
            work: Work::compile(self, name, resources, names, &place, problems)?,
        };
        Some(Registration {
            name: name.to_owned(),
            card,
            private: self.private,
            allow: self.allow.clone(),
            definition: None,
            agent: Arc::new(agent),
        })
    }
}

pub(crate) const NAME_RULE: &str = "use letters without accents, digits, `-` and `_`";

/// Whether a word can stand in an address or a command as it is.
pub(crate) fn is_name(word: &str) -> bool {
    word.starts_with(|c| c != '-')
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

/// The `timeout` of the agent or the step at `place`.
pub(crate) fn timeout(
    period: Option<crate::Period>,
    place: &Place,
    problems: &mut Vec<Problem>,
) -> Option<Duration> {
    let timeout = period?.0;
    if timeout.is_zero() {
        let problem = Problem::new(&place.key("timeout"), "nothing can be done in no time");
        problems.push(problem.suggest("give a longer `timeout`, or leave it out"));
    }
    Some(timeout)
}

/// What the work of an agent gives.
pub(crate) enum Product<'a> {
    Output(Content),
    Artifacts(Vec<(&'a str, Content)>),
}

/// The work of an agent, between its schemas and within its timeout.
struct Defined {
    input_schema: Option<Schema>,
    output_schema: Option<Schema>,
    timeout: Option<Duration>,
    work: Work,
    outline: Outline,
}

#[async_trait]
impl Agent for Defined {
    fn takes_one_part(&self) -> bool {
        matches!(&self.work, Work::Program(program) if !program.has_events)
    }

    fn outline(&self) -> Outline {
        self.outline.clone()
    }

    fn input_schema(&self) -> Option<&serde_json::Value> {
        self.input_schema.as_ref().map(Schema::source)
    }

    fn output_schema(&self) -> Option<&serde_json::Value> {
        self.output_schema.as_ref().map(Schema::source)
    }

    async fn run(&self, task: Context) -> Result<Content, Failure> {
        let mut input = task.input();
        if let Some(schema) = &self.input_schema {
            input = schema.fit(input).map_err(|why| {
                Failure::rejected(format!("the input does not fit the agent's schema: {why}"))
            })?;
        }
        let work = |task| self.work.run(task, input, self.output_schema.as_ref());
        let product = match self.timeout.filter(|_| !self.work.times_itself()) {
            Some(limit) => Box::pin(task.within(limit, work)).await?,
            None => work(task.clone()).await?,
        };
        self.deliver(&task, product).map_err(|why| {
            Failure::fatal(format!("the output does not fit the agent's schema: {why}"))
        })
    }
}

impl Defined {
    fn deliver(&self, task: &Context, product: Product<'_>) -> Result<Content, String> {
        match (product, &self.output_schema) {
            (Product::Output(output), None) => Ok(output),
            (Product::Output(output), Some(schema)) => schema.fit(output),
            (Product::Artifacts(artifacts), schema) => {
                if let Some(schema) = schema {
                    schema.check(artifacts.iter().find_map(|(_, content)| content.data()))?;
                }
                for (name, content) in artifacts {
                    task.artifact(name, content, Chunk::Whole);
                }
                Ok(Content::default())
            }
        }
    }
}
