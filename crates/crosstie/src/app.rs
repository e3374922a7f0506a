//! Puts the parts together into a running server.

mod bare;
mod live;
mod retention;
mod storage;
mod wiring;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;
use axum::Router;
use crosstie_engine::store::{Store, StoreError};
use crosstie_engine::trust::Pins;
use crosstie_engine::{Engine, Setup, Vault, secrets};
use crosstie_server::console::{self, SignInLink};
use crosstie_server::{Front, Port, Tls, TlsError};
use crosstie_store::{DatabaseError, OpenError};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{oneshot, watch};
use url::Url;

pub(crate) use self::bare::bare_engine;
pub(crate) use self::live::{Live, ReloadError};
pub(crate) use self::storage::Keys;
use self::wiring::Wiring;
use crate::config::Config;
use crate::data_dir::Announcement;
use crate::otel;

/// How many connections may wait to be accepted. The system lowers it to its own limit.
const BACKLOG: u32 = 4096;

/// A server that has its port and its folder, and whose unfinished tasks are going on.
pub struct App {
    url: Url,
    /// Absent if it is mounted in a router that someone else serves.
    port: Option<Port>,
    /// The address of `server.metrics_listen`.
    metrics: Option<(TcpListener, Url)>,
    /// Before `live`, so that it is withdrawn while the folder is still locked.
    announcement: Announcement,
    live: Arc<Live>,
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
    #[error("cannot listen on {address}: {cause}; set another address in `server.{key}`")]
    Listen {
        /// Its setting.
        key: &'static str,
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
    /// Its PostgreSQL database cannot be reached, or is not one that it can use.
    #[error("{0} (server.database)")]
    Database(#[from] DatabaseError),
    /// The other nodes have another secret.
    #[error("server.secret is not the one that {0} was set up with; give every node the same")]
    Secret(String),
    /// Its database failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl App {
    /// Takes the folder and the port, and lets unfinished tasks go on.
    pub async fn start(config: Config) -> Result<Self, StartError> {
        Self::start_with(config, |store| store).await
    }

    /// Like [`start`](Self::start), with what `wrap` makes of its store. The fault harness needs it.
    pub async fn start_with(
        config: Config,
        wrap: impl FnOnce(Arc<dyn Store>) -> Arc<dyn Store>,
    ) -> Result<Self, StartError> {
        Self::start_at(config, None, wrap).await
    }

    /// Like [`start`](Self::start), with no port: someone else serves its router at `url`.
    pub(crate) async fn mounted(config: Config, url: Url) -> Result<Self, StartError> {
        Self::start_at(config, Some(url), |store| store).await
    }

    async fn start_at(
        config: Config,
        mounted: Option<Url>,
        wrap: impl FnOnce(Arc<dyn Store>) -> Arc<dyn Store>,
    ) -> Result<Self, StartError> {
        let folder = config.server.data_dir.clone();
        let in_folder = |cause| StartError::DataDir {
            path: folder.path().to_owned(),
            cause,
        };

        let (store, keys) = storage::open(&config.server).await?;
        let (store, key, operator_token) = (wrap(store), keys.key, keys.operator_token);
        let pins = Arc::new(Pins::open(store.clone()).await?);
        let server = &config.server;
        secrets::add(&operator_token);
        // Before the engine starts: a server that cannot listen must not begin any call.
        let address = server.listen;
        let tls = server.tls.as_ref().map(|files| files.load()).transpose()?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let (listener, url) = match mounted {
            Some(url) => (None, url),
            None => {
                listen("listen", address, scheme).map(|(listener, url)| (Some(listener), url))?
            }
        };
        let metrics = server.metrics_listen;
        let metrics = metrics
            .map(|address| listen("metrics_listen", address, "http"))
            .transpose()?;
        otel::start();
        let certificate = tls.as_ref().map(Tls::certificate);
        let announcement = folder.announce(&url, certificate).map_err(in_folder)?;

        if address.ip().is_unspecified() && server.public_url.is_none() {
            tracing::warn!(
                "cards advertise {url}, which only this machine can reach; set server.public_url"
            );
        }
        let public_url = server.public_url.clone().unwrap_or_else(|| url.clone());
        let wiring = Wiring {
            store: store.clone(),
            key,
            pins,
            // A certificate is for the public name.
            near_url: if tls.is_some() { &public_url } else { &url }.clone(),
            public_url,
            operator_token,
            mcp_subscriptions: Arc::default(),
            load: Default::default(),
        };
        let (lineup, options) = wiring.connect(&config);
        wiring.receive_programs(&config);
        let engine = Engine::start(Setup {
            store,
            vault: Vault::new(&key),
            lineup,
        })
        .await?;
        let front = Front::new(engine.clone(), options, tls);
        let port = listener.map(|listener| Port {
            listener,
            keep_alive: server.keep_alive,
        });
        let live = Arc::new(Live {
            wiring,
            engine,
            front: Arc::new(ArcSwap::from_pointee(front)),
            config: watch::Sender::new(Arc::new(config)),
        });
        live.name_what_is_missing().await?;
        Ok(Self {
            url,
            port,
            metrics,
            announcement,
            live,
        })
    }

    /// The address that it really listens on.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The address that its cards advertise.
    pub fn public_url(&self) -> &Url {
        &self.live.wiring.public_url
    }

    /// Where it serves metrics without credentials, if it does.
    pub fn metrics_url(&self) -> Option<&Url> {
        self.metrics.as_ref().map(|(_, url)| url)
    }

    /// The token that opens its admin API.
    pub fn operator_token(&self) -> &str {
        &self.live.wiring.operator_token
    }

    /// Makes a link that signs the operator in to its console, once.
    pub async fn sign_in_link(&self) -> Result<SignInLink, StoreError> {
        let keyring = self.live.wiring.keyring();
        console::sign_in_link(&keyring, self.public_url(), self.operator_token()).await
    }

    /// The engine that runs its tasks.
    pub fn engine(&self) -> &Engine {
        &self.live.engine
    }

    /// Its configuration, which can be reloaded.
    pub(crate) fn live(&self) -> Arc<Live> {
        Arc::clone(&self.live)
    }

    /// All its interfaces.
    pub(crate) fn router(&self) -> Router {
        self.live.front.load().router()
    }

    /// Serves until `stop` ends. Then it takes no more work, gives running calls time to end, and
    /// ends the MCP servers that it started.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let live = &self.live;
        let tending = tokio::spawn(Arc::clone(live).tend());
        let (keep_scraping, stop_scraping) = oneshot::channel::<()>();
        let scraping = async {
            if let Some((listener, _)) = self.metrics {
                let keep_alive = live.config().server.keep_alive;
                let router = crosstie_server::metrics_router(live.engine.clone());
                let front = live.front.load().beside(router);
                let front = Arc::new(ArcSwap::from_pointee(front));
                let stopped = async { drop(stop_scraping.await) };
                crosstie_server::serve(
                    Port {
                        listener,
                        keep_alive,
                    },
                    front,
                    stopped,
                )
                .await;
            }
        };
        let drained = async {
            stop.await;
            tending.abort();
            // It holds the store, which must be closed by the time that this returns.
            drop(tending.await);
            live.engine.drain(live.config().server.grace).await;
        };
        let serving = async {
            match self.port {
                Some(port) => crosstie_server::serve(port, Arc::clone(&live.front), drained).await,
                None => drained.await,
            }
            drop(keep_scraping);
        };
        tokio::join!(serving, scraping);
        drop(self.announcement);
        let config = live.config();
        tokio::join!(config.mcp.shutdown(), otel::flush());
    }
}

fn listen(
    key: &'static str,
    address: SocketAddr,
    scheme: &str,
) -> Result<(TcpListener, Url), StartError> {
    bind(address, scheme).map_err(|cause| StartError::Listen {
        key,
        address,
        cause,
    })
}

fn bind(address: SocketAddr, scheme: &str) -> io::Result<(TcpListener, Url)> {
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
