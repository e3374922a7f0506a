//! A reply that is plain JSON if its response is all that it has to say, and else a stream.

use std::convert::Infallible;
use std::future::poll_fn;
use std::task::{Context, Poll};

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Response;
use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use tokio::sync::mpsc;

use super::{Fault, Visit, headers, message};
use crate::sse;

/// How many events may wait for a slow reader before the work that makes them waits too.
const BACKLOG: usize = 16;

/// How long a client waits before it resumes a broken stream, in milliseconds. The official ones
/// try only twice, which this stretches over a restart.
const RETRY: u64 = 3_000;

/// How a request ends: with this line, with a fault, or unanswered.
pub(super) type Ending = Result<Option<String>, Fault>;

/// Where messages go that come before the response.
pub(super) struct Outlet {
    events: mpsc::Sender<String>,
    /// Whether the client reads streams. If not, it gets the response alone.
    pub(super) streams: bool,
}

impl Outlet {
    /// Sends a message. After one with an `id` the stream can be resumed.
    pub(super) async fn send(&self, id: Option<&str>, line: &str) {
        self.write(match id {
            Some(id) => format!("id: {id}\nretry: {RETRY}\ndata: {line}\n\n"),
            None => event(line),
        })
        .await;
    }

    /// Makes the reply a stream, so that it is kept alive.
    pub(super) async fn open(&self) {
        self.write(KEEP_ALIVE.into()).await;
    }

    async fn write(&self, text: String) {
        if self.streams {
            // A reader who has gone is noticed through `closed`.
            drop(self.events.send(text).await);
        }
    }

    /// Waits for the client to hang up.
    pub(super) async fn closed(&self) {
        self.events.closed().await;
    }
}

/// No blank line: after an event with an id, some clients take one for an empty event.
const KEEP_ALIVE: &str = ": keep-alive\n";

fn event(line: &str) -> String {
    format!("data: {line}\n\n")
}

/// Replies with what `work` says. It runs on the connection's own turn, and if the client hangs up
/// it goes on by itself, with its outlet closed.
pub(super) async fn respond<Work>(
    visit: Visit,
    work: impl FnOnce(Visit, Outlet) -> Work,
) -> Response
where
    Work: Future<Output = Ending> + Send + 'static,
{
    let (id, keep_alive) = (visit.id.clone(), visit.app.options.keep_alive);
    let (sender, events) = mpsc::channel(BACKLOG);
    let outlet = Outlet {
        events: sender,
        streams: headers::accepts_streams(&visit.headers),
    };
    let mut running = Running {
        work: Some(Box::pin(work(visit, outlet))),
        events,
        ending: Ok(None),
    };
    let Some(first) = running.next().await else {
        return match running.take_ending() {
            Ok(Some(line)) => message::respond(StatusCode::OK, line),
            Ok(None) => sse::event_stream(Body::empty()),
            Err(fault) => fault.respond(&id),
        };
    };
    let rest = stream::unfold(Some((running, id)), move |state| async move {
        let (mut running, id) = state?;
        match tokio::time::timeout(keep_alive, running.next()).await {
            Ok(Some(text)) => Some((text, Some((running, id)))),
            Err(_silence) => Some((KEEP_ALIVE.into(), Some((running, id)))),
            Ok(None) => {
                let last = running.take_ending();
                let last = last.unwrap_or_else(|fault| Some(fault.line(&id)))?;
                Some((event(&last), None))
            }
        }
    });
    let writes = stream::iter([first]).chain(rest);
    let writes = writes.map(|text| Ok::<_, Infallible>(sse::escape_line_breaks(text)));
    sse::event_stream(Body::from_stream(writes))
}

struct Running {
    work: Option<BoxFuture<'static, Ending>>,
    events: mpsc::Receiver<String>,
    ending: Ending,
}

impl Running {
    /// The next event, or `None` once the work has ended. This is cancel safe.
    async fn next(&mut self) -> Option<String> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<String>> {
        // Taken out first, so that work that has panicked is not polled again.
        if let Some(mut work) = self.work.take() {
            match work.as_mut().poll(cx) {
                Poll::Ready(ending) => self.ending = ending,
                Poll::Pending => self.work = Some(work),
            }
        }
        match self.events.poll_recv(cx) {
            // It may have let go of its outlet before its end.
            Poll::Ready(None) if self.work.is_some() => Poll::Pending,
            event => event,
        }
    }

    fn take_ending(&mut self) -> Ending {
        std::mem::replace(&mut self.ending, Ok(None))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Without a runtime the process is ending, which is no reason to cancel anything.
        if let Some(work) = self.work.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            self.events.close();
            runtime.spawn(work);
        }
    }
}
