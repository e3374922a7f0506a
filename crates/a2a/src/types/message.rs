use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use schemars::JsonSchema;
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Json;
use super::protojson::{self, object, or_default};

/// One turn of a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Message {
    /// Chosen by the sender.
    #[serde(alias = "message_id", deserialize_with = "or_default")]
    pub message_id: String,
    /// The conversation that it belongs to.
    #[serde(alias = "context_id", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub context_id: String,
    /// The task that it belongs to.
    #[serde(alias = "task_id", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub task_id: String,
    /// Who sent it.
    pub role: Role,
    /// What it says.
    #[serde(deserialize_with = "or_default")]
    pub parts: Vec<Part>,
    /// Anything else that the sender attached.
    #[serde(deserialize_with = "object")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    /// The URIs of the extensions that it uses.
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    /// Earlier tasks that it refers to.
    #[serde(alias = "reference_task_ids", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reference_task_ids: Vec<String>,
}

impl Message {
    /// A message with a fresh id.
    pub fn new(role: Role, parts: Vec<Part>) -> Self {
        Self {
            message_id: uuid::Uuid::new_v4().to_string(),
            role,
            parts,
            ..Self::default()
        }
    }

    /// The text parts, joined by line breaks.
    pub fn text(&self) -> String {
        Part::joined_text(&self.parts)
    }
}

/// The sender of a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Not set.
    #[default]
    Unspecified,
    /// The client.
    User,
    /// The server.
    Agent,
}

impl Role {
    /// Every role, at the index of its number.
    pub const ALL: [Self; 3] = [Self::Unspecified, Self::User, Self::Agent];
    const NAMES: [&str; 3] = ["ROLE_UNSPECIFIED", "ROLE_USER", "ROLE_AGENT"];
}

impl Serialize for Role {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(Self::NAMES[*self as usize])
    }
}

impl<'de> Deserialize<'de> for Role {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        protojson::enumeration(deserializer, &Self::NAMES).map(|number| Self::ALL[number])
    }
}

/// A piece of a message or an artifact. A clone shares the payload.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "WirePart")]
pub struct Part {
    /// What it holds.
    pub payload: Payload,
    /// The name of the file, if it is one.
    pub filename: String,
    /// The media type of the payload.
    pub media_type: String,
    /// Anything else that the sender attached.
    pub metadata: Option<Json>,
}

/// What a part holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Payload {
    /// Text.
    Text(Arc<str>),
    /// The bytes of a file.
    Raw(Bytes),
    /// The address of a file.
    Url(String),
    /// Any JSON value.
    Data(Json),
}

impl From<Payload> for Part {
    fn from(payload: Payload) -> Self {
        Self {
            payload,
            filename: String::new(),
            media_type: String::new(),
            metadata: None,
        }
    }
}

impl Part {
    /// A text part.
    pub fn text(text: impl Into<Arc<str>>) -> Self {
        Payload::Text(text.into()).into()
    }

    /// A data part.
    pub fn data(data: impl Into<Json>) -> Self {
        Payload::Data(data.into()).into()
    }

    /// The text, if this is a text part.
    pub fn as_text(&self) -> Option<&str> {
        match &self.payload {
            Payload::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The value, if this is a data part.
    pub fn as_data(&self) -> Option<&Json> {
        match &self.payload {
            Payload::Data(data) => Some(data),
            _ => None,
        }
    }

    /// Whether this is a file, given by its bytes or its address.
    pub fn is_file(&self) -> bool {
        matches!(self.payload, Payload::Raw(_) | Payload::Url(_))
    }

    /// The text parts among `parts`, joined by line breaks.
    pub fn joined_text(parts: &[Self]) -> String {
        let texts: Vec<_> = parts.iter().filter_map(Self::as_text).collect();
        texts.join("\n")
    }
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        match &self.payload {
            Payload::Text(text) => map.serialize_entry("text", text)?,
            Payload::Raw(bytes) => map.serialize_entry("raw", &BASE64_STANDARD.encode(bytes))?,
            Payload::Url(url) => map.serialize_entry("url", url)?,
            Payload::Data(data) => map.serialize_entry("data", data)?,
        }
        if !self.filename.is_empty() {
            map.serialize_entry("filename", &self.filename)?;
        }
        if !self.media_type.is_empty() {
            map.serialize_entry("mediaType", &self.media_type)?;
        }
        if let Some(metadata) = &self.metadata {
            map.serialize_entry("metadata", metadata)?;
        }
        map.end()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a part")]
struct WirePart {
    text: Option<Arc<str>>,
    raw: Option<String>,
    url: Option<String>,
    #[serde(deserialize_with = "protojson::value")]
    data: Option<Json>,
    #[serde(deserialize_with = "or_default")]
    filename: String,
    #[serde(alias = "media_type", deserialize_with = "or_default")]
    media_type: String,
    #[serde(deserialize_with = "object")]
    metadata: Option<Json>,
}

impl TryFrom<WirePart> for Part {
    type Error = String;

    fn try_from(wire: WirePart) -> Result<Self, String> {
        // Beside another payload, `"data": null` is only a field that its writer left unset.
        let has_other = wire.text.is_some() || wire.raw.is_some() || wire.url.is_some();
        let data = wire
            .data
            .filter(|data| !has_other || data.as_str() != "null");
        let payload = match (wire.text, wire.raw, wire.url, data) {
            (Some(text), None, None, None) => Payload::Text(text),
            (None, Some(raw), None, None) => protojson::bytes(&raw)
                .map(|bytes| Payload::Raw(bytes.into()))
                .map_err(|error| format!("`raw` is not base64: {error}"))?,
            (None, None, Some(url), None) => Payload::Url(url),
            (None, None, None, Some(data)) => Payload::Data(data),
            _ => return Err("a part needs exactly one of `text`, `raw`, `url` and `data`".into()),
        };
        Ok(Self {
            payload,
            filename: wire.filename,
            media_type: wire.media_type,
            metadata: wire.metadata,
        })
    }
}
