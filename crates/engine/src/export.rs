//! A server of tools that callers may use directly.

use std::sync::Arc;

use async_trait::async_trait;
use crosstie_a2a::{Json, Part};
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Caller;

/// What an agent stands in for, if each of its tasks is one [`Order`] to an exported server.
///
/// An error says why the server cannot be asked, in words for the caller.
#[async_trait]
pub trait Export: Send + Sync {
    /// What callers put before the names of its tools and prompts.
    fn prefix(&self) -> &str;

    /// What it offers to `caller`, as it describes it.
    async fn list(&self, offering: Offering, caller: &Caller) -> Result<Vec<Value>, String>;

    /// The tool of this name, if it offers one to `caller`.
    async fn tool(&self, name: &str, caller: &Caller) -> Result<Option<ExportedTool>, String>;

    /// Whether a rule may refuse or hold up an order for `target`, which is not a tool.
    fn is_guarded(&self, target: &Target) -> bool;

    /// Whether it completes arguments.
    async fn completes(&self, caller: &Caller) -> bool;

    /// Word of each change to its lists and to these resources, until the configuration is replaced.
    async fn changes(&self, uris: Vec<String>, caller: &Caller) -> BoxStream<'static, Change>;
}

/// A kind of thing that a server lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offering {
    /// Tools, less those that differ from their pins.
    Tools,
    /// Resources with a fixed URI.
    Resources,
    /// Resources whose URI has variables.
    Templates,
    /// Prompts.
    Prompts,
}

/// What a server says has changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Its list of tools.
    Tools,
    /// Its list of prompts.
    Prompts,
    /// Its list of resources.
    Resources,
    /// The resource with this URI.
    Resource(String),
}

/// What must be known of a tool before a task calls it.
pub struct ExportedTool {
    /// The JSON Schema of its arguments.
    pub input_schema: Arc<Map<String, Value>>,
    /// Whether a call may wait for the inbox.
    pub may_wait: bool,
}

/// The one data part that starts a stand-in's task.
#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    /// What to call.
    pub target: Target,
    /// With what.
    pub arguments: Json,
    /// What the caller can do, which the server is told in place of what we can.
    pub capabilities: Json,
}

/// What an [`Order`] calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The tool that the server has under this name.
    Tool(String),
    /// The resource `uri`.
    Resource,
    /// The lists `resources` and `templates`.
    Resources,
    /// The prompt `name`, with its `arguments`.
    Prompt,
    /// The completions of an argument.
    Completion,
}

impl Order {
    /// The artifact of a failed task that has the server's reply: `{"result"}` or `{"error"}`.
    pub const REFUSAL: &str = "refusal";

    /// A status, and the name of an artifact: the server goes on with the call as a task.
    pub const HANDED_ON: &str = "The server has made the call a task";

    /// As the part of a message.
    pub fn to_part(&self) -> Part {
        Part::data(Json::new(self).expect("an order has only string keys"))
    }
}
