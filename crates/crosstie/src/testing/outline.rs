//! The names in a configuration, read from it as it is written. It may not load as it stands, for
//! want of its keys.

use crosstie_agents::mcp::{GET_PROMPT, LIST_RESOURCES, READ_RESOURCE};
use indexmap::IndexSet;
use serde_json::Value;

pub(super) struct Outline {
    pub(super) written: Value,
    /// Each `SERVER.TOOL` that an agent or a rule names. The tool may be a glob, or the method
    /// by which resources or prompts are read.
    pub(super) tools: IndexSet<String>,
}

impl Outline {
    pub(super) fn new(written: Value) -> Self {
        let mut tools = IndexSet::new();
        for (_, agent) in entries(&written["agents"]) {
            collect_tools(agent, &mut tools);
        }
        for (server, entry) in entries(&written["mcp"]) {
            tools.extend(entries(&entry["tools"]).map(|(tool, _)| format!("{server}.{tool}")));
        }
        Self { written, tools }
    }

    pub(super) fn names(&self, section: &str) -> Vec<&str> {
        let entries = entries(&self.written[section]);
        entries.map(|(name, _)| name).collect()
    }

    /// Those of `mcp`, and with `mcp_files` any that is called, as those files are not read.
    pub(super) fn servers(&self) -> Vec<&str> {
        let mut servers = IndexSet::<_>::from_iter(self.names("mcp"));
        if !self.written["mcp_files"].is_null() {
            servers.extend(
                self.tools
                    .iter()
                    .filter_map(|it| Some(it.split_once('.')?.0)),
            );
        }
        servers.into_iter().collect()
    }

    /// The agents that have one of these keys.
    pub(super) fn agents_with(&self, keys: &[&str]) -> Vec<&str> {
        let agents = entries(&self.written["agents"]);
        let agents = agents.filter(|(_, agent)| keys.iter().any(|key| !agent[key].is_null()));
        agents.map(|(name, _)| name).collect()
    }

    pub(super) fn programs(&self) -> Vec<&str> {
        self.agents_with(&["command", "http"])
    }

    /// The agent that a case calls unless it names another.
    pub(super) fn first_served(&self) -> Option<&str> {
        let mut agents = entries(&self.written["agents"]);
        let served = agents.find(|(_, agent)| agent["private"] != true);
        served.map(|(name, _)| name)
    }
}

fn entries(section: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let entries = section.as_object().into_iter().flatten();
    entries.map(|(name, value)| (name.as_str(), value))
}

fn collect_tools(holder: &Value, tools: &mut IndexSet<String>) {
    let list = |key| holder[key].as_array().into_iter().flatten();
    let named = list("tools").chain([&holder["tool"]]);
    tools.extend(named.filter_map(Value::as_str).map(String::from));
    let resources = list("resources").chain([&holder["resource"]]);
    let readings = resources.flat_map(|it| [(it, READ_RESOURCE), (it, LIST_RESOURCES)]);
    for (what, method) in readings.chain([(&holder["prompt"], GET_PROMPT)]) {
        let server = what.as_str().and_then(|what| what.split_once('.'));
        tools.extend(server.map(|(server, _)| format!("{server}.{method}")));
    }
    for step in list("steps").chain(list("parallel")) {
        collect_tools(step, tools);
    }
}
