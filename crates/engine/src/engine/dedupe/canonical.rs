//! One spelling for each JSON value: protobuf clients write the keys of an object in another order
//! after each restart.
//!
//! It is written as it is read. A tree of values would take up to eighty times the text's size.

use std::collections::BTreeMap;
use std::fmt;

use crosstie_a2a::Json;
use serde::Serialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

pub(super) fn canonical(data: &Json) -> serde_json::Result<Vec<u8>> {
    let mut text = Vec::with_capacity(data.as_str().len());
    Writer(&mut text).deserialize(&mut serde_json::Deserializer::from_str(data.as_str()))?;
    Ok(text)
}

struct Writer<'a>(&'a mut Vec<u8>);

impl Writer<'_> {
    fn scalar<E: Error>(self, value: impl Serialize) -> Result<(), E> {
        serde_json::to_writer(self.0, &value).map_err(E::custom)
    }
}

impl<'de> DeserializeSeed<'de> for Writer<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Writer<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        self.0.push(b'[');
        while elements.next_element_seed(Writer(&mut *self.0))?.is_some() {
            self.0.push(b',');
        }
        self.0.push(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let mut sorted = BTreeMap::new();
        while let Some(key) = members.next_key::<String>()? {
            let mut value = Vec::new();
            members.next_value_seed(Writer(&mut value))?;
            sorted.insert(key, value);
        }
        self.0.push(b'{');
        for (key, value) in sorted {
            Writer(&mut *self.0).scalar::<A::Error>(key)?;
            self.0.extend(value);
            self.0.push(b',');
        }
        self.0.push(b'}');
        Ok(())
    }
}
