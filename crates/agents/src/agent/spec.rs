//! An entry of a configuration's `agents` section.

use std::num::NonZeroU32;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::expr::Source;
use crate::model::{BudgetSpec, MemorySpec};
use crate::rules::{ApprovalSpec, EffectSpec, not_blank};
use crate::workflow::StepSpec;
use crate::{Period, SchemaSpec};

/// An agent.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Agent")]
pub struct AgentSpec {
    /// What it does, for its card.
    pub description: Option<String>,
    /// Its own version, for its card. The default is 1.0.0.
    #[schemars(extend("type" = ["string", "number"]))]
    pub version: Option<String>,
    /// Other agents may call it, and it is not served.
    pub private: bool,
    /// The roles or scopes of which a caller needs one. Without it, every accepted caller may call.
    #[serde(deserialize_with = "not_blank")]
    pub allow: Option<Vec<String>>,
    /// What it can do, for its card. By default one skill, from its name and description.
    pub skills: Vec<SkillSpec>,
    /// The media types that it takes, such as `image/*`. Others are refused. By default, any.
    pub input_modes: Vec<String>,
    /// The media types that it produces. A caller that accepts none is refused. By default, any.
    pub output_modes: Vec<String>,
    /// The A2A extensions that it knows.
    pub extensions: Vec<super::card::ExtensionSpec>,
    /// What the data of its input must fit. Other input is rejected.
    pub input_schema: Option<SchemaSpec>,
    /// What the data of its output must fit. Otherwise the task fails.
    pub output_schema: Option<SchemaSpec>,
    /// How long a task may take, waits included. By default there is no limit. With `command` or
    /// `http` it is how long one run may take, by default an hour.
    pub timeout: Option<Period>,
    /// What it does, one step after another.
    pub steps: Vec<StepSpec>,
    /// The task's artifact. The default is the last step's result.
    pub output: Option<Source>,
    /// Several artifacts by name, instead of `output`.
    pub artifacts: IndexMap<String, Source>,
    /// The entry of `models` that does the work.
    pub model: Option<String>,
    /// The model's system prompt. It sees `caller` and `task`.
    pub instructions: Option<Source>,
    /// The tools that the model or the program may call, as SERVER.TOOL. The tool may be a glob.
    pub tools: Vec<String>,
    /// The resources that the model may list and read, as SERVER.URI. The URI may be a glob.
    pub resources: Vec<String>,
    /// The agents and peers that the model or the program may hand work to.
    pub delegates: Vec<String>,
    /// Whether the model may ask the caller a question. By default it may.
    pub may_ask: Option<bool>,
    /// Whether the model may reject the task. By default it may.
    pub may_reject: Option<bool>,
    /// The turns and tokens that the model may use in one task.
    pub budget: Option<BudgetSpec>,
    /// How much the model is told of the caller's earlier tasks in the same context.
    pub memory: Option<MemorySpec>,
    /// A program to run, and its arguments. No shell reads them.
    pub command: Option<Vec<String>>,
    /// The program's environment. It inherits little more than `PATH`, `HOME` and the locale.
    pub env: IndexMap<String, String>,
    /// The program's working directory. By default, the folder of this file.
    pub cwd: Option<PathBuf>,
    /// An address to post each message to.
    pub http: Option<String>,
    /// Headers for every request to `http`.
    pub headers: IndexMap<String, String>,
    /// The entry of `credentials` that the requests to `http` carry.
    pub credentials: Option<String>,
    /// The `command` or `http` talks in JSON lines, so it can stream and ask questions.
    pub events: Option<bool>,
    /// What a run of the `command` or `http` does. The default is `write`.
    pub effect: Option<EffectSpec>,
    /// Refuses the runs for which this holds. It sees `args`, `caller` and `task`.
    #[serde(deserialize_with = "not_blank")]
    pub deny: Option<Source>,
    /// Whether a person approves each run.
    #[serde(deserialize_with = "not_blank")]
    pub approval: Option<ApprovalSpec>,
    /// How many runs go on at once. The default is 16 for `command` and 64 for `http`.
    pub concurrency: Option<NonZeroU32>,
}

/// Something that an agent can do.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Skill")]
pub struct SkillSpec {
    /// Unique within the agent.
    pub id: String,
    /// A name for people. The default is the id.
    pub name: Option<String>,
    /// What it does. The default is the agent's description.
    pub description: Option<String>,
    /// Words to find it by. The default is the id.
    #[serde(default)]
    pub tags: Vec<String>,
    /// Requests that it can handle.
    #[serde(default)]
    pub examples: Vec<String>,
    /// The media types that it takes, if not the agent's.
    #[serde(default)]
    pub input_modes: Vec<String>,
    /// The media types that it produces, if not the agent's.
    #[serde(default)]
    pub output_modes: Vec<String>,
}
