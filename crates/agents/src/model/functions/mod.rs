//! What a model may call: tools, delegates, and the two functions that speak to the caller.

mod action;
pub mod name;
mod resources;
mod schema;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crosstie_a2a::{AgentCard, Json};
use crosstie_engine::{Context, Failure, Remote};
use futures::future::{join, join_all};
use globset::GlobMatcher;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(super) use self::action::Action;
use self::resources::Shelf;
use super::transcript::{journaled, recalled};
use crate::agent::{AgentSpec, Names, Reach, Resources, pattern};
use crate::{Place, Problem, mcp};

/// A server that hangs holds up the other servers' tools no longer than this.
const LIST_TIMEOUT: Duration = Duration::from_secs(30);

/// In characters. A peer writes its own card, and every turn pays for it.
const LONGEST_CARD: usize = 4_000;

/// What the configuration lets a model call.
pub(super) struct Choices {
    /// The patterns for each server's tools.
    tools: IndexMap<String, Vec<GlobMatcher>>,
    shelves: Vec<Shelf>,
    delegates: Vec<String>,
    may_ask: bool,
    may_reject: bool,
    mcp: Arc<mcp::Servers>,
}

/// What one task's model is offered. It is journaled, so it is the same in every turn and replay.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Offer {
    /// By name. The order does not depend on any server, which keeps providers' caches warm.
    pub(super) functions: BTreeMap<String, Function>,
    /// What the configuration names and cannot be had, each with the reason.
    missing: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Function {
    pub(super) description: String,
    pub(super) parameters: Json,
    target: Target,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Target {
    Tool {
        name: String,
        /// The tool's own names of the parameters that are offered under another.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        renamed: BTreeMap<String, String>,
    },
    List(Shelf),
    Read(Shelf),
    Delegate(String),
    Ask,
    Reject,
}

impl Choices {
    pub(super) fn compile(
        spec: &AgentSpec,
        resources: &Resources,
        names: Option<Names<'_>>,
        place: &Place,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let Reach { tools, delegates } = Reach::compile(spec, names, place, problems);
        let mut shelves = IndexMap::<_, Vec<_>>::new();
        for (index, text) in spec.resources.iter().enumerate() {
            match pattern(
                text,
                "resource",
                names,
                &place.key("resources").index(index),
            ) {
                Ok((server, glob)) => {
                    let patterns = shelves.entry(server.to_owned()).or_default();
                    patterns.push(glob.glob().to_string());
                }
                Err(problem) => problems.push(problem),
            }
        }
        let shelves = shelves.into_iter();
        Self {
            tools,
            shelves: Vec::from_iter(shelves.map(|(server, patterns)| Shelf { server, patterns })),
            delegates,
            may_ask: spec.may_ask.unwrap_or(true),
            may_reject: spec.may_reject.unwrap_or(true),
            mcp: Arc::clone(&resources.mcp),
        }
    }

    pub(super) async fn offer(&self, task: &Context) -> Result<Offer, Failure> {
        let listed = task.with_credentials(|| {
            task.step("list the tools and delegates", async |task| {
                let offer = self.list(&task).await;
                for server in self.tools.keys() {
                    // A model must not go without the tools that its caller can still unlock.
                    match self.mcp.check_login(server, task.caller()).await {
                        Err(failure) if failure.need.is_some() => return Err(failure),
                        _ => {}
                    }
                }
                for gap in &offer.missing {
                    tracing::warn!(task = %task.id(), "the model goes without {gap}");
                    task.status(format!("Going on without {gap}"));
                }
                Ok(journaled(&offer))
            })
        });
        recalled(&listed.await?)
    }

    async fn list(&self, task: &Context) -> Offer {
        let servers = self.tools.keys().map(async |server| {
            match tokio::time::timeout(LIST_TIMEOUT, self.mcp.tools(server, task.caller())).await {
                // The reason goes into the system prompt, and an error may hold the server's words.
                Ok(tools) => tools.map_err(|error| {
                    tracing::warn!(task = %task.id(), "`{server}` lists no tools: {error}");
                    "it is not available, and the log says why".to_owned()
                }),
                Err(_) => Err("it is not ready yet".into()),
            }
        });
        let delegates = self.delegates.iter().map(|name| delegate(task, name));
        let (servers, delegates) = join(join_all(servers), join_all(delegates)).await;

        let mut offer = Offer::default();
        for ((server, patterns), tools) in self.tools.iter().zip(servers) {
            match tools {
                Ok(tools) => offer.add_tools(server, patterns, &tools),
                Err(why) => offer.lack(format!("the tools of the MCP server `{server}`"), &why),
            }
        }
        self.shelves.iter().for_each(|it| offer.add_shelf(it));
        for (name, function) in self.delegates.iter().zip(delegates) {
            match function {
                Some(function) => drop(offer.functions.insert(name::of_delegate(name), function)),
                None => offer.lack(format!("the agent `{name}`"), "it is no longer configured"),
            }
        }
        if self.may_ask {
            let description = "Ask whoever gave you this task a question, and wait for the answer. \
                               Use it when you cannot go on without something that only they know.";
            let function = with_one_text(description, action::QUESTION, Target::Ask);
            offer.functions.insert(name::ASK.into(), function);
        }
        if self.may_reject {
            let description = "Refuse this task, and end it. Use it when the task is not one that \
                               you are meant to do. The caller is shown the reason.";
            let function = with_one_text(description, action::REASON, Target::Reject);
            offer.functions.insert(name::REJECT.into(), function);
        }
        offer
    }
}

impl Offer {
    /// Tells the model what it lacks, so that it does not make up what a tool would have said.
    pub(super) fn gaps(&self) -> Option<String> {
        let gaps = self.missing.join("; ");
        (!gaps.is_empty()).then(|| format!("For this task you must do without {gaps}."))
    }

    fn lack(&mut self, what: String, why: &str) {
        self.missing.push(format!("{what} ({why})"));
    }

    fn add_tools(&mut self, server: &str, patterns: &[GlobMatcher], tools: &[mcp::Listed]) {
        for pattern in patterns {
            let matching = tools.iter().filter(|tool| pattern.is_match(&tool.name));
            let mut matching = matching.peekable();
            if matching.peek().is_none() {
                let what = format!("`{server}.{}`", pattern.glob());
                self.lack(what, "its server has no such tool");
            }
            for tool in matching {
                let (parameters, renamed) = schema::parameters(&tool.input_schema);
                let name = format!("{server}.{}", tool.name);
                let function = Function {
                    description: match tool.description.trim() {
                        "" => format!("The tool {name}."),
                        description => description.to_owned(),
                    },
                    parameters: parameters.into(),
                    target: Target::Tool { name, renamed },
                };
                self.functions
                    .insert(name::of_tool(server, &tool.name), function);
            }
        }
    }
}

async fn delegate(task: &Context, name: &str) -> Option<Function> {
    let agent = task.agent(name)?;
    let seen = match agent.agent.remote() {
        Some(peer) => peer_card(peer).await,
        None => None,
    };
    let card = seen.as_deref().unwrap_or(&agent.card);
    let mut parameters = json!({
        "type": "object",
        "properties": {
            action::MESSAGE: {
                "type": "string",
                "description": "What it is to do. It does not see your conversation.",
            },
            action::DATA: {"type": "object", "description": "Structured input, if it needs any."},
        },
        "required": [action::MESSAGE],
    });
    if let Some(schema) = agent.agent.input_schema().and_then(Value::as_object) {
        parameters["properties"][action::DATA] = schema::portable(schema).into();
        parameters["required"] = json!([action::MESSAGE, action::DATA]);
        if agent.agent.takes_one_part() {
            parameters["properties"] = json!({action::DATA: schema::portable(schema)});
            parameters["required"] = json!([action::DATA]);
        }
    } else if agent.agent.takes_one_part() {
        parameters["required"] = json!([]);
        parameters["properties"][action::DATA]["description"] =
            "Structured input. Give this or `message`, never both.".into();
    }
    Some(Function {
        description: describe(name, card),
        parameters: parameters.into(),
        target: Target::Delegate(name.to_owned()),
    })
}

/// A peer that has never been seen is offered all the same: a call to it says what is wrong.
async fn peer_card(peer: &dyn Remote) -> Option<Arc<AgentCard>> {
    match peer.sighting().card {
        None => {
            tokio::time::timeout(LIST_TIMEOUT, peer.look())
                .await
                .ok()?
                .card
        }
        card => card,
    }
}

fn describe(name: &str, card: &AgentCard) -> String {
    let mut lines = vec![format!(
        "Hand work to the agent {name}. {}",
        card.description
    )];
    for skill in &card.skills {
        if skill.description != card.description {
            lines.push(format!("- {}: {}", skill.name, skill.description));
        }
        lines.extend(skill.examples.iter().map(|it| format!("  Example: {it}")));
    }
    lines.join("\n").chars().take(LONGEST_CARD).collect()
}

fn with_one_text(description: &str, parameter: &str, target: Target) -> Function {
    let parameters = json!({
        "type": "object",
        "properties": {parameter: {"type": "string"}},
        "required": [parameter],
    });
    Function {
        description: description.to_owned(),
        parameters: parameters.into(),
        target,
    }
}
