//! What the expressions of a running workflow can see.

use std::collections::HashMap;
use std::sync::Arc;

use crosstie_engine::Content;

use crate::expr::{Datum, Scope};
use crate::origin::Origin;

/// Results by the ids of their steps.
pub(super) type Results = HashMap<Arc<str>, Datum>;

/// The variables of one sequence of steps: the workflow's, or those of one item of an `each`.
pub(super) struct Frame<'a> {
    /// `input` at the top, and `item` or `answer` below.
    own: (&'static str, Datum),
    outer: &'a dyn Scope,
    pub results: Results,
}

impl<'a> Frame<'a> {
    pub(super) fn top(input: Datum, origin: &'a Origin<'a>) -> Self {
        Self {
            own: ("input", input),
            outer: origin,
            results: Results::new(),
        }
    }

    pub(super) fn for_item(&'a self, item: Datum) -> Self {
        self.inner("item", item)
    }

    pub(super) fn for_answer(&'a self, answer: Content) -> Self {
        self.inner("answer", Datum::done(answer))
    }

    fn inner(&'a self, name: &'static str, value: Datum) -> Self {
        Self {
            own: (name, value),
            outer: self,
            results: Results::new(),
        }
    }
}

impl Scope for Frame<'_> {
    fn variable(&self, name: &str) -> Option<&Datum> {
        match &self.own {
            (own, value) if *own == name => Some(value),
            _ => self.outer.variable(name),
        }
    }

    fn step(&self, id: &str) -> Option<&Datum> {
        self.results.get(id).or_else(|| self.outer.step(id))
    }
}
