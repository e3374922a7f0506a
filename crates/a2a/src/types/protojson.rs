//! What ProtoJSON asks of a reader beyond plain serde.

use std::fmt;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde::de::{self, Deserialize, Deserializer, Visitor};

use super::Json;

/// Reads `null` as the field's default.
pub(crate) fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Reads a `google.protobuf.Value`, for which `null` is a value and not an absence.
pub(super) fn value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

/// Reads a `google.protobuf.Struct`.
pub(crate) fn object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    match Option::<Json>::deserialize(deserializer)? {
        Some(json) if !json.is_object() => Err(de::Error::custom("expected a JSON object")),
        json => Ok(json),
    }
}

/// Reads an `int32`, which may come as a string or with a zero fraction.
pub(crate) fn int32<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<i32>, D::Error> {
    let Some(value) = Option::<serde_json::Value>::deserialize(deserializer)? else {
        return Ok(None);
    };
    let number = match &value {
        serde_json::Value::String(text) => text.parse().ok(),
        other => other.as_f64(),
    };
    number
        .filter(|number| f64::from(*number as i32) == *number)
        .map(|number| Some(number as i32))
        .ok_or_else(|| de::Error::custom(format_args!("expected a 32-bit integer, found {value}")))
}

/// Decodes `bytes`: base64 in either alphabet, padded or not.
pub(crate) fn bytes(text: &str) -> Result<Vec<u8>, base64::DecodeError> {
    const CONFIG: GeneralPurposeConfig =
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    const STANDARD: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::STANDARD, CONFIG);
    const URL_SAFE: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::URL_SAFE, CONFIG);
    STANDARD.decode(text).or_else(|_| URL_SAFE.decode(text))
}

/// Reads an enum by name or by number, and gives the number.
pub(super) fn enumeration<'de, D: Deserializer<'de>>(
    deserializer: D,
    names: &'static [&'static str],
) -> Result<usize, D::Error> {
    struct Names(&'static [&'static str]);

    impl Visitor<'_> for Names {
        type Value = usize;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "one of {}", self.0[1..].join(", "))
        }

        fn visit_str<E: de::Error>(self, name: &str) -> Result<usize, E> {
            let number = self.0.iter().position(|known| *known == name);
            number.ok_or_else(|| E::invalid_value(de::Unexpected::Str(name), &self))
        }

        fn visit_u64<E: de::Error>(self, number: u64) -> Result<usize, E> {
            let known = usize::try_from(number).ok().filter(|n| *n < self.0.len());
            known.ok_or_else(|| E::invalid_value(de::Unexpected::Unsigned(number), &self))
        }

        fn visit_unit<E: de::Error>(self) -> Result<usize, E> {
            Ok(0)
        }
    }

    deserializer.deserialize_any(Names(names))
}

pub(super) fn is_false(flag: &bool) -> bool {
    !flag
}
