use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use crosstie_a2a::Json;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::map::Survey;
use crate::{Caller, Content, Context, Effect, Failure, Rules, Undelivered};

/// The media type of a result which says only that the other side has taken the work on. The end of
/// the calling task then tells what came of it.
pub const RECEIPT_TYPE: &str = "application/vnd.crosstie.receipt+json";

/// Something outside that a task can call through the gate, such as a tool.
///
/// The gate drops either future at a timeout or a cancel.
#[async_trait]
pub trait Callee: Send + Sync {
    /// Gets ready without causing any effect: connects, checks the arguments, and gives the rules
    /// that hold for the call.
    async fn prepare(&self, arguments: &Value) -> Result<Arc<Rules>, Failure>;

    /// Bounds how many calls run at once: each needs a permit. Until it has one, a call has no
    /// stored intent, its timeout does not run, and a server that is stopping does not wait for it.
    fn slots(&self) -> Option<Arc<Semaphore>> {
        None
    }

    /// What each attempt's intent keeps of the arguments, if the task has them elsewhere. Rules and
    /// the inbox get them whole.
    fn abridged(&self, arguments: &Json) -> Json {
        arguments.clone()
    }

    /// Whether there is a [secret](crate::secrets) in what it sends besides its arguments.
    fn sends_secret(&self) -> bool {
        false
    }

    /// What makes the calls that it asks its task for while it runs, if it may ask for any.
    fn dispatcher(&self) -> Option<&dyn crate::Dispatcher> {
        None
    }

    /// Makes the call, at most once, or takes it up from its [`Call::checkpoint`].
    async fn call(&self, call: Call) -> Result<Content, CallError>;

    /// Tells the other side to stop the work that a call had started when it was given up at this
    /// checkpoint. It is tried until it succeeds, also across restarts, and only for tools.
    async fn call_off(&self, _checkpoint: &Json) -> Result<(), Undelivered> {
        Ok(())
    }
}

/// One call that the gate has let through.
pub struct Call {
    /// What to send.
    pub arguments: Value,
    /// The same for every attempt at this call, also across restarts.
    pub idempotency_key: String,
    /// 1, and one more each time that the call is repeated after an unknown outcome.
    pub attempt: u32,
    /// What the rules say that it does.
    pub effect: Effect,
    /// The state of its last [checkpoint](Context::checkpoint), if it has been begun before.
    pub checkpoint: Option<Json>,
    /// Its permit from [`Callee::slots`], to hold for as long as the work goes on.
    pub slot: Option<OwnedSemaphorePermit>,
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
    /// The same, with the answer as it came, which becomes [`Failure::reply`].
    #[error("{0}")]
    Answered(String, Json),
    /// It took no effect, and is worth another try after this long.
    #[error("{0}")]
    Later(String, Duration),
    /// It took no effect, because no credential could be had for it.
    #[error(transparent)]
    Unauthorized(Failure),
}

/// The tools that tasks can call.
pub trait Toolbox: Send + Sync + 'static {
    /// The tool named `SERVER.TOOL`, to be called for `caller`. This contacts nobody.
    fn find(&self, name: &str, caller: &Caller) -> Result<Arc<dyn Callee>, Failure>;

    /// Contacts each server, and says how it is doing and what it offers.
    fn survey(&self) -> BoxFuture<'_, Vec<Survey>> {
        Box::pin(std::future::ready(Vec::new()))
    }
}
