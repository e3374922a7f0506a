//! What `check` has to say about a file that is valid.

use crosstie_agents::mcp::Offer;
use crosstie_engine::{Effect, Registration};
use indexmap::IndexMap;
use serde_json::Value;

use super::{Config, references};

/// How a tool is used.
#[derive(Default)]
struct Use {
    by_step: bool,
    by_model: bool,
}

impl Config {
    /// Reviews the boundary between agents and tools. `offers` are the servers that were asked for
    /// their tools; of the others only what the file states is known.
    pub fn advice(&self, offers: &[(&str, &Offer)]) -> Vec<String> {
        let effect = |tool: &str| {
            let (server, name) = tool.split_once('.')?;
            match offers.iter().find(|(known, _)| *known == server) {
                Some((_, offer)) if offer.assumed.iter().any(|assumed| assumed == name) => None,
                Some((_, offer)) => offer
                    .tools
                    .iter()
                    .find(|(known, _)| known == name)
                    .map(|(_, effect)| *effect),
                None => self.mcp.stated(tool).0,
            }
        };
        let unusable = self.mcp.unusable();
        let mut advice: Vec<_> = unusable.map(ToString::to_string).collect();
        let mut uses = IndexMap::<String, Use>::new();
        for (_, tool) in references(&self.agents, "tool") {
            uses.entry(tool).or_default().by_step = true;
        }
        for agent in &self.agents {
            let definition = definition_of(agent);
            if let Some(tool) = only_call(&definition)
                .filter(|tool| !agent.private && effect(tool) == Some(Effect::Read))
            {
                advice.push(format!(
                    "{} is only one read call to {tool}, so it is a function: other agents are better \
                     served by that tool over MCP than by an agent over A2A",
                    agent.name
                ));
            }
            let patterns = definition["tools"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            // The callers of an exported server pick from all its tools.
            let server = agent.agent.export().and(agent.name.split_once('.'));
            let exported = server.map(|(_, server)| format!("{server}.*"));
            let patterns = patterns.chain(exported.as_deref());
            for tool in patterns.flat_map(|pattern| expand(pattern, offers)) {
                uses.entry(tool).or_default().by_model = true;
            }
        }
        for (tool, used) in uses.iter().filter(|(tool, _)| effect(tool).is_none()) {
            let is_asked = offers
                .iter()
                .any(|(server, _)| tool.split('.').next() == Some(server));
            advice.push(about_unknown_effect(
                tool,
                used,
                is_asked,
                self.mcp.stated(tool).1,
            ));
        }
        advice
    }
}

fn definition_of(agent: &Registration) -> Value {
    let text = agent
        .definition
        .as_deref()
        .filter(|text| text.contains("tool"));
    text.and_then(|text| text.parse().ok()).unwrap_or_default()
}

fn only_call(definition: &Value) -> Option<&str> {
    match definition["steps"].as_array()?.as_slice() {
        [step] => step["tool"].as_str(),
        _ => None,
    }
}

/// The tools that a model's pattern stands for, or the pattern itself if its server was not asked.
fn expand(pattern: &str, offers: &[(&str, &Offer)]) -> Vec<String> {
    let offer = offers
        .iter()
        .find(|(server, _)| pattern.split('.').next() == Some(server));
    let (Some((server, offer)), Ok(glob)) = (offer, globset::Glob::new(pattern)) else {
        return vec![pattern.to_owned()];
    };
    let glob = glob.compile_matcher();
    let tools = offer
        .tools
        .iter()
        .map(|(name, _)| format!("{server}.{name}"));
    tools.filter(|tool| glob.is_match(tool)).collect()
}

fn about_unknown_effect(tool: &str, used: &Use, is_asked: bool, never_asks: bool) -> String {
    let mut text = match is_asked {
        true => format!("{tool} has no known effect, so"),
        false => format!(
            "{tool} has no `effect` in the file. Unless its server annotates it (`--connect` tells),"
        ),
    };
    text += " it counts as a write: it is not retried, and an interrupted call waits in the inbox";
    if used.by_model && !never_asks {
        text += match used.by_step {
            true => "; when a model picks it, a person approves the call first",
            false => "; a person approves each call first, because a model picks it",
        };
    }
    text
}
