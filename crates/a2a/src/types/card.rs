use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Json;
use super::protojson::{is_false, object, or_default};

/// What an agent offers, and how to reach it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentCard {
    /// A name for people.
    #[serde(deserialize_with = "or_default")]
    pub name: String,
    /// What the agent does.
    #[serde(deserialize_with = "or_default")]
    pub description: String,
    /// The ways to reach it, in order of preference.
    #[serde(alias = "supported_interfaces", deserialize_with = "or_default")]
    pub supported_interfaces: Vec<AgentInterface>,
    /// Who runs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<AgentProvider>,
    /// The agent's own version.
    #[serde(deserialize_with = "or_default")]
    pub version: String,
    /// Where to read more.
    #[serde(alias = "documentation_url")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub documentation_url: Option<String>,
    /// The optional parts of the protocol that it supports.
    #[serde(deserialize_with = "or_default")]
    pub capabilities: AgentCapabilities,
    /// The ways to authenticate, by name.
    #[serde(alias = "security_schemes", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub security_schemes: Map<String, Value>,
    /// The combinations of schemes, any one of which is enough.
    #[serde(alias = "security_requirements", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub security_requirements: Vec<Value>,
    /// The media types that it takes.
    #[serde(alias = "default_input_modes", deserialize_with = "or_default")]
    pub default_input_modes: Vec<String>,
    /// The media types that it produces.
    #[serde(alias = "default_output_modes", deserialize_with = "or_default")]
    pub default_output_modes: Vec<String>,
    /// What it can do.
    #[serde(deserialize_with = "or_default")]
    pub skills: Vec<AgentSkill>,
    /// Signatures over the rest of the card.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signatures: Vec<AgentCardSignature>,
    /// The address of an icon.
    #[serde(alias = "icon_url")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub icon_url: Option<String>,
}

/// One way to reach an agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentInterface {
    /// The address.
    #[serde(deserialize_with = "or_default")]
    pub url: String,
    /// `JSONRPC`, `HTTP+JSON` or `GRPC`.
    #[serde(alias = "protocol_binding", deserialize_with = "or_default")]
    pub protocol_binding: String,
    /// A routing value that the client repeats in every request.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tenant: String,
    /// Such as `1.0`.
    #[serde(alias = "protocol_version", deserialize_with = "or_default")]
    pub protocol_version: String,
}

/// Who runs an agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentProvider {
    /// Their website.
    #[serde(deserialize_with = "or_default")]
    pub url: String,
    /// Their name.
    #[serde(deserialize_with = "or_default")]
    pub organization: String,
}

/// The optional parts of the protocol.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentCapabilities {
    /// Whether tasks can be streamed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub streaming: Option<bool>,
    /// Whether tasks can have webhooks.
    #[serde(alias = "push_notifications")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub push_notifications: Option<bool>,
    /// The extensions that the agent knows.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<AgentExtension>,
    /// Whether callers with credentials get a fuller card.
    #[serde(alias = "extended_agent_card")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extended_agent_card: Option<bool>,
}

/// An extension of the protocol.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentExtension {
    /// Its identifier.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uri: String,
    /// How the agent uses it.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Whether clients must activate it.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "is_false")]
    pub required: bool,
    /// Its settings.
    #[serde(deserialize_with = "object")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<Json>,
}

/// Something that an agent can do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentSkill {
    /// Unique within the agent.
    #[serde(deserialize_with = "or_default")]
    pub id: String,
    /// A name for people.
    #[serde(deserialize_with = "or_default")]
    pub name: String,
    /// What it does.
    #[serde(deserialize_with = "or_default")]
    pub description: String,
    /// Words to find it by.
    #[serde(deserialize_with = "or_default")]
    pub tags: Vec<String>,
    /// Requests that it can handle.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
    /// The media types that it takes, if not the agent's.
    #[serde(alias = "input_modes", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub input_modes: Vec<String>,
    /// The media types that it produces, if not the agent's.
    #[serde(alias = "output_modes", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output_modes: Vec<String>,
    /// What it needs, if not what the agent needs.
    #[serde(alias = "security_requirements", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub security_requirements: Vec<Value>,
}

/// A detached JWS over a card.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentCardSignature {
    /// The protected header, in base64url.
    #[serde(deserialize_with = "or_default")]
    pub protected: String,
    /// The signature, in base64url.
    #[serde(deserialize_with = "or_default")]
    pub signature: String,
    /// The unprotected header.
    #[serde(deserialize_with = "object")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<Json>,
}
