//! The values that are compared, and when two of them agree.

use std::collections::BTreeMap;

use crosstie_a2a::{Json, Part, Payload};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Content;

/// Beneath this depth values agree only if they are written alike, which bounds the stack.
const DEEPEST: usize = 128;

/// A JSON value without the way that it was written. No number is rounded.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Meaning {
    Null,
    /// A boolean, or what could not be taken apart.
    Written(String),
    /// `digits` has no zero at either end, and is multiplied by ten to the `exponent`.
    Number {
        is_negative: bool,
        digits: String,
        exponent: i128,
    },
    Text(String),
    List(Vec<Meaning>),
    Map(BTreeMap<String, Meaning>),
}

impl Meaning {
    pub(super) fn of(json: &Json) -> Self {
        Self::at(json, 0)
    }

    fn at(json: &Json, depth: usize) -> Self {
        let inner = |json: Json| Self::at(&json, depth + 1);
        let text = json.as_str();
        let meaning = match text.as_bytes().first() {
            _ if depth > DEEPEST => None,
            Some(b'n') => Some(Self::Null),
            Some(b'"') => json.parse().ok().map(Self::Text),
            Some(b'-' | b'0'..=b'9') => Self::number(text),
            Some(b'[') => (json.parse::<Vec<Json>>().ok())
                .map(|list| Self::List(list.into_iter().map(inner).collect())),
            Some(b'{') => (json.parse::<BTreeMap<String, Json>>().ok())
                .map(|map| map.into_iter().map(|(key, value)| (key, inner(value))))
                .map(|fields| Self::Map(fields.collect())),
            _ => None,
        };
        meaning.unwrap_or_else(|| Self::Written(text.to_owned()))
    }

    fn number(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = format!("{}{fraction}", whole.trim_start_matches('-'));
        let zeros = all.len() - all.trim_end_matches('0').len();
        let exponent = i128::from(exponent.parse::<i64>().ok()?);
        let digits = all.trim_matches('0').to_owned();
        let is_zero = digits.is_empty();
        Some(Self::Number {
            is_negative: text.starts_with('-') && !is_zero,
            digits,
            exponent: match is_zero {
                true => 0,
                false => exponent + zeros as i128 - fraction.len() as i128,
            },
        })
    }

    fn is_void(&self) -> bool {
        match self {
            Self::Null => true,
            Self::List(list) => !list.is_empty() && list.iter().all(Self::is_void),
            Self::Map(map) => !map.is_empty() && map.values().all(Self::is_void),
            _ => false,
        }
    }
}

/// Whether a value is null, or holds nothing but nulls. Members that all lack a field do not agree.
pub(crate) fn is_void(value: &Json) -> bool {
    Meaning::of(value).is_void()
}

/// A content as one value: its text, its one data part, or else `text`, all its `data`, and its
/// `files` by their hashes. Null if it is empty.
pub fn whole_value(content: &Content) -> Json {
    #[derive(Serialize)]
    struct Whole<'a> {
        text: String,
        data: Vec<&'a Json>,
        files: Vec<Value>,
    }

    let whole = Whole {
        text: content.text(),
        data: content.parts.iter().filter_map(Part::as_data).collect(),
        files: content.parts.iter().filter_map(file).collect(),
    };
    match (whole.text.as_str(), &whole.data[..], &whole.files[..]) {
        ("", [], []) => Value::Null.into(),
        (text, [], []) => json!(text).into(),
        ("", [data], []) => (*data).clone(),
        _ => Json::new(&whole).expect("it has only string keys"),
    }
}

fn file(part: &Part) -> Option<Value> {
    let (key, value) = match &part.payload {
        Payload::Raw(bytes) => ("sha256", hex::encode(Sha256::digest(bytes))),
        Payload::Url(url) => ("url", url.clone()),
        Payload::Text(_) | Payload::Data(_) => return None,
    };
    Some(json!({"filename": part.filename, "media_type": part.media_type, key: value}))
}

/// A string as a text part, and anything else as a data part.
pub(super) fn content(value: &Json) -> Content {
    match value.parse::<String>() {
        Ok(text) => text.into(),
        Err(_) => Part::data(value.clone()).into(),
    }
}
