//! What is known of an agent that runs on another server.

use std::sync::Arc;

use async_trait::async_trait;
use crosstie_a2a::{AgentCard, Timestamp};

/// The server for which an [`Agent`](crate::Agent) stands in.
#[async_trait]
pub trait Remote: Send + Sync {
    /// What is known now. This contacts nobody.
    fn sighting(&self) -> Sighting;

    /// Asks the server for its card.
    async fn look(&self) -> Sighting;
}

/// What the attempts to read a peer's card have shown.
#[derive(Clone, Debug, Default)]
pub struct Sighting {
    /// The last card that was read, which is kept while the peer is down. It has the peer's
    /// addresses, which are not for callers.
    pub card: Option<Arc<AgentCard>>,
    /// How the last attempt went.
    pub health: Health,
    /// When that was.
    pub checked_at: Option<Timestamp>,
}

/// Whether a peer can be used.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Health {
    /// No attempt has ended yet.
    #[default]
    Unknown,
    /// It has a card, with an interface that we speak.
    Up,
    /// It cannot, for this reason, which callers may see.
    Down(String),
}
