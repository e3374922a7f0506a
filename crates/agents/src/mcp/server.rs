//! One configured server, and its connection over time.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crosstie_engine::Need;
use crosstie_engine::telemetry::Span;
use futures::future::{BoxFuture, FutureExt, Shared, join_all};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::catalog::Catalog;
use super::connection::Connection;
use super::endpoint::Endpoint;
use super::failure::ConnectError;
use super::inspection::explained;
use super::pinning::Pinning;
use super::policy::Policy;
use super::pool::Pool;
use super::spec::ServerSpec;
use crate::credentials::{Access, Credentials, Login};
use crate::{Place, Problem, Stamps};

/// Long enough for a launcher such as `npx` to download the server first.
const OPEN_TIMEOUT: Duration = Duration::from_secs(120);

/// Calls that keep failing their checks have the tools listed again no more often than this.
const RELIST_AFTER: Duration = Duration::from_secs(1);

/// How often a server that has been replaced looks whether it is still in use.
const RETIRE_EVERY: Duration = Duration::from_millis(50);

type Opened = Result<Arc<Session>, ConnectError>;
type Opening = Shared<BoxFuture<'static, Opened>>;

pub(super) struct Server {
    pub(super) name: String,
    endpoint: Endpoint,
    pub(super) code: Stamps,
    pub(super) policy: Arc<Policy>,
    /// Set if each caller is someone else there, and so has a server of their own in `pool`.
    personal: Option<Arc<Access>>,
    pool: Pool,
    reply_limit: usize,
    wants_legacy: bool,
    link: Mutex<Link>,
    closed: CancellationToken,
}

#[derive(Clone)]
enum Link {
    Down,
    /// Every caller waits for this one attempt, which goes on if they give up.
    Opening(Opening),
    Up(Arc<Session>),
    /// The session of the configuration before. Its connection is good, and its rules are not.
    Inherited(Opening),
}

/// A connection, and the tools that were listed on it.
pub(super) struct Session {
    pub(super) connection: Arc<Connection>,
    pub(super) catalog: Catalog,
    listed_at: Instant,
    /// How many changes the operator had accepted by then.
    acceptances: u64,
}

impl Session {
    /// Has the tools listed again before the next call, unless they just were. Says which.
    pub(super) fn doubt_catalog(&self) -> bool {
        let is_old = self.listed_at.elapsed() >= RELIST_AFTER;
        if is_old {
            self.connection.signals().set_tools_changed(true);
        }
        is_old
    }

    /// Whether the tools may have changed without word, by what a 2026 server says of its list.
    pub(super) fn has_expired(&self) -> bool {
        let connection = &self.connection;
        !connection.is_legacy()
            && !connection.signals().is_listening()
            && self.listed_at.elapsed() >= connection.signals().list_life()
    }

    fn is_current(&self, pinning: &Pinning) -> bool {
        let signals = self.connection.signals();
        !signals.is_broken()
            && !signals.tools_changed()
            && self.acceptances == pinning.acceptances()
    }
}

impl Server {
    /// Says in the span of a request where it goes.
    pub(super) fn describe(&self, span: &mut Span) {
        match &self.endpoint {
            Endpoint::Stdio(_) => span.set("network.transport", "pipe"),
            Endpoint::Http { url, .. } => span
                .set("network.transport", "tcp")
                .set("network.protocol.name", "http")
                .server(url.host_str(), url.port_or_known_default()),
        };
    }

    pub(super) fn new(
        name: &str,
        spec: &ServerSpec,
        base: &Path,
        credentials: &Credentials,
        reply_limit: usize,
        problems: &mut Vec<Problem>,
    ) -> Option<Self> {
        let place = Place::default().key("mcp").key(name);
        if name.is_empty() || name.contains('.') {
            let message = "a server's name cannot be empty or hold a dot";
            let problem = Problem::new(&place, message).at_key();
            problems.push(problem.suggest("the dot in SERVER.TOOL ends the server's name"));
        }
        let endpoint = Endpoint::new(spec, base, &place).map_err(|problem| problems.push(problem));
        let policy = Arc::new(Policy::new(spec, &place, problems));
        let endpoint = endpoint.ok()?;
        let access = match &endpoint {
            Endpoint::Http { url, .. } => {
                credentials.access(spec.credentials.as_deref(), url, &place)
            }
            Endpoint::Stdio(_) => Ok(None),
        };
        let access = access.map_err(|problem| problems.push(problem)).ok()?;
        access.iter().for_each(|access| access.set_mcp());
        Some(Self {
            name: name.to_owned(),
            code: endpoint.code(),
            endpoint: endpoint.with_login(access.as_ref().and_then(Access::shared_login)),
            personal: access.filter(|access| access.is_personal()),
            pool: Pool::default(),
            policy,
            reply_limit,
            wants_legacy: spec.legacy,
            link: Mutex::new(Link::Down),
            closed: CancellationToken::new(),
        })
    }

    pub(super) fn is_personal(&self) -> bool {
        self.personal.is_some()
    }

    /// The server as the tasks of the caller with this id reach it.
    pub(super) fn for_caller(self: &Arc<Self>, caller: &str) -> Arc<Self> {
        let Some(access) = &self.personal else {
            return self.clone();
        };
        self.pool.get(caller, || Self {
            name: self.name.clone(),
            endpoint: self.endpoint.clone().with_login(Some(access.login(caller))),
            code: self.code.clone(),
            personal: None,
            pool: Pool::default(),
            policy: self.policy.clone(),
            reply_limit: self.reply_limit,
            wants_legacy: self.wants_legacy,
            link: Mutex::new(Link::Down),
            closed: self.closed.child_token(),
        })
    }

    /// Fails if no credential can be had for it.
    pub(super) async fn check_login(&self) -> Result<(), crosstie_engine::Failure> {
        Login::check(self.endpoint.login()).await
    }

    /// Waits until the caller has supplied something for `need`.
    pub(super) async fn credential_after(&self, need: &Need) {
        if let Some(login) = self.endpoint.login() {
            login.await_change(need).await;
        }
    }

    pub(super) fn pinning(&self) -> &Pinning {
        &self.policy.pinning
    }

    /// Has the tools listed again before they are next used.
    pub(super) fn forget_tools(&self) {
        if let Link::Up(session) = &*self.link.lock() {
            session.connection.signals().set_tools_changed(true);
        }
    }

    /// The current session, opened now if there is none.
    pub(super) async fn session(self: &Arc<Self>) -> Opened {
        let opening = {
            let mut link = self.link.lock();
            let opening = match &*link {
                Link::Up(session) if session.is_current(self.pinning()) => {
                    return Ok(session.clone());
                }
                Link::Up(session) => self.start_opening(Some(opened(session))),
                Link::Inherited(earlier) => self.start_opening(Some(earlier.clone())),
                Link::Down => self.start_opening(None),
                Link::Opening(opening) => opening.clone(),
            };
            *link = Link::Opening(opening.clone());
            opening
        };
        opening.await
    }

    fn start_opening(self: &Arc<Self>, old: Option<Opening>) -> Opening {
        let server = self.clone();
        let stopping = || ConnectError::new("Crosstie is shutting down");
        let task = tokio::spawn(async move {
            let opened = server.closed.run_until_cancelled(server.open_logged(old));
            let opened = opened.await.unwrap_or_else(|| Err(stopping()));
            *server.link.lock() = opened.clone().map_or(Link::Down, Link::Up);
            opened
        });
        task.map(move |opened| opened.unwrap_or_else(|_| Err(stopping())))
            .boxed()
            .shared()
    }

    async fn open_logged(&self, old: Option<Opening>) -> Opened {
        let opened = tokio::time::timeout(OPEN_TIMEOUT, self.open(old)).await;
        let opened = opened.unwrap_or_else(|_| {
            let limit = humantime::format_duration(OPEN_TIMEOUT);
            Err(ConnectError::new(format!(
                "it was not ready within {limit}"
            )))
        });
        match &opened {
            Ok(session) => {
                let version = session.connection.version();
                tracing::debug!(server = self.name, version, "the MCP server is ready");
                for problem in session.catalog.unmatched_rules() {
                    tracing::error!("{problem}");
                }
            }
            Err(error) => self.log(error),
        }
        opened
    }

    async fn open(&self, old: Option<Opening>) -> Opened {
        if let Some(old) = old
            && let Ok(old) = old.await
            && !old.connection.signals().is_broken()
            && let Ok(session) = self.list(old.connection.clone()).await
        {
            return Ok(session);
        }
        match Connection::open(
            &self.name,
            &self.endpoint,
            self.reply_limit,
            self.wants_legacy,
        )
        .await
        {
            Ok(connection) => self.list(Arc::new(connection)).await,
            Err(error) => Err(explained(error, &self.endpoint).await),
        }
    }

    async fn list(&self, connection: Arc<Connection>) -> Opened {
        connection.listen().await;
        connection.signals().set_tools_changed(false);
        let tools = connection.list_tools().await?;
        let (pinning, instructions) = (self.pinning(), connection.instructions());
        let acceptances = pinning.acceptances();
        let standings = pinning.compare(&self.name, instructions, &tools).await?;
        Ok(Arc::new(Session {
            connection,
            catalog: Catalog::new(tools, &self.policy, &standings),
            acceptances,
            listed_at: Instant::now(),
        }))
    }

    /// Tells the operator what callers are not told: where the server is, and the whole cause.
    pub(super) fn log(&self, error: &ConnectError) {
        let (at, error) = (&self.endpoint, error.for_operator());
        tracing::warn!(server = self.name, %at, error, "the MCP server failed");
    }

    pub(super) fn is_local(&self) -> bool {
        self.endpoint.is_local()
    }

    /// Whether a connection of the one would do for the other.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        let access = |server: &Self| server.personal.as_ref().map(Arc::as_ptr);
        self.endpoint == other.endpoint
            && self.code == other.code
            && self.reply_limit == other.reply_limit
            && self.wants_legacy == other.wants_legacy
            && access(self) == access(other)
    }

    pub(super) fn take_over(self: &Arc<Self>, earlier: &Self) {
        let link = earlier.link.lock().clone();
        *self.link.lock() = match link {
            Link::Down => Link::Down,
            Link::Up(session) => Link::Inherited(opened(&session)),
            Link::Opening(opening) | Link::Inherited(opening) => Link::Inherited(opening),
        };
        for (caller, earlier) in earlier.pool.members() {
            self.for_caller(&caller).take_over(&earlier);
        }
    }

    /// Waits until no call holds the server, and drops its connections, which closes them.
    pub(super) async fn retire(self: &Arc<Self>) {
        while Arc::strong_count(self) > 1 {
            tokio::time::sleep(RETIRE_EVERY).await;
        }
        *self.link.lock() = Link::Down;
        self.pool.drain();
    }

    pub(super) async fn close(&self) {
        self.closed.cancel();
        join_all(self.pool.drain().iter().map(|server| server.hang_up())).await;
        self.hang_up().await;
    }

    async fn hang_up(&self) {
        let link = std::mem::replace(&mut *self.link.lock(), Link::Down);
        let session = match link {
            Link::Up(session) => Some(session),
            Link::Opening(opening) | Link::Inherited(opening) => opening.await.ok(),
            Link::Down => None,
        };
        if let Some(session) = session {
            session.connection.close().await;
        }
    }
}

fn opened(session: &Arc<Session>) -> Opening {
    std::future::ready(Ok(session.clone())).boxed().shared()
}
