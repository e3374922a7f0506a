//! Finds out what an address or a file is, and what is wrong with it.
//!
//! Nothing sent here starts work: it reads a card, asks for a task that does not exist, shakes
//! hands and lists tools. Only the origin of the given address is contacted.

mod lint;
mod network;
#[cfg(test)]
mod tests;

use crosstie_a2a::v0_3::card;
use crosstie_a2a::{AgentCard, AgentInterface, CARD_PATH};
use serde::Serialize;
use serde_json::Value;

pub use self::network::{address, misplaced};

/// The two protocols that people take for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// That of `peers`.
    A2a,
    /// That of `mcp`.
    Mcp,
}

impl Protocol {
    /// What to tell someone who took an address of this protocol for the other.
    pub fn advice(self) -> &'static str {
        match self {
            Self::A2a => "this is an A2A agent; list it under peers:",
            Self::Mcp => "this is an MCP server; list it under mcp:",
        }
    }
}

/// What a probe found. Its texts come from the other side.
#[derive(Debug, Default, Serialize)]
pub struct Diagnosis {
    /// What is spoken there, if either.
    pub protocol: Option<Protocol>,
    /// What it calls itself.
    pub name: String,
    /// The ways to reach it.
    pub interfaces: Vec<Interface>,
    /// The optional parts of A2A that it has, and the URIs of its extensions.
    pub capabilities: Vec<String>,
    /// An agent's skills, or a server's tools.
    pub offers: Vec<Offering>,
    /// What is wrong, the worst first.
    pub findings: Vec<Finding>,
    /// Whether the address gave no answer at all.
    #[serde(skip)]
    pub is_unreachable: bool,
}

/// One way to reach an agent or a server.
#[derive(Debug, Serialize)]
pub struct Interface {
    /// The version of the protocol.
    pub version: String,
    /// Such as `JSONRPC` or `streamable-http`.
    pub transport: String,
    /// The address.
    pub url: String,
}

impl From<&AgentInterface> for Interface {
    fn from(interface: &AgentInterface) -> Self {
        Self {
            version: interface.protocol_version.clone(),
            transport: interface.protocol_binding.clone(),
            url: interface.url.clone(),
        }
    }
}

/// A skill or a tool.
#[derive(Debug, Serialize)]
pub struct Offering {
    /// What it is called by.
    pub name: String,
    /// What it does.
    pub description: String,
}

/// Something that is wrong.
#[derive(Debug, Serialize)]
pub struct Finding {
    /// How wrong.
    pub severity: Severity,
    /// What, and where.
    pub message: String,
}

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It cannot be used like this.
    Error,
    /// Some clients will have trouble.
    Warning,
}

impl Diagnosis {
    /// Whether nothing was found that keeps it from being used.
    pub fn is_usable(&self) -> bool {
        let mut findings = self.findings.iter();
        findings.all(|finding| finding.severity != Severity::Error)
    }

    fn of(protocol: Protocol) -> Self {
        Self {
            protocol: Some(protocol),
            ..Self::default()
        }
    }

    fn of_card(card: &AgentCard, json: &Value) -> Self {
        let offers = card.skills.iter().map(|skill| Offering {
            name: skill.id.clone(),
            description: skill.description.clone(),
        });
        let has = &card.capabilities;
        let flags = [
            ("streaming", has.streaming),
            ("pushNotifications", has.push_notifications),
            ("extendedAgentCard", has.extended_agent_card),
        ];
        let flags = flags.iter().filter(|(_, flag)| *flag == Some(true));
        let extensions = has.extensions.iter().map(|extension| extension.uri.clone());
        let mut diagnosis = Self {
            name: card.name.clone(),
            interfaces: card.supported_interfaces.iter().map(Into::into).collect(),
            capabilities: flags.map(|it| it.0.to_owned()).chain(extensions).collect(),
            offers: offers.collect(),
            ..Self::of(Protocol::A2a)
        };
        lint::card(card, json, &mut diagnosis);
        diagnosis
    }

    fn add(&mut self, severity: Severity, message: impl ToString) {
        let message = message.to_string();
        let place = self.findings.partition_point(|it| it.severity <= severity);
        self.findings.insert(place, Finding { severity, message });
    }

    fn warn(&mut self, message: impl ToString) {
        self.add(Severity::Warning, message);
    }

    fn failing(mut self, message: impl ToString) -> Self {
        self.add(Severity::Error, message);
        self
    }
}

/// Diagnoses the content of a file. This contacts nobody.
pub fn file(bytes: &[u8]) -> Diagnosis {
    let json = match parse(bytes) {
        Ok(json) => json,
        Err(error) => {
            let message = format!("this is not JSON, as a card at {CARD_PATH} is: {error}");
            return Diagnosis::default().failing(message);
        }
    };
    let has_any = |keys: &[&str]| keys.iter().any(|key| json.get(key).is_some());
    let is_like_a_card = has_any(&["skills", "supportedInterfaces", "defaultInputModes"]);
    if !is_like_a_card && has_any(&["mcpServers", "servers", "remotes", "serverInfo"]) {
        return Diagnosis::of(Protocol::Mcp).failing(
            "this describes MCP servers, and is no A2A card; list them under mcp:, and try them \
             with `crosstie check --connect`",
        );
    }
    match card::read(bytes) {
        Ok(card) if is_like_a_card || has_any(&["url"]) => Diagnosis::of_card(&card, &json),
        Err(why) if is_like_a_card => {
            let mut diagnosis = Diagnosis::of(Protocol::A2a);
            lint::age(&json, &mut diagnosis);
            diagnosis.failing(format!("the card is not valid: {why}"))
        }
        Err(why) if !json.is_object() => {
            Diagnosis::default().failing(format!("this is not an A2A card: {why}"))
        }
        _ => Diagnosis::default().failing(
            "this is not an A2A card: it has no `skills`, `supportedInterfaces` or `defaultInputModes`",
        ),
    }
}

fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}
