//! Accepting connections.

use std::future::Future;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

/// How long replies that are on their way may take once the server has been told to stop.
const LAST_REPLIES: Duration = Duration::from_secs(2);

/// Serves `router` until `stop` ends, and then lets the last replies go out.
pub async fn serve(mut listener: TcpListener, router: Router, stop: impl Future<Output = ()>) {
    let protocols = auto::Builder::new(TokioExecutor::new());
    let connections = GracefulShutdown::new();
    let mut stop = pin!(stop);
    loop {
        let socket = tokio::select! {
            // Unlike tokio's, axum's `accept` waits and tries again when it fails.
            (socket, _) = Listener::accept(&mut listener) => socket,
            () = &mut stop => break,
        };
        // Without it, an event that follows another waits for the client's delayed acknowledgement.
        drop(socket.set_nodelay(true));
        let service = TowerToHyperService::new(router.clone());
        let connection = protocols.serve_connection(TokioIo::new(socket), service);
        tokio::spawn(connections.watch(connection.into_owned()));
    }
    drop(listener);
    drop(tokio::time::timeout(LAST_REPLIES, connections.shutdown()).await);
}
