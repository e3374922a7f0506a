//! Points a configuration at the stand-ins. Its agents and its rules stay as they are.

use globset::Glob;
use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::case::Case;
use super::outline::Outline;

/// The variable with the stand-ins' address. A stored definition keeps only its name, so a task
/// finds them again after a crash.
pub(super) const ADDRESS: &str = "CROSSTIE_STAND_INS";

/// The sections that say what agents do. The others are about serving them.
const SECTIONS: [&str; 6] = ["limits", "credentials", "mcp", "peers", "models", "agents"];

/// The keys that say how something is reached.
const REACH: [&str; 13] = [
    "type",
    "command",
    "args",
    "env",
    "cwd",
    "url",
    "http",
    "headers",
    "credentials",
    "jwks",
    "base_url",
    "api_key",
    "extra_body",
];

/// The keys that say what an agent does.
const WORK: [&str; 12] = [
    "steps",
    "output",
    "artifacts",
    "model",
    "instructions",
    "tools",
    "resources",
    "delegates",
    "may_ask",
    "may_reject",
    "budget",
    "memory",
];

pub(super) fn for_case(outline: &Outline, case: &Case) -> Value {
    let written = &outline.written;
    let sections = SECTIONS.into_iter().filter(|it| !written[it].is_null());
    let mut config = Value::from_iter(sections.map(|it| (it, written[it].clone())));
    let is_scripted = |name: &&str| !case.is_real(name);

    for server in outline.servers().into_iter().filter(is_scripted) {
        let entry = point(
            &mut config["mcp"][server],
            "url",
            &format!("tools/{server}"),
        );
        // A rule that matches no tool would block its server.
        if let Some(Value::Object(rules)) = entry.get_mut("tools") {
            let tools = tools_of(server, outline, case);
            rules.retain(|rule, _| tools.iter().any(|tool| is_named_by(rule, tool)));
        }
    }
    let is_imported = |server: &&str| {
        let entry = &config["mcp"][*server];
        entry["url"].is_null() && entry["command"].is_null()
    };
    if outline.servers().iter().any(is_imported) && !written["mcp_files"].is_null() {
        config["mcp_files"] = written["mcp_files"].clone();
    }

    for peer in outline.names("peers").into_iter().filter(is_scripted) {
        let entry = point(&mut config["peers"][peer], "url", &format!("peers/{peer}"));
        // Its card has another address after each crash.
        entry.insert("pin".into(), false.into());
    }

    let mut models = outline.names("models");
    for agent in case.models.keys() {
        if let Some(model) = written["agents"][agent]["model"].as_str()
            && !models.contains(&agent.as_str())
        {
            config["models"][agent] = written["models"][model].clone();
            config["agents"][agent]["model"] = json!(agent);
            models.push(agent);
        }
    }
    for model in models.into_iter().filter(is_scripted) {
        let entry = point(
            &mut config["models"][model],
            "base_url",
            &format!("models/{model}"),
        );
        entry.insert("provider".into(), "openai".into());
        entry.insert("model".into(), "scripted".into());
    }

    let programs = outline.programs();
    for agent in outline.names("agents").into_iter().filter(is_scripted) {
        let is_program = programs.contains(&agent);
        if is_program || case.agents.contains_key(agent) {
            let entry = point(
                &mut config["agents"][agent],
                "http",
                &format!("agents/{agent}"),
            );
            entry.retain(|key, _| !WORK.contains(&key.as_str()));
            if !is_program {
                entry.insert("events".into(), true.into());
                entry.insert("effect".into(), "read".into());
            }
        }
    }

    drop_unused_credentials(&mut config);
    config
}

/// What can be called at the stand-in of a server.
pub(super) fn tools_of<'a>(
    server: &str,
    outline: &'a Outline,
    case: &'a Case,
) -> IndexSet<&'a str> {
    let names = case.named_tools().chain(&outline.tools);
    let tools = names.filter_map(|name| name.strip_prefix(server)?.strip_prefix('.'));
    tools
        .filter(|tool| !tool.contains(['*', '?', '[', '{']))
        .collect()
}

fn is_named_by(glob: &str, name: &str) -> bool {
    glob == name || Glob::new(glob).is_ok_and(|glob| glob.compile_matcher().is_match(name))
}

/// Has an entry reached at `path` of the stand-ins, and in no other way.
fn point<'a>(entry: &'a mut Value, key: &str, path: &str) -> &'a mut Map<String, Value> {
    if !entry.is_object() {
        *entry = json!({});
    }
    let entry = entry.as_object_mut().expect("it has just been made one");
    entry.retain(|key, _| !REACH.contains(&key.as_str()));
    entry.insert(key.into(), format!("${{{ADDRESS}}}/{path}").into());
    entry
}

/// Only what is real needs its keys.
fn drop_unused_credentials(config: &mut Value) {
    let sections = ["mcp", "peers", "agents"].map(|section| config[section].as_object());
    let entries = sections.into_iter().flatten().flat_map(Map::values);
    let used = Vec::from_iter(entries.map(|entry| entry["credentials"].clone()));
    if let Some(Value::Object(credentials)) = config.get_mut("credentials") {
        credentials.retain(|name, _| used.iter().any(|used| used == name));
    }
}
