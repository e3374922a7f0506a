//! Serde's errors, in a configuration's words.

use std::fmt;

use crosstie_agents::{Focus, Place, Problem};
use serde::de::{self, Expected, Unexpected};

/// A problem that may not know its place yet.
#[derive(Debug)]
pub(super) struct Fault {
    problem: Box<Problem>,
    is_placed: bool,
}

impl Fault {
    /// Gives it a place, unless it has one.
    pub(super) fn at(mut self, place: &Place) -> Self {
        if !std::mem::replace(&mut self.is_placed, true) {
            self.problem.place = place.clone();
        }
        self
    }

    pub(super) fn at_key(mut self, place: &Place) -> Self {
        self.problem.focus = Focus::Key;
        self.at(place)
    }

    fn unplaced(problem: Problem) -> Self {
        Self {
            problem: Box::new(problem),
            is_placed: false,
        }
    }

    fn unknown(kind: &str, word: &str, known: &[&str]) -> Self {
        let known = known.iter().copied();
        Self::unplaced(Problem::unknown(&Place::default(), kind, word, known))
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        *fault.problem
    }
}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::unplaced(Problem::new(&Place::default(), message.to_string()))
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        // Text is not quoted: it may be a secret from the environment.
        let found = match found {
            Unexpected::Bool(boolean) => boolean.to_string(),
            Unexpected::Unsigned(number) => number.to_string(),
            Unexpected::Signed(number) => number.to_string(),
            Unexpected::Float(number) => number.to_string(),
            Unexpected::Str(_) => "text".to_owned(),
            Unexpected::Unit => "nothing".to_owned(),
            Unexpected::Seq => "a list".to_owned(),
            Unexpected::Map => "keys with values".to_owned(),
            other => other.to_string(),
        };
        let expected = expected.to_string();
        let expected = match expected.as_str() {
            "a boolean" => "`true` or `false`",
            "a sequence" => "a list",
            "a string" | "path string" => "text",
            "u32" | "u64" | "usize" => "a whole number",
            other if other.starts_with("a nonzero") => "a whole number above 0",
            other => other,
        };
        Self::custom(format!("expected {expected}, found {found}"))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::unknown("value", variant, expected)
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::unknown("key", field, expected)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format!("the key `{field}` is missing here"))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.problem.fmt(f)
    }
}

impl std::error::Error for Fault {}
