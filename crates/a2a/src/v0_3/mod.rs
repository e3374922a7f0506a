//! A2A 0.3, as another way to write the 1.0 types in JSON. Version 0.2 has the same shapes.
//!
//! Wrap a value in [`Form`] to read or write it. 0.3 has no place for a tenant, nor for the name
//! and media type of a text or data part; everything else survives the round trip.

pub mod card;
mod operations;
mod part;
mod task;
#[cfg(test)]
mod tests;

pub use operations::{StreamEvent, TaskParams};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The HTTP header that lists extensions in this version.
pub const EXTENSIONS_HEADER: &str = "X-A2A-Extensions";

/// A value in its 0.3 form. `Form<T>` is read, and `Form<&T>` is written.
#[derive(Clone, Debug, PartialEq)]
pub struct Form<T>(pub T);

/// A type that has a 0.3 form. The methods are named so that `#[serde(with)]` finds them.
pub trait Translate: Sized {
    /// Writes the 0.3 form.
    fn serialize<S: Serializer>(value: &Self, serializer: S) -> Result<S::Ok, S::Error>;

    /// Reads the 0.3 form.
    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;
}

impl<T: Translate> Serialize for Form<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Translate::serialize(self.0, serializer)
    }
}

impl<'de, T: Translate> Deserialize<'de> for Form<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Translate::deserialize(deserializer).map(Self)
    }
}

impl<T: Translate> Translate for Option<T> {
    fn serialize<S: Serializer>(value: &Self, serializer: S) -> Result<S::Ok, S::Error> {
        value.as_ref().map(Form).serialize(serializer)
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value: Option<Form<T>> = Deserialize::deserialize(deserializer)?;
        Ok(value.map(|form| form.0))
    }
}

impl<T: Translate> Translate for Vec<T> {
    fn serialize<S: Serializer>(value: &Self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(value.iter().map(Form))
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items: Option<Vec<Form<T>>> = Deserialize::deserialize(deserializer)?;
        Ok(items.into_iter().flatten().map(|form| form.0).collect())
    }
}

/// Translates a type by the functions that `#[serde(remote)]` or a module provides.
macro_rules! translate_with {
    ($($type:ty => $form:ident),* $(,)?) => {$(
        impl Translate for $type {
            fn serialize<S: Serializer>(value: &Self, serializer: S) -> Result<S::Ok, S::Error> {
                $form::serialize(value, serializer)
            }

            fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $form::deserialize(deserializer)
            }
        }
    )*};
}
use translate_with;
