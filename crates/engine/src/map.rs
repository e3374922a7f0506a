//! Who calls whom: the agents, the peers and the tools, with how each is doing.

use std::time::Duration;

use futures::future::{join, join_all};
use globset::Glob;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::trust::{Difference, Pins};
use crate::{Effect, Health, Registration, Toolbox};

/// How long a map waits for an MCP server or a peer. One that is slower is drawn as last known.
pub const PATIENCE: Duration = Duration::from_secs(3);

/// What an agent's definition says that it is and uses.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Outline {
    /// What does its work.
    pub kind: AgentKind,
    /// What a call to a program or a peer does to the world.
    pub effect: Option<Effect>,
    /// The name of its model.
    pub model: Option<String>,
    /// The agents and peers that it hands work to.
    pub delegates: Vec<String>,
    /// The skills by which it finds more of them.
    pub skills: Vec<String>,
    /// Its tools, each as `SERVER.TOOL` or as a pattern.
    pub tools: Vec<String>,
}

/// What does an agent's work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AgentKind {
    /// A list of steps.
    Workflow,
    /// A language model.
    Model,
    /// A child process.
    Command,
    /// A web service.
    Http,
    /// A Rust function, which does not say what it uses.
    #[default]
    Function,
    /// An agent on another server.
    Peer,
    /// An MCP server that callers use directly, at `/mcp`.
    Export,
}

/// An agent or a peer.
#[derive(Debug, Serialize, JsonSchema)]
pub struct AgentProfile {
    /// Its name.
    pub name: String,
    /// What it does.
    pub description: String,
    /// Whether only other agents, and the operator, can call it.
    pub private: bool,
    /// The roles of which a caller needs one.
    pub allow: Option<Vec<String>>,
    /// Messages that its card suggests.
    pub examples: Vec<String>,
    /// The JSON Schema of the data that it takes.
    pub input_schema: Option<Value>,
    /// What it is and uses.
    #[serde(flatten)]
    pub outline: Outline,
}

/// An MCP server, as it answered just now.
#[derive(Debug)]
pub struct Survey {
    /// Its name.
    pub name: String,
    /// Whether it answered.
    pub health: Health,
    /// What it offers.
    pub tools: Vec<ToolProfile>,
}

/// A tool of an MCP server.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ToolProfile {
    /// Its name, without the server's.
    pub name: String,
    /// What its server says that it does.
    pub description: String,
    /// What a call does to the world.
    pub effect: Effect,
    /// Whether that is only a default, because nothing states one.
    pub is_effect_assumed: bool,
    /// Whether its rules have a person approve calls.
    pub needs_approval: bool,
    /// Whether it is kept from models, because it is not as it was pinned.
    pub is_withheld: bool,
}

/// An MCP server or a peer.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Party {
    /// Its name.
    pub name: String,
    /// Whether it answers. Absent if it has not been reached yet, or needs a caller's credential.
    pub is_up: Option<bool>,
    /// Why it does not.
    pub trouble: Option<String>,
    /// Whether what it said at first contact is kept to compare with.
    pub is_pinned: bool,
    /// How it differs from that.
    pub difference: Option<Difference>,
    /// The tools of an MCP server.
    pub tools: Vec<ToolProfile>,
}

/// All that works together on one server.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Map {
    /// The agents and the peers. A pattern has become the tools that it matches, if there are any.
    pub agents: Vec<AgentProfile>,
    /// How the peers are doing.
    pub peers: Vec<Party>,
    /// How the MCP servers are doing.
    pub servers: Vec<Party>,
}

impl AgentProfile {
    /// The profiles of these agents. This contacts nobody.
    pub fn of_all(agents: &[Registration]) -> Vec<Self> {
        agents.iter().map(|it| Self::of(it, agents)).collect()
    }

    fn of(agent: &Registration, agents: &[Registration]) -> Self {
        let mut outline = agent.agent.outline();
        for skill in &outline.skills {
            let offering = agents.iter().filter(|other| {
                let card = other.known_card();
                card.is_some_and(|card| card.skills.iter().any(|it| it.id == *skill))
            });
            outline.delegates.extend(offering.map(|it| it.name.clone()));
        }
        let known = agent.known_card();
        let card = known.as_deref().unwrap_or(&agent.card);
        let examples = card.skills.iter().flat_map(|skill| &skill.examples);
        Self {
            name: agent.name.clone(),
            description: card.description.clone(),
            private: agent.private,
            allow: agent.allow.clone(),
            examples: examples.cloned().collect(),
            input_schema: agent.agent.input_schema().cloned(),
            outline,
        }
    }
}

impl Map {
    /// Contacts the MCP servers and the peers, and draws what it finds.
    pub(crate) async fn draw(agents: &[Registration], toolbox: &dyn Toolbox, pins: &Pins) -> Self {
        let remotes = agents
            .iter()
            .filter_map(|it| Some((it, it.agent.remote()?)));
        let remotes: Vec<_> = remotes.collect();
        let looks: Vec<_> = remotes.iter().map(|(_, peer)| peer.look()).collect();
        let looks = tokio::time::timeout(PATIENCE, join_all(looks));
        let (surveys, _) = join(toolbox.survey(), looks).await;

        let differences = pins.differences();
        let party = |section: &str, survey: Survey| {
            let party = format!("{section}.{}", survey.name);
            let (is_up, trouble) = match survey.health {
                Health::Unknown => (None, None),
                Health::Up => (Some(true), None),
                Health::Down(why) => (Some(false), Some(why)),
            };
            Party {
                name: survey.name,
                is_up,
                trouble,
                is_pinned: pins.has(&party),
                difference: differences.iter().find(|it| it.party == party).cloned(),
                tools: survey.tools,
            }
        };
        let peers = remotes.iter().map(|(agent, peer)| Survey {
            name: agent.name.clone(),
            health: peer.sighting().health,
            tools: Vec::new(),
        });
        let servers: Vec<_> = surveys.into_iter().map(|it| party("mcp", it)).collect();
        let mut agents = AgentProfile::of_all(agents);
        for agent in &mut agents {
            let patterns = agent.outline.tools.iter();
            agent.outline.tools = patterns.flat_map(|it| matching(it, &servers)).collect();
        }
        Self {
            agents,
            peers: peers.map(|it| party("peers", it)).collect(),
            servers,
        }
    }
}

fn matching(pattern: &str, servers: &[Party]) -> Vec<String> {
    let found = pattern.split_once('.').and_then(|(name, tool)| {
        let server = servers.iter().find(|server| server.name == name)?;
        let glob = Glob::new(tool).ok()?.compile_matcher();
        let tools = server.tools.iter().filter(|it| glob.is_match(&it.name));
        Some(tools.map(|it| format!("{name}.{}", it.name)).collect())
    });
    found
        .filter(|tools: &Vec<_>| !tools.is_empty())
        .unwrap_or_else(|| vec![pattern.to_owned()])
}
