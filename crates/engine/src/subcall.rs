//! Calls that a running program makes through its task.
//!
//! A program is one call through the gate. While that call runs it may have a [`Dispatcher`], to which
//! the program hands in subcalls. They are entries of the same journal, in a scope beneath the call.

use async_trait::async_trait;
use crosstie_a2a::{Error, Json};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use crate::event::encoded;
use crate::journal::Path;
use crate::{Content, Context, Failure, TaskId, Vault};

/// Tells a pass from every other kind of credential.
const PREFIX: &str = "crosstie-run-";

/// What a program asks of its task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subcall {
    /// To say what it may call. The result is one data part, a [`Menu`].
    List,
    /// To call a tool.
    Tool {
        /// `SERVER.TOOL`.
        name: String,
        /// A JSON object.
        arguments: Json,
    },
    /// To hand work to an agent or a peer.
    Delegate {
        /// Its name.
        agent: String,
        /// The message.
        content: Content,
    },
    /// To do nothing, which shows that the program's run goes on.
    Ping,
}

/// What a program may call.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Menu {
    /// As MCP describes tools, each under the name `SERVER.TOOL`.
    pub tools: Vec<serde_json::Value>,
    /// The names of agents and peers.
    pub delegates: Vec<String>,
}

/// Does the subcalls of a [`Callee`](crate::Callee), or refuses them.
#[async_trait]
pub trait Dispatcher: Send + Sync {
    /// Does one, in a branch of its own. It is never replayed.
    async fn run(&self, task: Context, subcall: Subcall) -> Result<Content, Failure>;
}

/// The right to hand in subcalls during one run of a program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pass {
    pub(crate) task: TaskId,
    /// The place of the program's call.
    pub(crate) call: Path,
}

impl Pass {
    /// Whether a credential is meant as a pass, be it valid or not.
    pub fn is_meant_by(token: &str) -> bool {
        token.starts_with(PREFIX)
    }

    pub(crate) fn seal(&self, vault: &Vault) -> String {
        format!("{PREFIX}{}", hex::encode(vault.seal(PREFIX, encoded(self))))
    }

    pub(crate) fn open(token: &str, vault: &Vault) -> Option<Self> {
        let sealed = hex::decode(token.strip_prefix(PREFIX)?).ok()?;
        serde_json::from_slice(&vault.open(PREFIX, sealed).ok()?).ok()
    }
}

/// What a task is asked about the subcalls of one call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Inquiry {
    Make(Subcall),
    /// How the one at this place has ended.
    Await(Path),
}

/// The reply. It comes within seconds, since it may have to go back to another node.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Standing {
    Ended(Result<Content, Failure>),
    /// It goes on at this place.
    Running(Path),
    /// The program's run is over.
    Over,
}

pub(crate) type Reply = oneshot::Sender<Result<Standing, Error>>;
pub(crate) type Arrival = (Box<Inquiry>, Reply);

/// Where the subcalls of one task are handed in, by the place of their call.
#[derive(Default)]
pub(crate) struct Hatches(Vec<(Path, mpsc::UnboundedSender<Arrival>)>);

impl Hatches {
    /// Opens a hatch. Dropping the receiver closes it.
    pub(crate) fn open(&mut self, call: Path) -> mpsc::UnboundedReceiver<Arrival> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.0.retain(|(_, hatch)| !hatch.is_closed());
        self.0.push((call, sender));
        receiver
    }

    pub(crate) fn any_is_open(&self) -> bool {
        self.0.iter().any(|(_, hatch)| !hatch.is_closed())
    }

    pub(crate) fn hand_in(&self, call: &Path, arrival: Arrival) {
        let turned_away = match self.0.iter().find(|(place, _)| place == call) {
            Some((_, hatch)) => hatch.send(arrival).err().map(|error| error.0),
            None => Some(arrival),
        };
        if let Some((_, reply)) = turned_away {
            drop(reply.send(Ok(Standing::Over)));
        }
    }
}
