//! What a call asks of a server. All but a tool go by reserved names, so that they pass the same
//! gate and take the same rules.

use rmcp::model::ServerCapabilities;
use serde_json::{Value, json};

/// After `SERVER.`, reads the resource `uri`.
pub const READ_RESOURCE: &str = "resources/read";
/// After `SERVER.`, gives the server's `resources` and `templates`.
pub const LIST_RESOURCES: &str = "resources/list";
/// After `SERVER.`, gets the prompt `name` with its `arguments`.
pub const GET_PROMPT: &str = "prompts/get";
/// After `SERVER.`, gets completions for an argument, with MCP's own parameters.
pub const COMPLETE: &str = "completion/complete";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    Tool,
    Read,
    List,
    Prompt,
    Complete,
}

impl Method {
    const RESERVED: [(&str, Self); 4] = [
        (READ_RESOURCE, Self::Read),
        (LIST_RESOURCES, Self::List),
        (GET_PROMPT, Self::Prompt),
        (COMPLETE, Self::Complete),
    ];

    pub(super) fn named(name: &str) -> Self {
        let reserved = Self::RESERVED.iter().find(|(known, _)| *known == name);
        reserved.map_or(Self::Tool, |(_, method)| *method)
    }

    /// Fails if the server does not offer it, or if it cannot take these arguments.
    pub(super) fn admit(
        self,
        offers: &ServerCapabilities,
        arguments: &Value,
    ) -> Result<(), String> {
        let (what, is_offered, text) = match self {
            Self::Tool => return Ok(()),
            Self::Read => ("resources", offers.resources.is_some(), Some("uri")),
            Self::List => ("resources", offers.resources.is_some(), None),
            Self::Prompt => ("prompts", offers.prompts.is_some(), Some("name")),
            Self::Complete => ("completions", offers.completions.is_some(), None),
        };
        match text.filter(|name| !arguments[name].is_string()) {
            _ if !is_offered => Err(format!("its server offers no {what}")),
            Some(name) => Err(format!("the argument `{name}` must be a text")),
            None if self == Self::Prompt && !is_map(&arguments["arguments"]) => {
                Err("a prompt's arguments must be a map of names to values".into())
            }
            None => Ok(()),
        }
    }

    /// The parameters of its request. Nothing else of `arguments` is sent, such as a state.
    pub(super) fn params(self, arguments: &Value) -> Value {
        let members: &[&str] = match self {
            Self::Read => &["uri"],
            Self::Prompt => {
                let given = arguments["arguments"].as_object().into_iter().flatten();
                let given = given.filter_map(|(name, value)| Some((name.clone(), text(value)?)));
                return json!({"name": arguments["name"], "arguments": Value::from_iter(given)});
            }
            Self::Complete => &["ref", "argument", "context"],
            Self::Tool | Self::List => &[],
        };
        let given = members.iter();
        Value::from_iter(given.filter_map(|name| Some((*name, arguments.get(name)?.clone()))))
    }
}

fn is_map(value: &Value) -> bool {
    value.is_object() || value.is_null()
}

/// Prompts and URIs take only text. Null is no value.
pub(super) fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
