//! The way to one peer: its card, a client for it, and its health.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use crosstie_a2a::client::{Client, Error, FoundCard, Options};
use crosstie_a2a::{AgentCard, Timestamp};
use crosstie_engine::telemetry::Span;
use crosstie_engine::{Health, Remote, Sighting};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use super::PeerSpec;
use super::belief::{Belief, Doubt};
use super::line::Clients;
use super::trouble::{self, Trouble};
use crate::credentials::{Access, Credentials, Pass};
use crate::{Place, Problem, address, probe};

/// How often the card of a healthy peer is read.
const REFRESH: Duration = Duration::from_secs(30);

/// For how long a peer may be away before the callers of its tasks are told.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Link {
    pub(super) name: String,
    url: Url,
    description: Option<String>,
    options: Options,
    pub(super) belief: Belief,
    pub(super) access: Option<Arc<Access>>,
    pub(super) clients: Clients,
    known: Mutex<Known>,
    /// Held during a look, so that those who ask meanwhile share it. It has the last one's end.
    last_look: tokio::sync::Mutex<Option<(Instant, Result<Contact, Trouble>)>>,
    /// Rung when a call fails, so that the health does not lag behind what tasks have seen.
    doubt: Notify,
}

#[derive(Default)]
struct Known {
    contact: Option<Contact>,
    health: Health,
    checked_at: Option<Timestamp>,
}

/// A card, and the client that was made from it.
#[derive(Clone)]
pub(super) struct Contact {
    pub(super) card: Arc<AgentCard>,
    /// It carries no `credentials`.
    pub(super) client: Client,
    found: Arc<FoundCard>,
}

impl Link {
    pub(super) fn new(
        name: &str,
        spec: &PeerSpec,
        credentials: &Credentials,
        reply_limit: usize,
        place: &Place,
    ) -> Result<Self, Problem> {
        let url = address::url(&spec.url, "https://example.com/agents/billing", place)?;
        Ok(Self {
            name: name.to_owned(),
            belief: Belief::new(name, &url, spec),
            access: credentials.access(spec.credentials.as_deref(), &url, place)?,
            clients: Clients::default(),
            url,
            description: spec.description.clone(),
            options: Options {
                headers: address::headers(&spec.headers, "A2A", &["a2a-version"], place)?,
                max_reply_bytes: reply_limit,
                patience: PATIENCE,
                ..Options::default()
            },
            known: Mutex::default(),
            last_look: tokio::sync::Mutex::default(),
            doubt: Notify::new(),
        })
    }

    /// The last known card. Only a peer that has never shown one is contacted.
    pub(super) async fn contact(&self) -> Result<Contact, Trouble> {
        let known = self.known.lock().contact.clone();
        match known {
            Some(contact) => Ok(contact),
            None => self.discover().await,
        }
    }

    /// Says in the span of a first message where it goes.
    pub(super) fn describe(&self, span: &mut Span) {
        let card = self.sighting().card;
        let method = match card.and_then(|card| card.capabilities.streaming) {
            Some(true) => "SendStreamingMessage",
            _ => "SendMessage",
        };
        span.name(method)
            .set("a2a.method.name", method)
            .text("gen_ai.agent.name", &self.name)
            .server(self.url.host_str(), self.url.port_or_known_default());
    }

    /// A client that sends `pass`, if the card's address has the configured origin.
    pub(super) fn client_with(&self, contact: &Contact, pass: &Pass) -> Result<Client, Error> {
        Client::from_card(&contact.found.card, &self.url, &self.options_with(pass))
    }

    fn options_with(&self, pass: &Pass) -> Options {
        let mut options = self.options.clone();
        options.headers.extend(pass.headers());
        options
    }

    /// A card is read for no caller, so only with a credential that all callers share.
    async fn card_options(&self) -> Result<Options, Error> {
        let Some(login) = self.access.as_ref().and_then(Access::shared_login) else {
            return Ok(self.options.clone());
        };
        let pass = login
            .pass(None)
            .await
            .map_err(|failure| Error::Card(failure.reason))?;
        Ok(self.options_with(&pass))
    }

    /// Reads the card, and notes what came of it.
    pub(super) async fn discover(&self) -> Result<Contact, Trouble> {
        let asked_at = Instant::now();
        let mut last_look = self.last_look.lock().await;
        if let Some((_, found)) = last_look.as_ref().filter(|(ended, _)| *ended > asked_at) {
            return found.clone();
        }
        let found = match self.read_card().await {
            Ok(contact) => Ok(contact),
            Err(error) => Err(Trouble::new(
                &self.name,
                &self.url,
                &self.explained(error).await,
            )),
        };
        self.note(&found);
        *last_look = Some((Instant::now(), found.clone()));
        found
    }

    async fn read_card(&self) -> Result<Contact, Error> {
        let known = self.known.lock().contact.clone();
        let options = self.card_options().await?;
        let mut found = match &known {
            Some(known) => known.found.refreshed(&options).await?,
            None => FoundCard::find(&self.url, &options).await?,
        };
        let card = match self.belief.examine(&mut found, &options).await {
            Ok(card) => card,
            Err(Doubt::Unexamined(error)) => return Err(error),
            Err(Doubt::Distrusted(why)) => {
                // Until a card is believed again, nothing is sent: not even to the old endpoint.
                self.known.lock().contact = None;
                return Err(Error::Card(why));
            }
        };
        let client = match known.filter(|known| known.found.card == found.card) {
            // Its connections are kept.
            Some(known) => known.client,
            None => Client::from_card(&found.card, &self.url, &self.options)?,
        };
        Ok(Contact {
            card: self.described(card),
            client,
            found: Arc::new(found),
        })
    }

    fn described(&self, mut card: AgentCard) -> Arc<AgentCard> {
        if let Some(description) = &self.description {
            card.description.clone_from(description);
        }
        Arc::new(card)
    }

    /// The reason why there is no card, or a better one if this is an MCP server.
    async fn explained(&self, error: Error) -> Error {
        if error.is_transient() || self.known.lock().contact.is_some() {
            return error;
        }
        let advice = probe::misplaced(&self.url, &self.options, probe::Protocol::A2a).await;
        advice.map_or(error, |advice| Error::Card(advice.into()))
    }

    fn note(&self, found: &Result<Contact, Trouble>) {
        let mut known = self.known.lock();
        known.checked_at = Some(Timestamp::now());
        match found {
            Ok(contact) => {
                if matches!(known.health, Health::Down(_)) {
                    tracing::info!("peer {} is up", self.name);
                }
                known.contact = Some(contact.clone());
                known.health = Health::Up;
            }
            Err(trouble) => {
                let health = Health::Down(trouble.for_caller.clone());
                if known.health != health {
                    tracing::warn!("peer {} is down: {}", self.name, trouble.for_operator);
                }
                known.health = health;
            }
        }
    }

    /// Logs a failed call with the peer's address, and gives the words for the task's caller.
    pub(super) fn report(&self, error: &Error) -> String {
        let trouble = Trouble::new(&self.name, &self.url, error);
        tracing::warn!("peer {}: {}", self.name, trouble.for_operator);
        self.doubt.notify_one();
        trouble.for_caller
    }

    pub(super) async fn keep_fresh(&self) {
        let mut failures = 0;
        loop {
            let is_up = self.discover().await.is_ok();
            failures = if is_up { 0 } else { failures + 1 };
            sleep(trouble::pause(failures, REFRESH)).await;
            if is_up {
                drop(timeout(REFRESH, self.doubt.notified()).await);
            }
        }
    }
}

#[async_trait]
impl Remote for Link {
    fn sighting(&self) -> Sighting {
        let known = self.known.lock();
        let card = known.contact.as_ref().map(|it| Arc::clone(&it.card));
        Sighting {
            card: card.or_else(|| Some(self.described(self.belief.pinned_card()?))),
            health: known.health.clone(),
            checked_at: known.checked_at,
        }
    }

    async fn look(&self) -> Sighting {
        // The sighting has the outcome.
        drop(self.discover().await);
        self.sighting()
    }
}
