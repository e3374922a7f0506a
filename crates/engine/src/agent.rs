use std::sync::Arc;

use async_trait::async_trait;
use crosstie_a2a::{AgentCard, Json};
use serde_json::Value;

use crate::map::Outline;
use crate::{Content, Context, Failure, Remote, Undelivered};

/// The work of a task.
///
/// `run` is called again after every pause and crash. Given the same answers from its context it
/// must make the same calls, in the same order within each branch.
#[async_trait]
pub trait Agent: Send + Sync + 'static {
    /// Does the work. Content that is not empty becomes the artifact [`RESULT`](crate::RESULT).
    async fn run(&self, task: Context) -> Result<Content, Failure>;

    /// The JSON Schema that the data of its input must fit, for those who hand it work.
    fn input_schema(&self) -> Option<&Value> {
        None
    }

    /// The JSON Schema that the data of its result fits.
    fn output_schema(&self) -> Option<&Value> {
        None
    }

    /// Whether it takes a text or data, but not both at once.
    fn takes_one_part(&self) -> bool {
        false
    }

    /// Whether it ever calls [`Context::reply_directly`]. If so, a caller who does not wait for the
    /// end still waits a moment to learn whether it gets a message or a task.
    fn may_reply_directly(&self) -> bool {
        false
    }

    /// Calls off work elsewhere, for a task that ended with a note left by
    /// [`Context::leave_note`]. It is tried until it succeeds, also across restarts.
    async fn abandoned(&self, _note: &Json) -> Result<(), Undelivered> {
        Ok(())
    }

    /// What it is and what it uses, as far as that is known before it runs.
    fn outline(&self) -> Outline {
        Outline::default()
    }

    /// The server that does the work, if this agent only stands in for a peer.
    fn remote(&self) -> Option<&dyn Remote> {
        None
    }

    /// The server that does the work, if this agent only stands in for an exported one.
    fn export(&self) -> Option<&dyn crate::Export> {
        None
    }
}

/// An agent under its name.
#[derive(Clone)]
pub struct Registration {
    /// The name in addresses and in `agent:` steps.
    pub name: String,
    /// What it says about itself. The server adds interfaces, capabilities and security.
    pub card: AgentCard,
    /// Whether only other agents may call it.
    pub private: bool,
    /// The roles of which a caller needs one at the door. Without it, every caller may call.
    pub allow: Option<Vec<String>>,
    /// The text from which the [`Compiler`] can build it again. It is stored, so it must hold no
    /// secret. A task keeps the definition that it began with.
    pub definition: Option<String>,
    /// The work.
    pub agent: Arc<dyn Agent>,
}

impl Registration {
    /// Its own card, or for a peer the last one that was read, if any. This contacts nobody.
    pub fn known_card(&self) -> Option<Arc<AgentCard>> {
        match self.agent.remote() {
            Some(peer) => peer.sighting().card,
            None => Some(Arc::new(self.card.clone())),
        }
    }
}

/// Builds an agent from a stored definition, for tasks that began before the definition changed.
pub trait Compiler: Send + Sync + 'static {
    /// Builds the agent `name`, or says why it cannot.
    fn compile(&self, name: &str, definition: &str) -> Result<Arc<dyn Agent>, String>;
}
