//! A subscription as server-sent events.

use std::convert::Infallible;
use std::fmt::Write;
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use crosstie_a2a::Error;
use crosstie_engine::{Subscription, Update};

use crate::reply::Refusal;

/// Events that are ready go out together, up to about this many bytes.
pub(crate) const WRITE_SIZE: usize = 64 * 1024;

pub(crate) const LAST_EVENT_ID: &str = "last-event-id";

/// How a binding wraps what it streams.
pub(crate) trait Framing: Send + 'static {
    /// Writes an event as one line of JSON.
    fn event(&self, update: &Update, line: &mut String);

    /// The line of JSON for the error that ends a stream.
    fn error(&self, error: Error) -> String;
}

/// Each event is an A2A `StreamResponse` and nothing else.
pub(crate) struct Bare;

impl Framing for Bare {
    fn event(&self, update: &Update, line: &mut String) {
        line.push_str(update.json());
    }

    fn error(&self, error: Error) -> String {
        Refusal::from(error).body().to_string()
    }
}

/// The sequence number of the last event that a client saw before it reconnected.
pub(crate) fn last_event_id(headers: &HeaderMap) -> Result<Option<u64>, Error> {
    let Some(id) = headers.get(LAST_EVENT_ID).filter(|id| !id.is_empty()) else {
        return Ok(None);
    };
    let seq = id.to_str().ok().and_then(|id| id.parse().ok());
    seq.map(Some)
        .ok_or_else(|| Error::invalid_field("Last-Event-ID", "is not the id of one of our events"))
}

pub(crate) fn respond(
    subscription: Subscription,
    framing: impl Framing,
    keep_alive: Duration,
) -> Response {
    let writes = futures::stream::unfold(
        (subscription, framing),
        move |(mut subscription, framing)| async move {
            let text = match tokio::time::timeout(keep_alive, subscription.next()).await {
                Ok(Some(Ok(first))) => {
                    let mut text = String::new();
                    let mut next = Some(first);
                    while let Some(update) = next {
                        // Writing to a string cannot fail.
                        let _ = write!(text, "id: {}\ndata: ", update.seq);
                        framing.event(&update, &mut text);
                        text.push_str("\n\n");
                        next = (text.len() < WRITE_SIZE)
                            .then(|| subscription.next_ready())
                            .flatten();
                    }
                    text
                }
                Ok(Some(Err(error))) => error_event(&framing, error),
                Ok(None) => return None,
                // No blank line: after an event with an id, httpx-sse takes one for an empty event.
                Err(_silence) => ": keep-alive\n".to_owned(),
            };
            Some((
                Ok::<_, Infallible>(escape_line_breaks(text)),
                (subscription, framing),
            ))
        },
    );
    event_stream(Body::from_stream(writes))
}

/// A stream whose only event is an error.
pub(crate) fn refuse(framing: &impl Framing, error: Error) -> Response {
    event_stream(escape_line_breaks(error_event(framing, error)).into())
}

fn error_event(framing: &impl Framing, error: Error) -> String {
    format!("event: error\ndata: {}\n\n", framing.error(error))
}

pub(crate) fn event_stream(body: Body) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "text/event-stream"),
        (header::CACHE_CONTROL, "no-store"),
        (header::HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, body).into_response()
}

/// JSON allows these in strings, but clients that use Python's `splitlines` cut events at them.
pub(crate) fn escape_line_breaks(mut text: String) -> String {
    if !text.is_ascii() {
        for (raw, escaped) in [
            ("\u{85}", "\\u0085"),
            ("\u{2028}", "\\u2028"),
            ("\u{2029}", "\\u2029"),
        ] {
            if text.contains(raw) {
                text = text.replace(raw, escaped);
            }
        }
    }
    text
}
