//! Parts: tagged by `kind`, with a file nested, and data that must be an object.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::Translate;
use crate::protojson::{self, object, or_default};
use crate::{Json, Part, Payload};

/// The official SDKs' mark, in a part's metadata, on data that was wrapped to make it an object.
const WRAPPED: &str = "data_part_compat";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "a part")]
struct PartForm {
    /// The payload says the same, and some writers leave it out.
    #[serde(skip_deserializing)]
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<File>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Json>,
    #[serde(deserialize_with = "object", skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a file")]
struct File {
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uri: Option<String>,
    #[serde(deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(alias = "mime_type", deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "String::is_empty")]
    mime_type: String,
}

#[derive(Serialize, Deserialize)]
struct Wrapper {
    value: Json,
}

type Fields = BTreeMap<String, Json>;

impl PartForm {
    fn new(part: &Part) -> serde_json::Result<Self> {
        let file = |bytes, uri| File {
            bytes,
            uri,
            name: part.filename.clone(),
            mime_type: part.media_type.clone(),
        };
        let mut form = Self {
            metadata: part.metadata.clone(),
            ..Self::default()
        };
        match &part.payload {
            Payload::Text(text) => (form.kind, form.text) = ("text", Some(Arc::clone(text))),
            Payload::Raw(bytes) => {
                let bytes = BASE64_STANDARD.encode(bytes);
                (form.kind, form.file) = ("file", Some(file(Some(bytes), None)));
            }
            Payload::Url(url) => {
                (form.kind, form.file) = ("file", Some(file(None, Some(url.clone()))));
            }
            Payload::Data(data) => {
                (form.kind, form.data) = ("data", Some(data.clone()));
                if !data.is_object() {
                    form.wrap(data.clone())?;
                }
            }
        }
        Ok(form)
    }

    fn wrap(&mut self, value: Json) -> serde_json::Result<()> {
        let metadata = self.metadata.as_ref().map(Json::parse::<Fields>);
        let mut metadata = metadata.transpose()?.unwrap_or_default();
        metadata.insert(WRAPPED.into(), Json::new(&true)?);
        self.metadata = Some(Json::new(&metadata)?);
        self.data = Some(Json::new(&Wrapper { value })?);
        Ok(())
    }

    /// The data and the metadata as they were before [`Self::wrap`], if this is wrapped data.
    fn unwrapped(&self) -> Option<(Json, Option<Json>)> {
        let data = self.data.as_ref()?;
        let mut metadata: Fields = self.metadata.as_ref()?.parse().ok()?;
        metadata
            .remove(WRAPPED)
            .filter(|it| it.as_str() == "true")?;
        let Wrapper { value } = data.parse().ok()?;
        let rest = Json::new(&metadata).ok().filter(|_| !metadata.is_empty());
        Some((value, rest))
    }

    fn into_part(mut self) -> Result<Part, String> {
        if let Some((data, metadata)) = self.unwrapped() {
            (self.data, self.metadata) = (Some(data), metadata);
        }
        let part = match (self.text, self.file, self.data) {
            (Some(text), None, None) => Part::text(text),
            (None, Some(file), None) => file.into_part()?,
            (None, None, Some(data)) => Part::data(data),
            _ => return Err("a 0.3 part needs exactly one of `text`, `file` and `data`".into()),
        };
        Ok(Part {
            metadata: self.metadata,
            ..part
        })
    }
}

impl File {
    fn into_part(self) -> Result<Part, String> {
        let payload = match (self.bytes, self.uri) {
            (Some(bytes), None) => protojson::bytes(&bytes)
                .map(|bytes| Payload::Raw(bytes.into()))
                .map_err(|error| format!("`file.bytes` is not base64: {error}"))?,
            (None, Some(uri)) => Payload::Url(uri),
            _ => return Err("a file needs exactly one of `bytes` and `uri`".into()),
        };
        Ok(Part {
            payload,
            filename: self.name,
            media_type: self.mime_type,
            metadata: None,
        })
    }
}

impl Translate for Part {
    fn serialize<S: Serializer>(part: &Self, serializer: S) -> Result<S::Ok, S::Error> {
        let form = PartForm::new(part).map_err(ser::Error::custom)?;
        form.serialize(serializer)
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let form = PartForm::deserialize(deserializer)?;
        form.into_part().map_err(de::Error::custom)
    }
}
