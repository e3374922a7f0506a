//! The values that expressions read.

use std::sync::Arc;

use cel::ExecutionError;
use cel::common::types::CelString;
use cel::common::value::Val;
use crosstie_a2a::Json;
use crosstie_engine::Content;

use super::tree::{self, Fields, Origin, Tree};
use super::{Error, write};

/// The input of a task, or the result of a step.
#[derive(Clone, Debug)]
pub(super) struct Outcome {
    pub content: Content,
    pub ending: Ending,
    /// The results that make up the `.data` of a step with branches.
    pub branches: Option<Arc<[Tree]>>,
    /// Fields beyond those that every outcome has.
    pub extra: Fields,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Ending {
    Done,
    Failed(String),
    Skipped,
}

/// The value of a variable.
#[derive(Clone, Debug)]
pub struct Datum(pub(super) Box<dyn Val>);

impl Datum {
    /// Any JSON value.
    pub fn json(json: &Json) -> Result<Self, Error> {
        Ok(Self(tree::from_json(json)?))
    }

    /// An input, or the result of a step that succeeded.
    pub fn done(content: Content) -> Self {
        Self::outcome(content, Ending::Done, None)
    }

    /// The result of a step that failed.
    pub fn failed(reason: String) -> Self {
        Self::outcome(Content::default(), Ending::Failed(reason), None)
    }

    /// The result of a step that did not run.
    pub fn skipped() -> Self {
        Self::outcome(Content::default(), Ending::Skipped, None)
    }

    /// The result of a step whose `.data` lists the results of its branches.
    pub fn branches<'a>(results: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::outcome(Content::default(), Ending::Done, Some(trees(results)))
    }

    /// A content that has more fields than the usual ones.
    pub fn done_with(
        content: Content,
        extra: impl IntoIterator<Item = (&'static str, Self)>,
    ) -> Self {
        Self(Box::new(Tree::new(Origin::Outcome(Outcome {
            content,
            ending: Ending::Done,
            branches: None,
            extra: fields(extra),
        }))))
    }

    /// A result with these further fields, unless it has some already.
    pub fn or_with(self, extra: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        match self.0.downcast_ref::<Tree>().map(Tree::origin) {
            Some(Origin::Outcome(outcome)) if outcome.extra.is_empty() => {
                Self(Box::new(Tree::new(Origin::Outcome(Outcome {
                    extra: fields(extra),
                    ..outcome.clone()
                }))))
            }
            _ => self,
        }
    }

    /// A list of contents.
    pub fn contents<'a>(contents: impl IntoIterator<Item = &'a Self>) -> Self {
        Self(Box::new(Tree::new(Origin::Branches(trees(contents)))))
    }

    /// A map, in which contents stay whole.
    pub fn map(members: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        Self(Box::new(Tree::new(Origin::Fields(fields(members)))))
    }

    /// A string.
    pub fn text(text: impl Into<String>) -> Self {
        Self(Box::new(CelString::from(text.into())))
    }

    /// The value as the parts of a message or an artifact.
    pub fn content(&self) -> Result<Content, Error> {
        Ok(write::content(&*self.0)?)
    }

    /// Keeps what an expression yielded beyond its evaluation.
    pub(super) fn keep(value: &dyn Val) -> Result<Self, ExecutionError> {
        Ok(Self(match value.downcast_ref::<Tree>() {
            Some(tree) => Box::new(tree.clone()),
            None => tree::from_json(&write::json(value)?)?,
        }))
    }

    fn outcome(content: Content, ending: Ending, branches: Option<Arc<[Tree]>>) -> Self {
        Self(Box::new(Tree::new(Origin::Outcome(Outcome {
            content,
            ending,
            branches,
            extra: Fields::new(),
        }))))
    }
}

fn trees<'a>(results: impl IntoIterator<Item = &'a Datum>) -> Arc<[Tree]> {
    let tree = |result: &Datum| result.0.downcast_ref::<Tree>().cloned();
    results.into_iter().filter_map(tree).collect()
}

fn fields(members: impl IntoIterator<Item = (&'static str, Datum)>) -> Fields {
    members
        .into_iter()
        .map(|(key, value)| (key, value.0))
        .collect()
}
