//! A conversation with a model, in no provider's format.
//!
//! A [`Reply`] is stored in the journal, so a change to it is a change of the stored format.

use crosstie_a2a::{Json, Part};
use crosstie_engine::{Content, Failure, Usage};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Where a provider does not count, we estimate.
pub(super) const BYTES_PER_TOKEN: usize = 4;

pub(super) enum Entry {
    /// What the caller said, or what we have to tell the model.
    Said(Content),
    /// A reply, with the result of each of its calls.
    Replied(Reply, Vec<Content>),
}

/// One turn of the model.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Reply {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) calls: Vec<FunctionCall>,
    pub(super) ending: Ending,
    pub(super) usage: Usage,
    /// The provider and the model. No other is sent this reply's thoughts, signatures and ids.
    pub(super) by: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) thoughts: Vec<Thought>,
}

impl Reply {
    /// In the words of OpenTelemetry's conventions.
    pub(super) fn finish_reason(&self) -> &'static str {
        match self.ending {
            Ending::Finished if self.calls.is_empty() => "stop",
            Ending::Finished => "tool_call",
            Ending::CutOff => "length",
            Ending::Filtered(_) => "content_filter",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct FunctionCall {
    pub(super) name: String,
    /// An object, unless the model made a mistake.
    pub(super) arguments: Json,
    pub(super) id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) signature: Option<String>,
}

/// What a provider wants back unchanged with the results of a reply's calls.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Thought {
    Reasoning(String),
    Signature(String),
    Block(serde_json::Value),
}

/// Why a reply ended.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ending {
    #[default]
    Finished,
    /// It ran out of tokens.
    CutOff,
    /// The provider withheld it, for this reason.
    Filtered(String),
}

/// A value as the result of a step or a call.
pub(super) fn journaled(value: &impl Serialize) -> Content {
    let json = Json::new(value).expect("our types have only string keys");
    Part::data(json).into()
}

/// The value that [`journaled`] was given.
pub(super) fn recalled<T: DeserializeOwned>(content: &Content) -> Result<T, Failure> {
    let value = content.data().and_then(|data| data.parse().ok());
    value.ok_or_else(|| Failure::fatal("the journal has a result of another kind here"))
}
