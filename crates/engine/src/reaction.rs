//! What a caller did with a question or a link that an interface put before them.

use crosstie_a2a::{Json, Message};
use serde::{Deserialize, Serialize};

/// The key, in a message's metadata, of the wait that it reacts to.
const KEY: &str = "crosstie/reaction";

/// What a caller did about one wait. It is kept with the task, because the request that brings it
/// may reach another node than the one that holds the caller's stream.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reaction {
    /// Sent a message that is meant for this wait, and for no later one.
    Answered,
    /// Agreed to open its link. The wait goes on.
    Opened,
    /// Put it aside. The wait goes on.
    Dismissed,
}

/// A reaction, and the id of the status message that announced the wait.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reacted {
    pub(crate) wait: String,
    pub(crate) reaction: Reaction,
}

impl Reacted {
    pub(crate) fn as_metadata(&self) -> Json {
        serde_json::json!({ KEY: self }).into()
    }

    pub(crate) fn within(message: &Message) -> Option<Self> {
        let metadata = message.metadata.as_ref();
        let metadata = metadata.filter(|metadata| metadata.as_str().contains(KEY))?;
        let mut metadata: serde_json::Value = metadata.parse().ok()?;
        serde_json::from_value(metadata.get_mut(KEY)?.take()).ok()
    }
}
