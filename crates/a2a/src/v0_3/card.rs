//! Cards that are read in any version, and written for clients of both.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::protojson::or_default;
use crate::{AgentCard, AgentInterface, Version};

/// The `type` of each security scheme in 0.3, and the key that wraps it in 1.0.
const SCHEMES: [(&str, &str); 5] = [
    ("apiKey", "apiKeySecurityScheme"),
    ("http", "httpAuthSecurityScheme"),
    ("oauth2", "oauth2SecurityScheme"),
    ("openIdConnect", "openIdConnectSecurityScheme"),
    ("mutualTLS", "mtlsSecurityScheme"),
];

/// The fields that 1.0 has moved or renamed.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OldFields {
    url: Option<String>,
    #[serde(alias = "protocol_version")]
    protocol_version: Option<String>,
    #[serde(alias = "preferred_transport")]
    preferred_transport: Option<String>,
    #[serde(alias = "additional_interfaces", deserialize_with = "or_default")]
    additional_interfaces: Vec<OldInterface>,
    supports_authenticated_extended_card: Option<bool>,
    /// Cards in the wild have all sorts of things here.
    security: Value,
    #[serde(deserialize_with = "or_default")]
    skills: Vec<OldSkill>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldInterface {
    url: String,
    transport: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldSkill {
    security: Value,
}

/// Reads a card of version 1.0, 0.3 or 0.2, or a mixture. An error names the field that is wrong.
pub fn read(json: &[u8]) -> Result<AgentCard, String> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err("it is not a JSON object".into());
    }
    let mut card: AgentCard = fields(json)?;
    if card.name.is_empty() {
        return Err("it has no `name`".into());
    }
    let old: OldFields = fields(json)?;
    let capabilities = &mut card.capabilities;
    capabilities.extended_agent_card =
        (capabilities.extended_agent_card).or(old.supports_authenticated_extended_card);
    card.security_schemes.values_mut().for_each(upgrade_scheme);
    upgrade_requirements(&mut card.security_requirements, &old.security);
    for (skill, old) in card.skills.iter_mut().zip(&old.skills) {
        upgrade_requirements(&mut skill.security_requirements, &old.security);
    }
    upgrade_interfaces(&mut card.supported_interfaces, old);
    Ok(card)
}

fn fields<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, String> {
    let reader = &mut serde_json::Deserializer::from_slice(json);
    serde_path_to_error::deserialize(reader).map_err(|error| error.to_string())
}

fn upgrade_interfaces(interfaces: &mut Vec<AgentInterface>, old: OldFields) {
    let stated = old.protocol_version.filter(|version| !version.is_empty());
    for interface in interfaces.iter_mut() {
        if interface.protocol_version.is_empty() {
            interface.protocol_version = stated.clone().unwrap_or_default();
        }
    }
    let is_old = |it: &AgentInterface| it.protocol_version.starts_with("0.");
    if interfaces.iter().any(is_old) {
        return;
    }
    let version = match stated {
        Some(version) if version.starts_with("0.") => version,
        // These fields are for older clients, whatever version the card claims.
        Some(_) => Version::V0_3.to_string(),
        // Cards have had to state it since late in 0.2.
        None => "0.2".into(),
    };
    let main = old.url.map(|url| OldInterface {
        url,
        transport: old.preferred_transport.unwrap_or_else(|| "JSONRPC".into()),
    });
    let mut seen = std::collections::HashSet::new();
    let offered = main.into_iter().chain(old.additional_interfaces);
    let offered = offered.filter(|it| seen.insert((it.url.clone(), it.transport.clone())));
    interfaces.extend(offered.map(|it| AgentInterface {
        url: it.url,
        protocol_binding: it.transport,
        tenant: String::new(),
        protocol_version: version.clone(),
    }));
}

fn upgrade_scheme(scheme: &mut Value) {
    let Some((_, wrapper)) = SCHEMES.iter().find(|(kind, _)| scheme["type"] == *kind) else {
        return;
    };
    let mut old = scheme.take();
    let inner = old.get_mut(wrapper).map(Value::take).unwrap_or_else(|| {
        let fields = renamed(&old, "in", "location");
        fields.filter(|(key, _)| key != "type").collect()
    });
    *scheme = json!({ *wrapper: inner });
}

fn upgrade_requirements(requirements: &mut Vec<Value>, old: &Value) {
    if requirements.is_empty() {
        requirements.extend(old.as_array().into_iter().flatten().map(
            |schemes| json!({"schemes": each_value(schemes, |scopes| json!({"list": scopes}))}),
        ));
    }
}

/// The card with the fields of 0.3 beside its own, if it lists a 0.3 interface.
pub fn for_both_versions(card: &AgentCard) -> Value {
    let mut both = json!(card);
    let is_old = |it: &&AgentInterface| Version::named(&it.protocol_version) == Some(Version::V0_3);
    let interfaces: Vec<_> = card.supported_interfaces.iter().filter(is_old).collect();
    let Some(main) = interfaces.first() else {
        return both;
    };
    both["url"] = json!(main.url);
    both["preferredTransport"] = json!(main.protocol_binding);
    both["protocolVersion"] = json!("0.3.0");
    let interface = |it: &&AgentInterface| json!({"url": it.url, "transport": it.protocol_binding});
    both["additionalInterfaces"] = interfaces.iter().map(interface).collect();
    if let Some(flag) = card.capabilities.extended_agent_card {
        both["supportsAuthenticatedExtendedCard"] = json!(flag);
    }
    for (name, scheme) in &card.security_schemes {
        for (kind, wrapper) in SCHEMES {
            let Some(inner) = scheme.get(wrapper) else {
                continue;
            };
            let merged = &mut both["securitySchemes"][name];
            merged["type"] = json!(kind);
            renamed(inner, "location", "in").for_each(|(key, value)| merged[key] = value);
        }
    }
    add_old_requirements(&mut both, &card.security_requirements);
    for (index, skill) in card.skills.iter().enumerate() {
        add_old_requirements(&mut both["skills"][index], &skill.security_requirements);
    }
    both
}

fn add_old_requirements(owner: &mut Value, requirements: &[Value]) {
    if !requirements.is_empty() {
        let scopes = |scopes: &Value| scopes.get("list").cloned().unwrap_or(json!([]));
        let old = requirements
            .iter()
            .map(|it| each_value(&it["schemes"], scopes));
        owner["security"] = old.collect();
    }
}

fn renamed(object: &Value, from: &str, to: &str) -> impl Iterator<Item = (String, Value)> {
    let fields = object.as_object().into_iter().flatten();
    fields.map(move |(key, value)| (if key == from { to } else { key }.into(), value.clone()))
}

fn each_value(object: &Value, change: impl Fn(&Value) -> Value) -> Map<String, Value> {
    let fields = object.as_object().into_iter().flatten();
    fields.map(|(key, it)| (key.clone(), change(it))).collect()
}
