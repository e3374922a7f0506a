//! Reads Rust types out of a configuration's value, expanding `${NAME}` on the way.
//!
//! Expansion happens after YAML is parsed and knows the type that is wanted. So a variable's value
//! is never taken for YAML or for an expression, and is a number only where a number is needed.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashSet;

use crosstie_agents::expr::{self, Environment, Source};
use crosstie_agents::{Place, Problem, nearest};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use serde_json::Value;

use super::document::Document;
use super::fault::Fault;

/// One pass over a configuration, which goes on after a mistake where it can.
pub(super) struct Reading<'a> {
    environment: &'a Environment,
    document: Option<&'a Document>,
    problems: RefCell<Vec<Problem>>,
    /// The keys that misspelt ones were taken for. They are not in the file to point at.
    assumed: RefCell<HashSet<Place>>,
}

impl<'a> Reading<'a> {
    pub(super) fn new(environment: &'a Environment, document: Option<&'a Document>) -> Self {
        Self {
            environment,
            document,
            problems: RefCell::default(),
            assumed: RefCell::default(),
        }
    }

    /// Reads the value at a place. The result counts only if the pass ends without problems.
    pub(super) fn read<T: DeserializeOwned>(&self, value: &Value, place: &Place) -> Option<T> {
        let reader = Reader {
            value,
            place: place.clone(),
            reading: self,
        };
        let read = T::deserialize(reader);
        read.map_err(|fault| self.note(fault.at(place).into())).ok()
    }

    pub(super) fn note(&self, problem: Problem) {
        self.problems.borrow_mut().push(problem);
    }

    /// Runs a check that notes what it finds.
    pub(super) fn check<T>(&self, check: impl FnOnce(&mut Vec<Problem>) -> T) -> T {
        check(&mut self.problems.borrow_mut())
    }

    pub(super) fn finish(self) -> Vec<Problem> {
        let (mut problems, assumed) = (self.problems.into_inner(), self.assumed.into_inner());
        problems.retain(|problem| !problem.place.upwards().any(|it| assumed.contains(&it)));
        problems
    }

    fn bind(&self, value: &Value, place: &Place) -> Value {
        match value {
            Value::String(text) => {
                let bound = expr::bind(text, self.environment, place);
                let stand_in = || "${{ null }}".to_owned();
                let bound = bound.map_err(|problem| self.note(problem));
                bound.unwrap_or_else(|()| stand_in()).into()
            }
            Value::Array(elements) => (elements.iter().enumerate())
                .map(|(index, element)| self.bind(element, &place.index(index)))
                .collect(),
            Value::Object(entries) => (entries.iter())
                .map(|(key, value)| (key.clone(), self.bind(value, &place.key(key))))
                .collect(),
            scalar => scalar.clone(),
        }
    }
}

struct Reader<'a> {
    value: &'a Value,
    place: Place,
    reading: &'a Reading<'a>,
}

impl<'a> Reader<'a> {
    fn inner(&self, value: &'a Value, place: Place) -> Self {
        Self {
            value,
            place,
            reading: self.reading,
        }
    }

    /// A scalar as text: `version: 1.10` is "1.10", and `args: [--port, 80]` has two words.
    fn text(&self) -> Option<Cow<'a, str>> {
        match self.value {
            Value::String(text) => Some(
                expr::expand(text, self.reading.environment, &self.place)
                    .map_err(|problem| self.reading.note(problem))
                    .map_or(Cow::Borrowed(text.as_str()), Cow::Owned),
            ),
            Value::Number(_) | Value::Bool(_) => {
                let document = self.reading.document;
                let spelling = document.and_then(|document| document.spelling(&self.place));
                Some(spelling.map_or_else(|| self.value.to_string().into(), Cow::Borrowed))
            }
            _ => None,
        }
    }

    /// Reads a number or a boolean, which may be given as text that spells one.
    fn typed<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let text = self.value.is_string().then(|| self.text()).flatten();
        match text.map(|text| text.parse::<Value>()) {
            Some(Ok(spelled @ (Value::Number(_) | Value::Bool(_)))) => {
                let reader = Reader {
                    value: &spelled,
                    ..self
                };
                reader.deserialize_any(visitor)
            }
            _ => self.deserialize_any(visitor),
        }
    }

    /// The entries of a map. An unknown key is noted, and taken for the field that it is a slip
    /// for, so that the rest can be checked.
    fn entries(&self, fields: Option<&'static [&'static str]>) -> Vec<(&'a str, Self)> {
        let mut entries: Vec<(&str, Self)> = Vec::new();
        for (key, value) in self.value.as_object().into_iter().flatten() {
            let place = self.place.key(key);
            let mut name = Some(key.as_str());
            if let Some(fields) = fields.filter(|fields| !fields.contains(&key.as_str())) {
                let known = fields.iter().copied();
                let problem = Problem::unknown(&place, "key", key, known.clone());
                self.reading.note(problem.at_key());
                name = nearest(key, known).filter(|near| {
                    self.value.get(near).is_none() && entries.iter().all(|(name, _)| name != near)
                });
                let assumed = name.map(|name| self.place.key(name));
                self.reading.assumed.borrow_mut().extend(assumed);
            }
            entries.extend(name.map(|name| (name, self.inner(value, place))));
        }
        entries
    }

    fn map<'de, V: Visitor<'de>>(
        self,
        fields: Option<&'static [&'static str]>,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        if !self.value.is_object() && !self.value.is_null() {
            return Err(de::Error::custom(
                "expected keys with values, such as `name: value`",
            ));
        }
        visitor.visit_map(Members {
            rest: self.entries(fields).into_iter(),
            value: None,
        })
    }

    /// Reads this value, and blames it for a fault that nothing inside it is blamed for.
    fn grow<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Fault> {
        let place = self.place.clone();
        seed.deserialize(self).map_err(|fault| fault.at(&place))
    }
}

/// What is left of a map's entries or a list's elements.
struct Members<'a, I> {
    rest: I,
    /// The value of the key that was just read.
    value: Option<Reader<'a>>,
}

impl<'de, 'a, I: Iterator<Item = (&'a str, Reader<'a>)>> de::MapAccess<'de> for Members<'a, I> {
    type Error = Fault;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Fault> {
        let Some((key, value)) = self.rest.next() else {
            return Ok(None);
        };
        let place = &self.value.insert(value).place;
        let key = seed.deserialize(de::value::StrDeserializer::<Fault>::new(key));
        key.map(Some).map_err(|fault| fault.at_key(place))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        let value = self.value.take();
        value
            .expect("serde reads a key before its value")
            .grow(seed)
    }
}

impl<'de, 'a, I: Iterator<Item = Reader<'a>>> de::SeqAccess<'de> for Members<'a, I> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        self.rest
            .next()
            .map(|element| element.grow(seed))
            .transpose()
    }
}

macro_rules! forward_to_typed {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            self.typed(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(boolean) => visitor.visit_bool(*boolean),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(unsigned), _) => visitor.visit_u64(unsigned),
                (_, Some(signed)) => visitor.visit_i64(signed),
                _ => visitor.visit_f64(number.as_f64().unwrap_or(f64::NAN)),
            },
            Value::String(_) => self.deserialize_str(visitor),
            Value::Array(elements) => {
                let elements = elements.iter().enumerate();
                let elements =
                    elements.map(|(index, one)| self.inner(one, self.place.index(index)));
                visitor.visit_seq(Members {
                    rest: elements,
                    value: None,
                })
            }
            Value::Object(_) => self.map(None, visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.text() {
            Some(text) => visitor.visit_str(&text),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.value {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        if name != Source::NEWTYPE {
            return visitor.visit_newtype_struct(self);
        }
        let bound = self.reading.bind(self.value, &self.place);
        (visitor.visit_newtype_struct(bound)).map_err(de::Error::custom)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.map(None, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.map(Some(fields), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let word = self.text().unwrap_or_else(|| self.value.to_string().into());
        if !variants.contains(&&*word) {
            return Err(de::Error::unknown_variant(&word, variants));
        }
        visitor.visit_enum(word.into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    forward_to_typed! {
        deserialize_bool deserialize_f32 deserialize_f64
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
    }

    forward_to_deserialize_any! {
        char bytes byte_buf unit unit_struct seq tuple tuple_struct identifier
    }
}
