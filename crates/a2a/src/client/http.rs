//! HTTP as every binding needs it: bounded replies, server-sent events, credentials that stay put.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use http::header::CONTENT_TYPE;
use http::{Method, StatusCode};
use reqwest::{ClientBuilder, RequestBuilder, Response, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sse_stream::SseStream;
use url::{Host, Url};

use super::{Error, Event, Events, Options, carried, pin};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_REDIRECTS: usize = 5;

/// Shorter than the five seconds after which common servers close an idle connection. A message
/// written to a connection that is being closed would count as lost.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);

/// Connections to one origin.
#[derive(Clone)]
pub struct Http {
    client: reqwest::Client,
    max_reply_bytes: usize,
}

impl Http {
    /// Prepares for requests to the origin of `address`.
    pub fn new(address: &Url, options: &Options) -> Result<Self, Error> {
        Self::with(reqwest::Client::builder(), address, options)
    }

    /// Like [`Self::new`], for a server that speaks HTTP/2 without being asked.
    #[cfg(feature = "grpc")]
    pub(super) fn http2_only(address: &Url, options: &Options) -> Result<Self, Error> {
        let builder = reqwest::Client::builder().http2_prior_knowledge();
        Self::with(builder, address, options)
    }

    fn with(builder: ClientBuilder, address: &Url, options: &Options) -> Result<Self, Error> {
        let origin = address.origin();
        let redirects = redirect::Policy::custom(move |attempt| {
            if attempt.url().origin() == origin && attempt.previous().len() <= MOST_REDIRECTS {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        let mut builder = builder
            .user_agent(concat!("crosstie/", env!("CARGO_PKG_VERSION")))
            .default_headers(options.headers.clone())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .redirect(redirects);
        if is_loopback(address) {
            builder = builder.no_proxy();
            if address.scheme() == "http" {
                // No TLS can occur, and a machine without root certificates must still work.
                builder = builder.tls_certs_only([]);
            }
        }
        if let Some(certificate) = &options.pinned_certificate {
            builder = builder.tls_backend_preconfigured(pin::trusting_only(certificate));
        }
        Ok(Self {
            client: builder.build()?,
            max_reply_bytes: options.max_reply_bytes,
        })
    }

    /// Begins a request. `url` has the origin that this was made for.
    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        carried::add_to(self.client.request(method, url))
    }

    /// Reads a reply as JSON. Any status but success is an error.
    pub async fn json<T: DeserializeOwned>(&self, response: Response) -> Result<T, Error> {
        let status = response.status();
        let body = self.body(response).await?;
        check_status(status, &body)?;
        Ok(serde_json::from_slice(&body)?)
    }

    /// Reads a reply as server-sent events that hold JSON. Any other reply is an error.
    pub async fn events<T>(&self, response: Response) -> Result<Events<T>, Error>
    where
        T: DeserializeOwned + Send + 'static,
    {
        if !is_event_stream(&response) {
            check_status(response.status(), &self.body(response).await?)?;
            return Err(Error::Invalid("expected an event stream".into()));
        }
        let limit = self.max_reply_bytes;
        // The parser gathers an event however long it is, so what it is fed is counted.
        let unparsed = Arc::new(AtomicUsize::new(0));
        let fed = Arc::clone(&unparsed);
        let bytes = response.bytes_stream().map(move |chunk| {
            let chunk = chunk?;
            if fed.fetch_add(chunk.len(), Relaxed) > limit {
                return Err(Error::TooLarge(limit));
            }
            Ok(chunk)
        });
        let events = SseStream::from_bytes_stream(bytes).map_err(stream_error);
        let events = events.try_filter_map(move |event| {
            unparsed.store(0, Relaxed);
            std::future::ready(read_event(event, limit))
        });
        Ok(events.boxed())
    }

    pub(super) async fn body(&self, mut response: Response) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > self.max_reply_bytes {
                return Err(Error::TooLarge(self.max_reply_bytes));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}

fn is_loopback(address: &Url) -> bool {
    match address.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.to_canonical().is_loopback(),
        None => false,
    }
}

/// Asks for the events after the one with this id.
pub(super) fn resuming(request: RequestBuilder, after: Option<&str>) -> RequestBuilder {
    match after {
        Some(id) => request.header("Last-Event-ID", id),
        None => request,
    }
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE);
    let media_type = media_type.map(|value| value.as_bytes().to_ascii_lowercase());
    response.status().is_success()
        && media_type.is_some_and(|value| value.starts_with(b"text/event-stream"))
}

pub(super) fn check_status(status: StatusCode, body: &[u8]) -> Result<(), Error> {
    if status.is_success() {
        return Ok(());
    }
    // A gateway says this when it does not know what became of the request.
    if matches!(status.as_u16(), 502 | 504) {
        return Err(Error::Lost(format!("a gateway answered {status}")));
    }
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let message = match body["error"]["message"].as_str() {
        Some(message) => message,
        None if status.is_redirection() => {
            "the server redirects to another origin or in a circle; use its final address"
        }
        None => status.canonical_reason().unwrap_or("the server refused"),
    };
    Err(Error::Status {
        status,
        message: message.into(),
    })
}

fn read_event<T: DeserializeOwned>(
    event: sse_stream::Sse,
    limit: usize,
) -> Result<Option<Event<T>>, Error> {
    match event.data.as_deref() {
        None | Some("") => Ok(None),
        Some(data) if data.len() > limit => Err(Error::TooLarge(limit)),
        Some(data) => Ok(Some(Event {
            body: serde_json::from_str(data)?,
            id: event.id,
        })),
    }
}

fn stream_error(error: sse_stream::Error) -> Error {
    match error {
        sse_stream::Error::Body(cause) => match cause.downcast() {
            Ok(ours) => *ours,
            Err(other) => Error::Lost(other.to_string()),
        },
        malformed => Error::Invalid(format!("in the event stream: {malformed}")),
    }
}
