//! An entry of a configuration's `peers` section.

use std::path::PathBuf;

use crosstie_a2a::signing::KeySet;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::expr::Source;
use crate::rules::{ApprovalSpec, EffectSpec, not_blank};

/// An A2A agent on another server.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Peer")]
pub struct PeerSpec {
    /// Its base address, or the address of its card.
    pub url: String,
    /// What it does, in place of the description on its card.
    pub description: Option<String>,
    /// Headers for every request to the origin of `url`.
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// The entry of `credentials` that its requests carry.
    pub credentials: Option<String>,
    /// What handing it work does. The default is `write`.
    pub effect: Option<EffectSpec>,
    /// Refuses the delegations for which this holds. It sees `args`, `caller` and `task`.
    #[serde(default, deserialize_with = "not_blank")]
    pub deny: Option<Source>,
    /// Whether a person approves each delegation.
    #[serde(default, deserialize_with = "not_blank")]
    pub approval: Option<ApprovalSpec>,
    /// A JWKS file, relative to this file. Its card must be signed with one of these keys.
    pub jwks: Option<PathBuf>,
    /// The keys in that file, once it has been read.
    #[serde(skip)]
    pub keys: Option<KeySet>,
    /// Whether its card is pinned at first contact. Turn it off for a peer that you are writing.
    pub pin: Option<bool>,
    /// The most questions that it may ask in one delegation. The default is 3.
    pub max_questions: Option<u32>,
    /// Who answers its questions, in place of our caller.
    pub questions: Option<QuestionsSpec>,
}

/// Who answers a peer's questions.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Questions")]
pub struct QuestionsSpec {
    /// An entry of `models`. It has no tools, and sees only what the peer was sent.
    pub answer_with: String,
}
