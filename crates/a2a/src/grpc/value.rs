//! Free-form JSON as `google.protobuf.Value`, with no tree in between.

use std::fmt;

use prost_types::value::Kind;
use prost_types::{ListValue, Struct, Value};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{Error as _, Serialize, Serializer};

use super::Convert;
use super::convert::invalid;
use crate::{Error, Json};

impl Convert<Value> for Json {
    fn convert(self) -> Result<Value, Error> {
        let Read(value) = self.parse().map_err(invalid)?;
        Ok(value)
    }
}

impl Convert<Json> for Value {
    fn convert(self) -> Result<Json, Error> {
        Json::new(&Write(&self)).map_err(invalid)
    }
}

impl Convert<Struct> for Json {
    fn convert(self) -> Result<Struct, Error> {
        match Convert::<Value>::convert(self)?.kind {
            Some(Kind::StructValue(object)) => Ok(object),
            _ => Err(invalid("expected a JSON object")),
        }
    }
}

impl Convert<Json> for Struct {
    fn convert(self) -> Result<Json, Error> {
        let kind = Some(Kind::StructValue(self));
        Value { kind }.convert()
    }
}

struct Write<'a>(&'a Value);

impl Serialize for Write<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0.kind {
            None | Some(Kind::NullValue(_)) => serializer.serialize_unit(),
            Some(Kind::BoolValue(flag)) => serializer.serialize_bool(*flag),
            Some(Kind::NumberValue(number)) if !number.is_finite() => Err(S::Error::custom(
                format_args!("{number} is not a number that JSON can hold"),
            )),
            // Protobuf has only doubles, and whoever sent 7 meant 7.
            Some(Kind::NumberValue(number))
                if number.fract() == 0.0 && number.abs() < i64::MAX as f64 =>
            {
                serializer.serialize_i64(*number as i64)
            }
            Some(Kind::NumberValue(number)) => serializer.serialize_f64(*number),
            Some(Kind::StringValue(text)) => serializer.serialize_str(text),
            Some(Kind::ListValue(list)) => serializer.collect_seq(list.values.iter().map(Write)),
            Some(Kind::StructValue(object)) => {
                serializer.collect_map(object.fields.iter().map(|(key, value)| (key, Write(value))))
            }
        }
    }
}

struct Read(Value);

impl<'de> Deserialize<'de> for Read {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let kind = Some(deserializer.deserialize_any(AnyKind)?);
        Ok(Self(Value { kind }))
    }
}

struct AnyKind;

impl<'de> Visitor<'de> for AnyKind {
    type Value = Kind;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Kind, E> {
        Ok(Kind::NullValue(0))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Kind, E> {
        Ok(Kind::BoolValue(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Kind, E> {
        Ok(Kind::NumberValue(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Kind, E> {
        Ok(Kind::NumberValue(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Kind, E> {
        Ok(Kind::NumberValue(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Kind, E> {
        Ok(Kind::StringValue(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Kind, A::Error> {
        let mut list = ListValue::default();
        while let Some(Read(value)) = items.next_element()? {
            list.values.push(value);
        }
        Ok(Kind::ListValue(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Kind, A::Error> {
        let mut object = Struct::default();
        while let Some((key, Read(value))) = entries.next_entry()? {
            object.fields.insert(key, value);
        }
        Ok(Kind::StructValue(object))
    }
}
