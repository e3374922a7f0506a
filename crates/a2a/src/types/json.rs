use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

/// A JSON value kept as the text that it arrived in, so that every number keeps its digits.
///
/// It is cheap to clone and holds no line break. Serde cannot buffer it, so it must not be read
/// beneath `flatten`, `untagged` or `tag`.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct Json(Arc<RawValue>);

impl Json {
    /// Serializes a value.
    pub fn new(value: &impl Serialize) -> serde_json::Result<Self> {
        serde_json::value::to_raw_value(value).map(|raw| Self(raw.into()))
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// Reads the value as a Rust type.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.as_str())
    }

    /// Whether this is a JSON object.
    pub fn is_object(&self) -> bool {
        self.as_str().starts_with('{')
    }

    /// Whether JSON text has more than `limit` arrays and objects inside each other. It needs no
    /// memory and stops at the limit, so it can guard a parser.
    pub fn nests_deeper_than(text: &[u8], limit: usize) -> bool {
        // Counting is much faster than following strings, and settles most cases.
        let opens = |byte: &u8| u8::from(matches!(byte, b'[' | b'{'));
        let counts = text
            .chunks(192)
            .map(|chunk| chunk.iter().map(opens).sum::<u8>());
        if counts.map(usize::from).sum::<usize>() <= limit {
            return false;
        }
        let (mut depth, mut is_in_string) = (0_usize, false);
        let mut bytes = text.iter();
        while let Some(byte) = bytes.next() {
            match (byte, is_in_string) {
                (b'"', _) => is_in_string = !is_in_string,
                (b'\\', true) => drop(bytes.next()),
                (b'[' | b'{', false) if depth == limit => return true,
                (b'[' | b'{', false) => depth += 1,
                (b']' | b'}', false) => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        false
    }
}

impl From<&serde_json::Value> for Json {
    fn from(value: &serde_json::Value) -> Self {
        Self::new(value).expect("a Value has only string keys")
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Self::from(&value)
    }
}

impl std::str::FromStr for Json {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(text)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        if !raw.get().contains(['\n', '\r']) {
            return Ok(Self(raw.into()));
        }
        // JSON has line breaks only between tokens, and they would split a server-sent event.
        let one_line = raw.get().split(['\n', '\r']).map(str::trim).collect();
        RawValue::from_string(one_line)
            .map(|raw| Self(raw.into()))
            .map_err(serde::de::Error::custom)
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
