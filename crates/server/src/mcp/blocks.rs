//! A2A parts as MCP content blocks.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use crosstie_a2a::{Artifact, Json, Part, Payload};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::client::Revision;

const ANY_BYTES: &str = "application/octet-stream";

/// What is escaped in a segment of a URI.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Serialize)]
pub(super) struct Block {
    #[serde(flatten)]
    body: Body,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<Meta>,
}

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
enum Body {
    Text {
        text: Arc<str>,
    },
    Image {
        data: String,
        mime_type: String,
    },
    Audio {
        data: String,
        mime_type: String,
    },
    Resource {
        resource: Blob,
    },
    ResourceLink {
        uri: String,
        name: String,
        #[serde(skip_serializing_if = "String::is_empty")]
        mime_type: String,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Blob {
    uri: String,
    mime_type: String,
    blob: String,
}

#[derive(Serialize)]
struct Meta {
    #[serde(rename = "crosstie/a2a")]
    part: PartNote,
}

/// What a block has no field for.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PartNote {
    artifact_id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    filename: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    media_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
}

impl Block {
    pub(super) fn text(text: impl Into<Arc<str>>) -> Self {
        let text = text.into();
        Self {
            body: Body::Text { text },
            meta: None,
        }
    }

    /// The blocks of one artifact of the task with this id.
    pub(super) fn all_of<'a>(
        task: &'a str,
        artifact: &'a Artifact,
        revision: Revision,
    ) -> impl Iterator<Item = Self> + 'a {
        artifact.parts.iter().enumerate().map(move |(index, part)| {
            let uri = || {
                let escaped = |name| utf8_percent_encode(name, RESERVED);
                let (artifact, file) = (escaped(&artifact.artifact_id), escaped(&part.filename));
                format!("crosstie://tasks/{task}/{artifact}/{index}/{file}")
            };
            let note = PartNote {
                artifact_id: artifact.artifact_id.clone(),
                filename: part.filename.clone(),
                media_type: part.media_type.clone(),
                metadata: part.metadata.clone(),
            };
            Self {
                body: Body::of(part, uri, revision),
                meta: Some(Meta { part: note }),
            }
        })
    }
}

impl Body {
    fn of(part: &Part, uri: impl FnOnce() -> String, revision: Revision) -> Self {
        let text = |text: &str| Self::Text { text: text.into() };
        match &part.payload {
            Payload::Text(text) => Self::Text { text: text.clone() },
            Payload::Data(data) => text(data.as_str()),
            Payload::Url(url) if revision < Revision::June2025 => text(url),
            Payload::Url(url) => Self::ResourceLink {
                uri: url.clone(),
                name: if part.filename.is_empty() {
                    url
                } else {
                    &part.filename
                }
                .clone(),
                mime_type: part.media_type.clone(),
            },
            Payload::Raw(bytes) => Self::file(BASE64_STANDARD.encode(bytes), &part.media_type, uri),
        }
    }

    fn file(data: String, media_type: &str, uri: impl FnOnce() -> String) -> Self {
        let mime_type = if media_type.is_empty() {
            ANY_BYTES
        } else {
            media_type
        }
        .to_owned();
        match mime_type.to_ascii_lowercase().split('/').next() {
            Some("image") => Self::Image { data, mime_type },
            Some("audio") => Self::Audio { data, mime_type },
            _ => Self::Resource {
                resource: Blob {
                    uri: uri(),
                    mime_type,
                    blob: data,
                },
            },
        }
    }
}
