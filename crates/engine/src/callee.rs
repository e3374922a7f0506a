use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use crate::{Content, Context, Failure, Rules};

/// Something outside that a task can call through the gate, such as a tool.
///
/// The gate drops either future at a timeout or a cancel.
#[async_trait]
pub trait Callee: Send + Sync {
    /// Gets ready without causing any effect: connects, checks the arguments, and gives the rules
    /// that hold for the call.
    async fn prepare(&self, arguments: &Value) -> Result<Arc<Rules>, Failure>;

    /// Makes the call, at most once.
    async fn call(&self, call: Call) -> Result<Content, CallError>;
}

/// One call that the gate has let through.
pub struct Call {
    /// What to send.
    pub arguments: Value,
    /// The same for every attempt at this call, also across restarts.
    pub idempotency_key: String,
    /// For progress and output while the call runs.
    pub task: Context,
}

/// How a call went wrong. The text is shown to the task's caller.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CallError {
    /// It certainly never left.
    #[error("{0}")]
    NotSent(String),
    /// It may have arrived, and no answer came.
    #[error("{0}")]
    Lost(String),
    /// The other side answered that it failed.
    #[error("{0}")]
    Definite(String),
    /// It took no effect, and is worth another try after this long.
    #[error("{0}")]
    Later(String, Duration),
}

/// The tools that tasks can call.
pub trait Toolbox: Send + Sync + 'static {
    /// The tool named `SERVER.TOOL`. This contacts nobody.
    fn find(&self, name: &str) -> Result<Arc<dyn Callee>, Failure>;
}
