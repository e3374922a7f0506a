//! The MCP client: the servers of a configuration, as the engine's [`Toolbox`].
//!
//! A `Server` connects when it is first needed and again after it has died. A `Connection` sends
//! each request exactly once, and knows whether one that failed had left. A `Conversation` is
//! all the requests of one call.

mod arguments;
mod catalog;
mod changes;
mod connection;
mod conversation;
mod desk;
mod elicitation;
mod endpoint;
mod export;
mod failure;
mod flight;
mod flood;
mod following;
mod form;
mod handshake;
mod http;
mod inspection;
mod interim;
mod listing;
mod method;
mod pinning;
mod policy;
mod pool;
mod result;
mod server;
mod signals;
mod spec;
mod sse;
mod stdio;
mod succession;
mod survey;
mod tool;
mod unusable;
pub(crate) mod uri;
mod verbatim;

use std::path::Path;
use std::sync::Arc;

use crosstie_engine::map::Survey;
use crosstie_engine::{Callee, Caller, Context, Effect, Failure, Rules, Toolbox};
use futures::future::{BoxFuture, join_all};
use indexmap::IndexMap;
use serde_json::Value;

pub use self::elicitation::{INPUT_REQUESTS, INPUT_TYPE};
pub use self::export::{ExportSettings, ExportSpec};
pub use self::failure::ConnectError;
pub(crate) use self::form::refusal_in;
pub(crate) use self::inspection::inspect;
pub use self::listing::Listing;
pub use self::method::{COMPLETE, GET_PROMPT, LIST_RESOURCES, READ_RESOURCE};
pub use self::result::WHOLE_TYPE;
use self::server::{Server, Session};
pub use self::spec::{ServerSpec, TransportKind};
use self::tool::Tool;
pub use self::unusable::Unusable;
use crate::credentials::Credentials;
use crate::{Place, Problem};

/// The member of a call's `_meta` that is the same each time that one call is repeated.
pub const IDEMPOTENCY_KEY: &str = "crosstie/idempotencyKey";

/// The default limit on one reply, in bytes.
pub const DEFAULT_REPLY_LIMIT: usize = 16 * 1024 * 1024;

/// The MCP servers of one configuration.
#[derive(Default)]
pub struct Servers {
    servers: IndexMap<String, Arc<Server>>,
    unusable: Vec<Unusable>,
    /// Canceled when another configuration has taken over, or the server stops.
    superseded: tokio_util::sync::CancellationToken,
}

/// What trying a server showed.
#[derive(Debug)]
pub struct Offer {
    /// The revision of MCP that it speaks with us.
    pub version: String,
    /// Its tools, with their effects.
    pub tools: Vec<(String, Effect)>,
    /// The tools whose effect nothing states.
    pub assumed: Vec<String>,
    /// The configuration's rules that match none of them.
    pub problems: Vec<Problem>,
}

/// A tool, as its server describes it.
pub struct Listed {
    /// Its name, without the server's.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub input_schema: Arc<rmcp::model::JsonObject>,
    /// All that its server says of it.
    pub definition: Value,
    /// What holds for calls to it.
    pub rules: Arc<Rules>,
}

/// How a call is made for an MCP client of ours, who is to see the server as it is.
#[derive(Clone, Default)]
pub struct Relay {
    /// The client's capabilities, which a 2026 server is told in place of ours.
    pub capabilities: Option<Value>,
    /// Called inside the call, if the server answers with a task.
    pub on_task: Option<fn(&Context)>,
    /// How long a question that keeps the call in memory waits, before it is answered `cancel`.
    pub question_timeout: Option<std::time::Duration>,
}

/// Whether a name after `SERVER.` stands for something other than a tool.
pub(crate) fn is_reserved(name: &str) -> bool {
    method::Method::named(name) != method::Method::Tool
}

impl Servers {
    /// Checks the `mcp` section of a configuration in the folder `base`. This starts nothing.
    pub fn new(
        specs: &IndexMap<String, ServerSpec>,
        base: &Path,
        credentials: &Credentials,
        reply_limit: usize,
    ) -> Result<Self, Vec<Problem>> {
        let mut problems = Vec::new();
        let mut servers = IndexMap::new();
        for (name, spec) in specs {
            if let Some(server) =
                Server::new(name, spec, base, credentials, reply_limit, &mut problems)
            {
                servers.insert(name.clone(), Arc::new(server));
            }
        }
        if problems.is_empty() {
            Ok(Self {
                servers,
                ..Self::default()
            })
        } else {
            Err(problems)
        }
    }

    /// Connects to every server at once, and says of each what it offers or why it cannot be used.
    /// Those that need a caller's own credential are left out.
    pub async fn connect(&self) -> Vec<(String, Result<Offer, ConnectError>)> {
        let shared = self
            .servers
            .iter()
            .filter(|(_, server)| !server.is_personal());
        let offers = shared.map(async |(name, server)| {
            let offer = server.session().await.map(|session| Offer {
                version: session.connection.version(),
                tools: session.catalog.effects(),
                assumed: session.catalog.assumed(),
                problems: session.catalog.unmatched_rules().to_vec(),
            });
            (name.clone(), offer)
        });
        let mut offers = join_all(offers).await;
        let unusable = self.unusable();
        offers.extend(unusable.map(|it| (it.name.clone(), Err(ConnectError::new(&it.why)))));
        offers
    }

    /// What the configuration alone says of a tool: its effect, and whether it has `approval: never`.
    pub fn stated(&self, tool: &str) -> (Option<Effect>, bool) {
        let found = tool
            .split_once('.')
            .and_then(|(server, name)| Some((self.servers.get(server)?, name)));
        found.map_or((None, false), |(server, name)| server.policy.stated(name))
    }

    /// Fails if `caller` has no credential for a server that needs one.
    pub async fn check_login(&self, server: &str, caller: &Caller) -> Result<(), Failure> {
        match self.servers.get(server) {
            Some(server) => server.for_caller(&caller.id).check_login().await,
            None => Ok(()),
        }
    }

    /// The tools that one server offers to `caller`.
    pub async fn tools(&self, server: &str, caller: &Caller) -> Result<Vec<Listed>, ConnectError> {
        let mut session = self.session(server, caller).await?;
        if session.has_expired() && session.doubt_catalog() {
            session = self.session(server, caller).await?;
        }
        Ok(session.catalog.listed())
    }

    /// What else one server offers to `caller` just now, as the server wrote it.
    pub async fn list(
        &self,
        server: &str,
        caller: &Caller,
        listing: Listing,
    ) -> Result<Vec<Value>, ConnectError> {
        self.session(server, caller)
            .await?
            .connection
            .list(listing)
            .await
    }

    async fn session(&self, server: &str, caller: &Caller) -> Result<Arc<Session>, ConnectError> {
        self.server(server)?.for_caller(&caller.id).session().await
    }

    /// Like [`Toolbox::find`], but the result is one part of [`WHOLE_TYPE`], and a failure has the
    /// server's reply.
    pub fn whole(
        &self,
        name: &str,
        caller: &Caller,
        relay: Relay,
    ) -> Result<Arc<dyn Callee>, Failure> {
        self.callee(name, caller, Some(relay))
    }

    fn callee(
        &self,
        name: &str,
        caller: &Caller,
        relay: Option<Relay>,
    ) -> Result<Arc<dyn Callee>, Failure> {
        let Some((server, tool)) = name.split_once('.') else {
            let reason = format!("`{name}` is not a tool's name; write SERVER.TOOL");
            return Err(Failure::permanent(reason));
        };
        match self.servers.get(server) {
            Some(server) => Ok(Arc::new(Tool::new(
                server.for_caller(&caller.id),
                tool,
                relay,
            ))),
            None if let Some(it) = self.unusable.iter().find(|it| it.name == server) => {
                Err(Failure::permanent(it.to_string()))
            }
            None => {
                let known = self.servers.keys().map(String::as_str);
                let problem = Problem::unknown(&Place::default(), "MCP server", server, known);
                Err(Failure::permanent(problem.to_string()))
            }
        }
    }

    /// Ends every connection and child process. Later calls fail without being sent.
    pub async fn shutdown(&self) {
        self.superseded.cancel();
        join_all(self.servers.values().map(|server| server.close())).await;
    }
}

impl Toolbox for Servers {
    fn survey(&self) -> BoxFuture<'_, Vec<Survey>> {
        Box::pin(join_all(self.servers.values().cloned().map(survey::survey)))
    }

    fn find(&self, name: &str, caller: &Caller) -> Result<Arc<dyn Callee>, Failure> {
        self.callee(name, caller, None)
    }
}
