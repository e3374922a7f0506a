//! What is wrong with a card that could be read.

use std::collections::{BTreeSet, HashSet};

use crosstie_a2a::{AgentCard, AgentInterface, Version};
use serde_json::Value;
use url::Url;

use super::{Diagnosis, Severity};

const BINDINGS: [&str; 3] = ["JSONRPC", "HTTP+JSON", "GRPC"];
const CARD_FIELDS: [&str; 6] = [
    "description",
    "version",
    "capabilities",
    "defaultInputModes",
    "defaultOutputModes",
    "skills",
];
const SKILL_FIELDS: [&str; 4] = ["id", "name", "description", "tags"];

pub(super) fn card(card: &AgentCard, json: &Value, found: &mut Diagnosis) {
    interfaces(card, found);
    age(json, found);
    required("the card", json, &CARD_FIELDS, found);
    let skills = json["skills"].as_array().into_iter().flatten();
    for (index, skill) in skills.enumerate() {
        required(&format!("skills[{index}]"), skill, &SKILL_FIELDS, found);
    }
    let mut ids = HashSet::new();
    for skill in card.skills.iter().filter(|skill| !ids.insert(&skill.id)) {
        found.warn(format!("several skills have the id `{}`", skill.id));
    }
    modes(card, found);
    security(card, found);
    for extension in card.capabilities.extensions.iter().filter(|it| it.required) {
        let uri = &extension.uri;
        found.warn(format!(
            "callers must know and activate the extension {uri}"
        ));
    }
    if json.get("interfaces").is_some() {
        found.warn("`interfaces` is not a field of A2A, and clients ignore it; 1.0 has `supportedInterfaces`");
    }
}

pub(super) fn age(json: &Value, found: &mut Diagnosis) {
    let has = |key| json.get(key).is_some();
    let states_version = has("protocolVersion") || has("supportedInterfaces");
    if has("authentication") && !states_version {
        found.warn(
            "`authentication` is from A2A 0.1; if the agent still has that version's `tasks/send`, \
             no current client can call it",
        );
    } else if has("authentication") {
        found
            .warn("`authentication` is from A2A 0.1, and clients ignore it; use `securitySchemes`");
    } else if has("url") && !states_version {
        found.warn("the card states no `protocolVersion`, so it is taken for 0.2");
    }
}

fn required(owner: &str, json: &Value, fields: &[&str], found: &mut Diagnosis) {
    let missing = fields.iter().filter(|field| json[field].is_null());
    let missing: Vec<_> = missing.copied().collect();
    if !missing.is_empty() {
        let missing = missing.join("`, `");
        found.warn(format!(
            "{owner} lacks `{missing}`, which strict clients require"
        ));
    }
}

fn interfaces(card: &AgentCard, found: &mut Diagnosis) {
    let interfaces = &card.supported_interfaces;
    if interfaces.is_empty() {
        let message =
            "the card names no address: it needs `supportedInterfaces` (1.0) or `url` (0.3)";
        found.add(Severity::Error, message);
    }
    let severity = match interfaces.iter().any(|it| obstacle(it).is_none()) {
        true => Severity::Warning,
        false => Severity::Error,
    };
    for interface in interfaces {
        match obstacle(interface) {
            Some(why) => found.add(severity, about(interface, why)),
            None => doubt(interface)
                .into_iter()
                .for_each(|why| found.warn(about(interface, why))),
        }
    }
}

pub(super) fn about(interface: &AgentInterface, what: impl std::fmt::Display) -> String {
    let (binding, version) = (&interface.protocol_binding, &interface.protocol_version);
    format!(
        "interface {}: {what}",
        format!("{binding} {version}").trim()
    )
}

/// Why the interface cannot be called.
fn obstacle(interface: &AgentInterface) -> Option<&'static str> {
    let binding = interface.protocol_binding.to_ascii_uppercase();
    let is_foreign = Url::parse(&interface.url).is_ok_and(|url| !url.scheme().starts_with("http"));
    Some(match Version::to_call(&interface.protocol_version) {
        _ if interface.url.is_empty() => "its `url` is empty",
        _ if !BINDINGS.contains(&&*binding) => "its binding is none of JSONRPC, HTTP+JSON and GRPC",
        _ if is_foreign && binding != "GRPC" => "its `url` is not an HTTP address",
        None => "Crosstie speaks 1.0, 0.3 and 0.2",
        Some(Version::V0_3) if binding != "JSONRPC" => "Crosstie speaks 0.3 only over JSONRPC",
        Some(_) => return None,
    })
}

fn doubt(interface: &AgentInterface) -> Option<String> {
    if interface.protocol_version.is_empty() {
        return Some("it states no `protocolVersion`, so it is taken for 1.0".into());
    }
    if interface.protocol_binding.eq_ignore_ascii_case("GRPC") {
        return None;
    }
    let Ok(url) = Url::parse(&interface.url) else {
        return Some("its `url` is relative, and most clients need a whole one".into());
    };
    if matches!(url.host_str(), Some("0.0.0.0" | "[::]")) {
        return Some("its `url` is an address to listen on, which others cannot call".into());
    }
    let is_like_mcp = url.path().trim_end_matches('/').ends_with("/mcp");
    is_like_mcp
        .then(|| "its `url` ends in /mcp; if that is an MCP server, list it under mcp:".into())
}

fn modes(card: &AgentCard, found: &mut Diagnosis) {
    let of_skills = card.skills.iter();
    let of_skills = of_skills.flat_map(|skill| skill.input_modes.iter().chain(&skill.output_modes));
    let modes = card.default_input_modes.iter();
    let modes = modes.chain(&card.default_output_modes).chain(of_skills);
    for mode in BTreeSet::from_iter(modes.filter(|mode| !mode.contains('/'))) {
        found.warn(format!(
            "the mode `{mode}` is not a media type, as `text/plain` is"
        ));
    }
}

fn security(card: &AgentCard, found: &mut Diagnosis) {
    let of_skills = card.skills.iter().flat_map(|it| &it.security_requirements);
    let requirements = card.security_requirements.iter().chain(of_skills);
    let named = requirements.filter_map(|requirement| requirement["schemes"].as_object());
    for name in BTreeSet::from_iter(named.flat_map(|schemes| schemes.keys())) {
        if !card.security_schemes.contains_key(name) {
            found.warn(format!(
                "the security scheme `{name}` is required, and not in `securitySchemes`"
            ));
        }
    }
}
