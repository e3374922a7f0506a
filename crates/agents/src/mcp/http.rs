//! MCP over streamable HTTP.
//!
//! rmcp runs the protocol, but the POST is ours: its own loses the status of an error reply, and a
//! 502 must not pass for the tool's answer. Its re-sending after a lost session is off too.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crosstie_engine::Need;
use futures::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, StatusCode};
use reqwest::{RequestBuilder, Response, redirect};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorData, JsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::{BoxedSseResponse, ExponentialBackoff};
use rmcp::transport::common::http_header::{
    EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID, JSON_MIME_TYPE,
};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse as Reply,
};
use serde::Deserialize;
use sse_stream::{Sse, SseStream};
use url::Url;

use super::flight::Flight;
use super::verbatim;
use crate::client;
use crate::credentials::{Login, Unsent};

const MAX_REDIRECTS: usize = 5;

pub(super) type Headers = HashMap<HeaderName, HeaderValue>;
pub(super) type Error = StreamableHttpError<Fault>;

/// How a POST went wrong. No message of it holds the URL.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("no connection could be made")]
    Unreachable(#[source] reqwest::Error),
    #[error("the connection was lost")]
    Lost(#[source] reqwest::Error),
    #[error("it answered HTTP {status}")]
    Status {
        status: StatusCode,
        /// The JSON-RPC error in the body.
        error: Option<ErrorData>,
        had_session: bool,
    },
    #[error("{0}")]
    Credential(String),
    #[error("it needs a new credential from the caller")]
    Needs(Box<Need>),
    #[error("its reply is too large")]
    TooLarge,
    #[error("its reply is not MCP")]
    Unreadable,
    #[error("it wants its messages sent to another origin")]
    Elsewhere,
    #[error("the call was withdrawn")]
    Withdrawn,
}

impl Fault {
    pub(super) fn reached_no_tool(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Credential(_) | Self::Needs(_) => true,
            Self::Status { status, .. } => *status == StatusCode::UNAUTHORIZED,
            _ => false,
        }
    }

    /// Whether this is how servers answer a session or a revision that they do not know.
    pub(super) fn may_be_a_stranger(&self) -> bool {
        matches!(self, Self::Status { status, .. } if matches!(status.as_u16(), 400 | 404))
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        if error.is_connect() {
            Self::Unreachable(error)
        } else {
            Self::Lost(error)
        }
    }
}

impl From<Unsent> for Fault {
    fn from(unsent: Unsent) -> Self {
        match unsent {
            Unsent::Credential(failure) => match failure.need {
                Some(need) => Self::Needs(need),
                None => Self::Credential(failure.reason),
            },
            Unsent::Request(error) => error.into(),
        }
    }
}

pub(super) fn transport(
    client: Client,
    url: &Url,
    headers: &Headers,
) -> StreamableHttpClientTransport<Client> {
    let mut resume = ExponentialBackoff::default();
    resume.max_times = Some(3);
    resume.base_duration = Duration::from_millis(250);
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers.clone())
        .max_concurrent_requests(usize::MAX)
        .reinit_on_expired_session(false);
    config.retry_config = Arc::new(resume);
    StreamableHttpClientTransport::with_client(client, config)
}

/// Servers redirect between `/mcp` and `/mcp/`. Our headers never go to another origin.
fn follow_within_origin(attempt: redirect::Attempt) -> redirect::Action {
    let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
    let previous = attempt.previous();
    let same_origin = previous.first().map(Url::origin) == Some(attempt.url().origin());
    if keeps_body && same_origin && previous.len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

#[derive(Clone)]
pub(super) struct Client {
    http: reqwest::Client,
    login: Option<Login>,
    reply_limit: usize,
}

impl Client {
    pub(super) fn new(url: &Url, login: Option<Login>, reply_limit: usize) -> Result<Self, Fault> {
        let http = client::builder(url).redirect(redirect::Policy::custom(follow_within_origin));
        Ok(Self {
            http: http.build()?,
            login,
            reply_limit,
        })
    }

    /// Posts a message, and gives the response if it is a success.
    pub(super) async fn deliver(
        &self,
        uri: &str,
        message: &ClientJsonRpcMessage,
        session: Option<&str>,
        headers: Headers,
    ) -> Result<Response, Fault> {
        let mut request = self
            .http
            .post(uri)
            .headers(headers.into_iter().collect())
            .header(ACCEPT, "application/json, text/event-stream")
            .json(message);
        if let Some(session) = session {
            request = request.header(HEADER_SESSION_ID, session);
        }
        let flight = Flight::of(message);
        if flight.is_some_and(|flight| !flight.depart()) {
            return Err(Fault::Withdrawn);
        }
        let response = self.send(request, session.is_some()).await;
        if let (Err(fault), Some(flight)) = (&response, flight)
            && fault.reached_no_tool()
        {
            flight.turn_back();
        }
        response
    }

    /// Asks for a stream of events.
    pub(super) async fn get(&self, uri: &str, headers: Headers) -> Result<Response, Fault> {
        let request = self.http.get(uri).headers(headers.into_iter().collect());
        let request = request.header(ACCEPT, EVENT_STREAM_MIME_TYPE);
        self.send(request, false).await
    }

    async fn send(&self, request: RequestBuilder, had_session: bool) -> Result<Response, Fault> {
        let response = Login::send(self.login.as_ref(), request).await?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(Fault::Status {
                status,
                error: self.error_in(response).await,
                had_session,
            }),
        }
    }

    async fn post(
        &self,
        uri: &str,
        message: &ClientJsonRpcMessage,
        session: Option<&str>,
        headers: Headers,
    ) -> Result<Reply, Fault> {
        let response = match self.deliver(uri, message, session, headers).await {
            Ok(response) => response,
            Err(fault) => return refused_probe(message, &fault).ok_or(fault),
        };
        if !matches!(message, JsonRpcMessage::Request(_)) {
            return Ok(Reply::Accepted);
        }
        let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let session = header(HEADER_SESSION_ID);
        let media_type = header(CONTENT_TYPE.as_str()).unwrap_or_default();
        let media_type = media_type.to_ascii_lowercase();
        if media_type.starts_with(EVENT_STREAM_MIME_TYPE) {
            let events = self.events(response, Flight::of(message).cloned());
            Ok(Reply::Sse(packed(events), session))
        } else if media_type.starts_with(JSON_MIME_TYPE) {
            let body = self.body(response).await?;
            let body = str::from_utf8(&body).map_err(|_| Fault::Unreadable)?;
            let reply = serde_json::from_str(&verbatim::pack(body));
            Ok(Reply::Json(reply.map_err(|_| Fault::Unreadable)?, session))
        } else {
            Err(Fault::Unreadable)
        }
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>, Fault> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > self.reply_limit {
                return Err(Fault::TooLarge);
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    async fn error_in(&self, response: Response) -> Option<ErrorData> {
        #[derive(Deserialize)]
        struct Body {
            error: ErrorData,
        }
        let body: Body = serde_json::from_slice(&self.body(response).await.ok()?).ok()?;
        Some(body.error)
    }

    /// The response's events, up to the first that is over the limit.
    pub(super) fn events(
        &self,
        response: Response,
        flight: Option<Arc<Flight>>,
    ) -> BoxedSseResponse {
        let limit = self.reply_limit;
        let pending = Arc::new(AtomicUsize::new(0));
        let counter = pending.clone();
        let bytes = response.bytes_stream().map(move |chunk| {
            let chunk = chunk?;
            if counter.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len() > limit {
                flight.iter().for_each(|flight| flight.set_too_large());
                return Err(Fault::TooLarge);
            }
            Ok(chunk)
        });
        SseStream::from_bytes_stream(bytes)
            .flat_map(move |event| {
                // An empty id keeps rmcp from resuming the stream, only to fetch the same event.
                let too_large = pending.swap(0, Ordering::Relaxed) > limit;
                let forget_id = too_large.then(|| Ok(Sse::default().id("")));
                futures::stream::iter(forget_id.into_iter().chain([event]))
            })
            .boxed()
    }
}

fn packed(events: BoxedSseResponse) -> BoxedSseResponse {
    let packed = events.map_ok(|mut event| {
        event.data = event.data.map(|data| verbatim::pack(&data).into_owned());
        event
    });
    packed.boxed()
}

/// An older server refuses `server/discover` in any way it likes. rmcp wants an error reply.
fn refused_probe(message: &ClientJsonRpcMessage, fault: &Fault) -> Option<Reply> {
    let (JsonRpcMessage::Request(request), Fault::Status { status, error, .. }) = (message, fault)
    else {
        return None;
    };
    let is_probe = matches!(request.request, ClientRequest::DiscoverRequest(_));
    if !is_probe || !status.is_client_error() || matches!(status.as_u16(), 401 | 403) {
        return None;
    }
    let error = error.clone();
    let error = error.unwrap_or_else(|| ErrorData::invalid_request(status.to_string(), None));
    let reply = JsonRpcMessage::error(error, Some(request.id.clone()));
    Some(Reply::Json(reply, None))
}

impl StreamableHttpClient for Client {
    type Error = Fault;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<Reply, Error> {
        let reply = self.post(&uri, &message, session.as_deref(), headers).await;
        if let (Err(Fault::TooLarge), Some(flight)) = (&reply, Flight::of(&message)) {
            flight.set_too_large();
        }
        reply.map_err(Error::Client)
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event_id: Option<String>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Error> {
        let mut request = self.http.get(&*uri).headers(headers.into_iter().collect());
        for (name, value) in [
            (ACCEPT.as_str(), Some(EVENT_STREAM_MIME_TYPE)),
            (HEADER_SESSION_ID, session.as_deref()),
            ("last-event-id", last_event_id.as_deref()),
        ] {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        let response = Login::send(self.login.as_ref(), request).await;
        match response.map_err(|error| Error::Client(error.into()))? {
            response if response.status().is_success() => Ok(packed(self.events(response, None))),
            // Not `SessionExpired`: rmcp would turn that into what looks like the server's answer.
            _ => Err(Error::ServerDoesNotSupportSse),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _token: Option<String>,
        mut headers: Headers,
    ) -> Result<(), Error> {
        if let Some(login) = &self.login
            && let Ok(pass) = login.pass(None).await
        {
            headers.extend(
                pass.headers()
                    .iter()
                    .map(|(name, value)| (name.clone(), value.clone())),
            );
        }
        // A courtesy: the server forgets idle sessions by itself.
        let _ = self.http.delete_session(uri, session, None, headers).await;
        Ok(())
    }
}
