//! A client for any A2A agent.
//!
//! ```no_run
//! use crosstie_a2a::client::{Client, Options};
//! use crosstie_a2a::{Message, Part, Role};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let address = "http://127.0.0.1:7400/agents/onboarding".parse()?;
//! let client = Client::discover(&address, &Options::default()).await?;
//! let message = Message::new(Role::User, vec![Part::text("Ada Lovelace")]);
//! let mut follower = client.start(message).await?;
//! let reply = follower.settle(|event| println!("{event:?}")).await?;
//! # Ok(())
//! # }
//! ```

mod binding;
mod card;
mod carried;
mod discovery;
mod error;
mod follower;
#[cfg(feature = "grpc")]
mod grpc;
mod http;
mod jsonrpc;
mod pin;
mod rest;
mod v0_3;

use std::sync::Arc;
use std::time::Duration;

use binding::Binding;
pub use binding::{Event, Events};
pub use card::{FoundCard, find_card};
pub use carried::carrying;
pub use discovery::endpoint;
pub use error::Error;
pub use follower::Follower;
use jsonrpc::JsonRpc;
use url::Url;

pub use self::http::Http;
use crate::{
    AgentCard, CancelTaskRequest, GetTaskRequest, ListTasksRequest, ListTasksResponse, Message,
    SendMessageRequest, SendMessageResponse, SubscribeToTaskRequest, Task,
};

/// A part counts as at least this many bytes of a reply, since keeping it costs far more than its own.
pub const SMALLEST_CHUNK: usize = 128;

/// How a client behaves.
#[derive(Clone, Debug)]
pub struct Options {
    /// Credentials. They go only to the origin of the address that the client was given.
    pub headers: ::http::HeaderMap,
    /// The one certificate, in DER, that this origin may present. Without it the system decides.
    pub pinned_certificate: Option<Vec<u8>>,
    /// The most bytes in one reply, in one event, and in the artifacts of a task that is followed.
    pub max_reply_bytes: usize,
    /// How long to wait for a reply that does not depend on the agent's work.
    pub timeout: Duration,
    /// For how long a [`Follower`] tries to reach a server that has gone away.
    pub patience: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            headers: ::http::HeaderMap::new(),
            pinned_certificate: None,
            max_reply_bytes: 16 * 1024 * 1024,
            timeout: Duration::from_secs(30),
            patience: Duration::from_secs(30),
        }
    }
}

/// One agent. A clone shares its connections.
///
/// A message is never sent twice, because most servers would do its work twice.
#[derive(Clone)]
pub struct Client {
    binding: Arc<dyn Binding>,
    tenant: String,
    can_stream: bool,
    options: Options,
}

impl Client {
    /// The agent at `address`, which is its base URL or the URL of its card.
    pub async fn discover(address: &Url, options: &Options) -> Result<Self, Error> {
        Self::from_card(&find_card(address, options).await?, address, options)
    }

    /// The agent that `card` describes. The card was found at `address`.
    pub fn from_card(card: &AgentCard, address: &Url, options: &Options) -> Result<Self, Error> {
        let choice = discovery::choose_interface(card, address)?;
        let mut options = options.clone();
        if choice.endpoint.origin() != address.origin() {
            // The extensions that are asked for are no secret.
            let given = std::mem::take(&mut options.headers);
            for name in [crate::EXTENSIONS_HEADER, crate::v0_3::EXTENSIONS_HEADER] {
                for value in given.get_all(name) {
                    options.headers.append(name, value.clone());
                }
            }
            options.pinned_certificate = None;
        }
        Ok(Self {
            binding: (choice.connect)(choice.endpoint, &options)?,
            tenant: choice.interface.tenant.clone(),
            can_stream: card.capabilities.streaming == Some(true),
            options,
        })
    }

    /// The agent whose JSON-RPC endpoint is known, and which is known to stream.
    pub fn at(endpoint: Url, options: &Options) -> Result<Self, Error> {
        Ok(Self {
            binding: Arc::new(JsonRpc::new(endpoint, options)?),
            tenant: String::new(),
            can_stream: true,
            options: options.clone(),
        })
    }

    /// Sends a message, and returns once the server has named its task or answered it.
    pub async fn start(&self, message: Message) -> Result<Follower, Error> {
        Follower::start(self.clone(), message).await
    }

    /// Follows a task that was started earlier.
    pub async fn attach(&self, id: &str) -> Result<Follower, Error> {
        Follower::attach(self.clone(), id).await
    }

    /// `SendMessage`.
    pub async fn send(
        &self,
        mut request: SendMessageRequest,
    ) -> Result<SendMessageResponse, Error> {
        request.tenant.clone_from(&self.tenant);
        self.binding.send(request).await
    }

    /// `SendStreamingMessage`.
    pub async fn stream(&self, mut request: SendMessageRequest) -> Result<Events, Error> {
        request.tenant.clone_from(&self.tenant);
        self.binding.stream(request).await
    }

    /// `GetTask`, with the latest `history_length` messages or else the server's default.
    pub async fn get(&self, id: &str, history_length: Option<i32>) -> Result<Task, Error> {
        let request = GetTaskRequest {
            tenant: self.tenant.clone(),
            id: id.into(),
            history_length,
        };
        self.promptly(self.binding.get(request)).await
    }

    /// `ListTasks`.
    pub async fn list(&self, mut request: ListTasksRequest) -> Result<ListTasksResponse, Error> {
        request.tenant.clone_from(&self.tenant);
        self.promptly(self.binding.list(request)).await
    }

    /// `CancelTask`.
    pub async fn cancel(&self, id: &str) -> Result<Task, Error> {
        let request = CancelTaskRequest {
            tenant: self.tenant.clone(),
            id: id.into(),
            metadata: None,
        };
        self.promptly(self.binding.cancel(request)).await
    }

    /// `SubscribeToTask`. A server that knows the [`Event::id`] in `after` goes on from there.
    pub async fn subscribe(&self, id: &str, after: Option<&str>) -> Result<Events, Error> {
        let request = SubscribeToTaskRequest {
            tenant: self.tenant.clone(),
            id: id.into(),
        };
        self.promptly(self.binding.subscribe(request, after)).await
    }

    async fn promptly<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let limit = self.options.timeout;
        let reply = tokio::time::timeout(limit, call).await;
        reply.map_err(|_| Error::Lost(format!("nothing came for {limit:?}")))?
    }
}
