//! Templates: JSON values whose strings hold `${{ }}` expressions in [CEL](https://cel.dev).
//!
//! An expression alone in a string keeps its type; inside text it is interpolated. What it yields
//! is never evaluated again. Evaluation reads no clock and walks maps in a fixed order, so a replay
//! gives the same values.

mod check;
mod expression;
mod number;
mod operators;
mod outcome;
mod scan;
mod template;
#[cfg(test)]
mod tests;
mod tree;
mod write;

use std::fmt;

use cel::ExecutionError;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

pub use check::{Steps, Variable, Vocabulary};
pub(crate) use number::first_too_long;
pub use outcome::Datum;
pub use scan::{Environment, bind, expand};
pub use template::Template;
pub(crate) use tree::DECISION_FIELDS;

/// Any value, with `${{ }}` expressions in its strings.
#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(rename = "Template")]
pub struct Source(pub Value);

impl Source {
    /// The name of the newtype that this is read as. A configuration's deserializer sees it, and
    /// uses [`bind`] in place of [`expand`]. Serde's `flatten` and `untagged` would hide it.
    pub const NEWTYPE: &str = "$crosstie::Template";
}

impl<'de> Deserialize<'de> for Source {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Source;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a template")
            }

            fn visit_newtype_struct<D: Deserializer<'de>>(
                self,
                inner: D,
            ) -> Result<Source, D::Error> {
                Value::deserialize(inner).map(Source)
            }
        }

        deserializer.deserialize_newtype_struct(Self::NEWTYPE, Visitor)
    }
}

/// Gives the values of the names in a [`Vocabulary`].
pub trait Scope: Sync {
    /// The value of a variable.
    fn variable(&self, name: &str) -> Option<&Datum>;

    /// The result of a step.
    fn step(&self, _id: &str) -> Option<&Datum> {
        None
    }
}

/// Why an expression has no value.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn at(self, place: &str) -> Self {
        Self(format!("the expression at `{place}` failed: {}", self.0))
    }
}

impl From<Error> for crosstie_engine::Failure {
    fn from(error: Error) -> Self {
        Self::permanent(error.0)
    }
}

impl From<ExecutionError> for Error {
    fn from(cause: ExecutionError) -> Self {
        Self(match cause {
            ExecutionError::FunctionError { function, message } if function.is_empty() => message,
            ExecutionError::FunctionError { function, message } => {
                format!("`{function}`: {message}")
            }
            ExecutionError::NoSuchKey(key) => format!("there is no field `{key}`"),
            ExecutionError::IndexOutOfBounds(cel::Value::Int(index)) => {
                format!("the list has no element {index}")
            }
            ExecutionError::NoSuchOverload(overload) => {
                let types = overload.argument_types().join(" and ");
                let types = types.replace("null_type", "null");
                match (overload.function(), types.strip_suffix(" and string")) {
                    ("_._" | "_[_]", Some(owner)) => {
                        format!("it reads a field of {owner}, which has none")
                    }
                    (function, _) => {
                        let function = function.trim_matches('_');
                        format!("`{function}` does not apply to {types}")
                    }
                }
            }
            other => other.to_string(),
        })
    }
}

/// An error in our own words, on its way through CEL.
fn refusal(message: impl ToString) -> ExecutionError {
    ExecutionError::function_error("", message)
}
