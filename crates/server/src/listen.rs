//! Accepting connections.

mod connection;
mod shortcut;

use std::future::Future;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use axum::Router;
use axum::serve::Listener;
use crosstie_engine::Engine;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;

use self::connection::Connection;
use crate::routes::{self, App};
use crate::{Options, Tls};

/// How long replies that are on their way may take once the server has been told to stop.
const LAST_REPLIES: Duration = Duration::from_secs(2);

/// Pings are there to keep proxies from closing a quiet connection, not to drop slow clients.
const PING_TIMEOUT: Duration = Duration::from_secs(600);

/// A gRPC client has one connection for all its calls, and each task that it follows is a stream.
const STREAMS_PER_CONNECTION: u32 = 10_000;

/// The head of an HTTP/1 request must fit in this.
const LARGEST_HEAD: usize = 64 * 1024;

/// A socket that listens, and how its connections are served.
pub struct Port {
    /// The socket.
    pub listener: TcpListener,
    /// How long an HTTP/2 connection may be silent before it gets a ping. gRPC has no comments.
    pub keep_alive: Duration,
}

/// What answers at a port. Each request gets the one that holds when it comes, also on a
/// connection that is older.
pub struct Front {
    router: Router,
    /// What the router serves, if that is the agents.
    app: Option<Arc<App>>,
    options: Options,
    tls: Option<Tls>,
}

impl Front {
    /// All interfaces of an engine. With `tls`, every connection is TLS.
    pub fn new(engine: Engine, options: Options, tls: Option<Tls>) -> Self {
        let app = routes::app(engine, options.clone());
        Self {
            router: routes::router(Arc::clone(&app)),
            app: Some(app),
            options,
            tls,
        }
    }

    /// Another router under the same limits, without TLS.
    pub fn beside(&self, router: Router) -> Self {
        Self {
            router,
            app: None,
            options: self.options.clone(),
            tls: None,
        }
    }

    /// The interfaces, for a port that someone else serves.
    pub fn router(&self) -> Router {
        self.router.clone()
    }
}

/// Serves `front` until `stop` ends, and then lets the last replies go out.
pub async fn serve(mut port: Port, front: Arc<ArcSwap<Front>>, stop: impl Future<Output = ()>) {
    let mut protocols = auto::Builder::new(TokioExecutor::new());
    protocols.http1().max_buf_size(LARGEST_HEAD);
    protocols
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(port.keep_alive)
        .keep_alive_timeout(PING_TIMEOUT)
        .max_concurrent_streams(STREAMS_PER_CONNECTION);
    let connections = GracefulShutdown::new();
    let mut stop = pin!(stop);
    loop {
        let socket = tokio::select! {
            // Unlike tokio's, axum's `accept` waits and tries again when it fails.
            (socket, _) = Listener::accept(&mut port.listener) => socket,
            () = &mut stop => break,
        };
        // Without it, an event that follows another waits for the client's delayed acknowledgement.
        drop(socket.set_nodelay(true));
        let connection = Connection {
            protocols: protocols.clone(),
            front: Arc::clone(&front),
            watcher: connections.watcher(),
        };
        match front.load().tls.clone() {
            None => tokio::spawn(connection.serve(socket)),
            // The handshake belongs to the connection's own task, so a slow one holds nobody up.
            Some(tls) => tokio::spawn(async move {
                if let Some(stream) = tls.accept(socket).await {
                    connection.serve(stream).await;
                }
            }),
        };
    }
    drop(port);
    drop(tokio::time::timeout(LAST_REPLIES, connections.shutdown()).await);
}
