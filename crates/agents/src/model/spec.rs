//! An entry of the `models` section, and the settings of an agent that uses one.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Period;

/// A language model, and where it is served.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Model")]
pub struct ModelSpec {
    /// The wire format.
    pub provider: Provider,
    /// The provider's name for the model.
    pub model: String,
    /// The address beneath which the API lies. The default is the provider's own.
    pub base_url: Option<String>,
    /// The key. None is taken from the environment unless it is named here.
    pub api_key: Option<String>,
    /// More headers for each request.
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// The sampling temperature. The default is the provider's.
    pub temperature: Option<f64>,
    /// The most tokens in one reply.
    pub max_tokens: Option<NonZeroU32>,
    /// More members for the top level of each request, in the provider's own words.
    #[serde(default)]
    pub extra_body: Map<String, Value>,
    /// The media types of the files that it takes besides text. The default is the provider's.
    pub files: Option<Vec<String>>,
    /// How long one reply may take. The default is 5 minutes.
    pub timeout: Option<Period>,
    /// The most tries at one turn while the provider is busy or failing. The default is 6.
    pub attempts: Option<NonZeroU32>,
}

/// A wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    /// OpenAI's Chat Completions, which most other servers speak too.
    OpenAi,
    /// Anthropic's Messages.
    Anthropic,
    /// Google's generateContent.
    Gemini,
    /// Ollama's own chat API.
    Ollama,
}

/// What one task may use. A task that needs more fails.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Budget")]
pub struct BudgetSpec {
    /// The most replies of the model. The default, and the most, is `limits.model_turns`.
    pub turns: Option<NonZeroUsize>,
    /// No turn begins once so many tokens have been used, in and out. By default there is no limit.
    pub tokens: Option<NonZeroU64>,
}

/// How much the model is told of the caller's earlier tasks in the same context.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Memory")]
pub struct MemorySpec {
    /// The most tasks. With 0 nothing is remembered.
    pub tasks: usize,
    /// About the most tokens.
    pub tokens: usize,
}

impl Default for MemorySpec {
    fn default() -> Self {
        Self {
            tasks: 100,
            tokens: 16_000,
        }
    }
}
