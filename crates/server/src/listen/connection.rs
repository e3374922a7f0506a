//! One connection: its requests are counted, and it is closed when it only takes up room.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwap;
use axum::body::Body;
use axum::http::Version;
use axum::response::{IntoResponse, Response};
use crosstie_a2a::{Error, ErrorKind, grpc};
use futures::FutureExt;
use futures::future::{Either, ready};
use hyper::Request;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::server::graceful::Watcher;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::io::InspectReader;

use super::Front;
use crate::load::Gauge;
use crate::reply::{self, Refusal};

/// Longer than load balancers keep an idle connection, or they would use one that we are closing.
const IDLE: Duration = Duration::from_secs(620);

/// How often a connection is looked at within its timeout. A request thus needs no timer.
const LOOKS: u32 = 4;

pub(super) struct Connection {
    pub(super) protocols: auto::Builder<TokioExecutor>,
    pub(super) front: Arc<ArcSwap<Front>>,
    pub(super) watcher: Watcher,
}

struct Activity {
    /// The open requests of the whole server.
    everyones: Arc<Gauge>,
    open: AtomicUsize,
    has_answered: AtomicBool,
    /// Whether the head of a request should be on its way.
    expects_head: AtomicBool,
    /// Its pings and settings are not the beginning of a request.
    is_http2: AtomicBool,
}

/// A request, until the end of its reply.
struct Open {
    activity: Arc<Activity>,
    is_counted: bool,
}

impl Connection {
    pub(super) async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let front = self.front.load_full();
        let patience = front.options.request_timeout;
        let activity = Arc::new(Activity {
            everyones: Arc::clone(&front.options.load.requests),
            open: 0.into(),
            has_answered: false.into(),
            expects_head: true.into(),
            is_http2: false.into(),
        });
        drop(front);
        let (reading, serving) = (Arc::clone(&activity), Arc::clone(&activity));
        let stream = InspectReader::new(stream, move |_: &[u8]| {
            if !reading.is_http2.load(Relaxed) {
                reading.expects_head.store(true, Relaxed);
            }
        });
        let service = service_fn(move |request| answer(&self.front.load(), &serving, request));
        let connection = self
            .protocols
            .serve_connection(TokioIo::new(stream), service);
        tokio::select! {
            biased;
            // A connection that breaks is the client's affair.
            _ = self.watcher.watch(connection) => {}
            () = activity.stagnates(patience) => {}
        }
    }
}

fn answer(
    front: &Front,
    activity: &Arc<Activity>,
    request: Request<Incoming>,
) -> impl Future<Output = Result<Response, Infallible>> + Send + use<> {
    let limit = front.options.open_requests;
    let open = activity.begin(request.version(), limit);
    let response = match open.is_counted || is_for_operators(front, request.uri().path()) {
        true => Either::Left(front.answer(request)),
        false => Either::Right(ready(Ok(overloaded(request, limit)))),
    };
    response.map(|response| response.map(|response| reply::holding(response, open)))
}

/// An overloaded server must still be seen to live, and its tasks be canceled.
fn is_for_operators(front: &Front, path: &str) -> bool {
    let prefix = front.options.public_path();
    let path = path.trim_end_matches('/');
    // As in the routes, the public path may or may not be there.
    let mut paths = std::iter::once(path).chain(path.strip_prefix(prefix));
    paths.any(|it| matches!(it, "/healthz" | "/readyz" | "/metrics") || it.starts_with("/admin/"))
}

fn overloaded(request: Request<Incoming>, limit: usize) -> Response {
    let message = format!(
        "the server is answering its limit of {limit} requests (limits.open_requests); try again shortly"
    );
    let refusal = Refusal::from(Error::new(ErrorKind::Unavailable, message));
    let is_grpc = grpc::is_declared(request.headers());
    tokio::spawn(crate::body::discard(Body::new(request.into_body())));
    match is_grpc {
        true => crate::grpc::refuse(refusal.into()),
        false => refusal.retry_after(Duration::ZERO).into_response(),
    }
}

impl Activity {
    fn begin(self: &Arc<Self>, version: Version, limit: usize) -> Open {
        self.is_http2.store(version == Version::HTTP_2, Relaxed);
        self.open.fetch_add(1, Relaxed);
        Open {
            activity: Arc::clone(self),
            is_counted: self.everyones.add(1, limit),
        }
    }

    /// Ends once a head has taken longer than `patience`, or nothing has been asked for long.
    async fn stagnates(&self, patience: Duration) {
        let pause = patience / LOOKS;
        // A new connection has been waiting from its start. Later, a head may just have begun.
        let (mut idle, mut looks) = (Duration::ZERO, 1);
        while looks <= LOOKS && idle < IDLE.max(patience) {
            tokio::time::sleep(pause).await;
            if self.has_answered.swap(false, Relaxed) || self.open.load(Relaxed) > 0 {
                (idle, looks) = (Duration::ZERO, 0);
            } else {
                idle += pause;
                looks += u32::from(self.expects_head.load(Relaxed));
            }
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let activity = &self.activity;
        activity.everyones.subtract(self.is_counted.into());
        activity.expects_head.store(false, Relaxed);
        activity.has_answered.store(true, Relaxed);
        activity.open.fetch_sub(1, Relaxed);
    }
}
