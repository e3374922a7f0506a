//! Puts the parts together into a running server.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use crosstie_a2a::signing::SigningKey;
use crosstie_agents::egress::Egress;
use crosstie_agents::mcp;
use crosstie_agents::peer::Peers;
use crosstie_agents::push::Webhooks;
use crosstie_engine::store::StoreError;
use crosstie_engine::trust::Pins;
use crosstie_engine::{Engine, Keyring, Settings, Setup, Vault, secrets};
use crosstie_server::{Options, Port, Tls, TlsError};
use crosstie_store::{OpenError, Sqlite};
use tokio::net::{TcpListener, TcpSocket};
use url::Url;

use crate::config::Config;
use crate::data_dir::Announcement;

/// How long running calls get to end when the server stops. It is below the 30 seconds after which
/// Kubernetes kills.
const GRACE: Duration = Duration::from_secs(20);

/// How many connections may wait to be accepted. The system lowers it to its own limit.
const BACKLOG: u32 = 4096;

/// A server that has its port and its folder, and whose unfinished tasks are going on.
pub struct App {
    url: Url,
    options: Options,
    /// Absent if it is mounted in a router that someone else serves.
    port: Option<Port>,
    /// Before `engine`, so that it is withdrawn while the folder is still locked.
    announcement: Announcement,
    engine: Engine,
    mcp: Arc<mcp::Servers>,
    peers: Peers,
}

/// Why a server did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// Its folder cannot be written.
    #[error("cannot use {} (server.data_dir): {cause}", path.display())]
    DataDir {
        /// The folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Its address is taken or not allowed.
    #[error("cannot listen on {address}: {cause}; set another address in `server.listen`")]
    Listen {
        /// The address.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// Its certificate or key cannot be used.
    #[error("{0} (server.tls)")]
    Tls(#[from] TlsError),
    /// Its database is in use, or is not one that it can read.
    #[error(transparent)]
    Open(#[from] OpenError),
    /// Its database failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl App {
    /// Takes the folder and the port, and lets unfinished tasks go on.
    pub async fn start(config: Config) -> Result<Self, StartError> {
        Self::start_at(config, None).await
    }

    /// Like [`start`](Self::start), with no port: someone else serves its router at `url`.
    pub(crate) async fn mounted(config: Config, url: Url) -> Result<Self, StartError> {
        Self::start_at(config, Some(url)).await
    }

    async fn start_at(config: Config, mounted: Option<Url>) -> Result<Self, StartError> {
        let compiler = config.compiler();
        let folder = config.server.data_dir.clone();
        let in_folder = |cause| StartError::DataDir {
            path: folder.path().to_owned(),
            cause,
        };

        folder.create().map_err(in_folder)?;
        let store = Arc::new(Sqlite::open(folder.path())?);
        let trust = config.pin_with(Pins::open(store.clone()).await?);
        let (server, limits) = (config.server, config.limits);
        let operator_token = folder.ensure_operator_token().map_err(in_folder)?;
        secrets::add(&operator_token);
        // Before the engine starts: a server that cannot listen must not begin any call.
        let address = server.listen;
        let tls = server.tls.map(|files| files.load()).transpose()?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let (listener, url) = match mounted {
            Some(url) => (None, url),
            None => listen(address, scheme)
                .map(|(listener, url)| (Some(listener), url))
                .map_err(|cause| StartError::Listen { address, cause })?,
        };
        let certificate = tls.as_ref().map(Tls::certificate);
        let announcement = folder.announce(&url, certificate).map_err(in_folder)?;

        let key = folder.ensure_key().map_err(in_folder)?;
        if address.ip().is_unspecified() && server.public_url.is_none() {
            tracing::warn!(
                "cards advertise {url}, which only this machine can reach; set server.public_url"
            );
        }
        let public_url = server.public_url.unwrap_or_else(|| url.clone());
        let keyring = Keyring::new(store.clone(), Vault::new(&key));
        config.credentials.attach(keyring, public_url.clone());
        let engine = Engine::start(Setup {
            store,
            agents: config.agents,
            toolbox: config.mcp.clone(),
            compiler: Some(compiler),
            courier: Arc::new(Webhooks(Arc::new(Egress::new(server.allow_addresses)))),
            vault: Vault::new(&key),
            notifier: server
                .notify
                .map(|url| Arc::new(crosstie_agents::notify::Webhook(url)) as _),
            settings: Settings {
                dedupe_window: server.dedupe_window,
                delegation_depth: limits.delegation_depth,
                running_tasks: limits.running_tasks,
            },
        })
        .await?;
        for server in config.mcp.unusable() {
            tracing::warn!("{server}");
        }
        for (task, agent) in engine.orphans().await? {
            tracing::warn!(
                "task {task} is unfinished, and its agent {agent} is gone; \
                 put the agent back, or run `crosstie tasks cancel {task}`"
            );
        }
        Ok(Self {
            options: Options {
                public_url,
                broker: config.credentials,
                keep_alive: server.keep_alive,
                a2a_versions: server.a2a_versions,
                auth: server.auth,
                signing_keys: server
                    .signing_keys
                    .iter()
                    .map(|label| SigningKey::derive(&key, label))
                    .collect(),
                trust,
                operator_token,
                request_body: limits.request_body,
                json_depth: limits.json_depth,
            },
            url,
            port: listener.map(|listener| Port {
                listener,
                tls,
                keep_alive: server.keep_alive,
            }),
            announcement,
            engine,
            mcp: config.mcp,
            peers: config.peers,
        })
    }

    /// The address that it really listens on.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The address that its cards advertise.
    pub fn public_url(&self) -> &Url {
        &self.options.public_url
    }

    /// The token that opens its admin API.
    pub fn operator_token(&self) -> &str {
        &self.options.operator_token
    }

    /// The engine that runs its tasks.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// All its interfaces.
    pub(crate) fn router(&self) -> Router {
        crosstie_server::router(self.engine.clone(), self.options.clone())
    }

    /// Serves until `stop` ends. Then it takes no more work, gives running calls time to end, and
    /// ends the MCP servers that it started.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let router = self.router();
        let refreshing = tokio::spawn(self.peers.keep_fresh());
        let drained = async {
            stop.await;
            refreshing.abort();
            self.engine.drain(GRACE).await;
        };
        match self.port {
            Some(port) => crosstie_server::serve(port, router, drained).await,
            None => drained.await,
        }
        drop(self.announcement);
        self.mcp.shutdown().await;
    }
}

fn listen(address: SocketAddr, scheme: &str) -> io::Result<(TcpListener, Url)> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    // Without it, the connections of a server that was just killed keep its port for a minute.
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let listener = socket.listen(BACKLOG)?;
    let mut bound = listener.local_addr()?;
    // "Every address" is not one that can be called.
    match bound.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => bound.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => bound.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    let url = format!("{scheme}://{bound}").parse();
    Ok((listener, url.map_err(io::Error::other)?))
}
