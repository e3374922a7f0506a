//! What interfaces do for the credentials that tasks use in their caller's name.

use std::collections::HashMap;

use async_trait::async_trait;

use crate::Caller;

/// Where links to give consent lead, beneath the server's public address.
pub const CONSENT_PATH: &str = "/consent";

/// Beneath [`CONSENT_PATH`], where an authorization server sends the user back to.
pub const CALLBACK: &str = "callback";

/// Obtains credentials from callers.
#[async_trait]
pub trait Broker: Send + Sync + 'static {
    /// Notes that a caller is here, with a token that may be worth keeping.
    async fn welcome(&self, caller: &Caller, token: &str);

    /// Someone has opened the link with this ticket. `visitor` is who, if that is proven.
    async fn open(&self, ticket: &str, visitor: Option<&Caller>) -> Result<Consent, NoConsent>;

    /// An authorization server has sent someone back with `query`. `proof` is what the
    /// [`Consent::Away`] with the query's `state` left with them.
    async fn resume(
        &self,
        query: &HashMap<String, String>,
        proof: &str,
    ) -> Result<Consent, NoConsent>;
}

/// What comes next on the way to a grant.
pub enum Consent {
    /// The visitor must show who they are.
    Unproven,
    /// The visitor goes to an authorization server.
    Away {
        /// Where.
        url: String,
        /// What they come back with.
        state: String,
        /// What only this visitor may hold, and must show on coming back.
        proof: String,
    },
    /// The grant of the credential with this name is stored.
    Given(String),
    /// It is an authorization server that asks who we are, and this says so.
    Document(crosstie_a2a::Json),
}

/// Why there is no grant, in words for the visitor.
#[derive(Debug, thiserror::Error)]
pub enum NoConsent {
    /// Not for this visitor, or not this way.
    #[error("{0}")]
    Refused(String),
    /// Something that it depends on has failed.
    #[error("{0}")]
    Unavailable(String),
}
