//! One message from the host as an HTTP request, and what comes back as lines.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use crosstie_a2a::Json;
use futures::StreamExt;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde_json::{Value, json};
use sse_stream::SseStream;
use tokio::sync::{Mutex, mpsc, watch};

use super::upstream::Upstream;

const SESSION: &str = "mcp-session-id";
const INTERNAL_ERROR: i64 = -32603;

/// How long to wait before a broken stream is taken up again, and how often to try.
const RESUME_AFTER: Duration = Duration::from_secs(1);
const RESUME_TRIES: usize = 60;

/// A line from the host. It is passed on as it is, so the server alone says what is wrong with it.
pub(super) struct Outgoing {
    line: Vec<u8>,
    read: Value,
}

impl Outgoing {
    /// Nothing for a blank line.
    pub(super) fn new(line: Vec<u8>) -> Option<Self> {
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let read = serde_json::from_slice(text).unwrap_or_default();
        (!text.trim_ascii().is_empty()).then_some(Self { line, read })
    }

    fn method(&self) -> &str {
        self.read["method"].as_str().unwrap_or_default()
    }

    pub(super) fn request_id(&self) -> Option<&Value> {
        self.read.get("id").filter(|_| !self.method().is_empty())
    }

    /// The id, as JSON, of the request that it cancels.
    pub(super) fn cancels(&self) -> Option<String> {
        let is_cancel = self.method() == "notifications/cancelled";
        is_cancel.then(|| self.read["params"]["requestId"].to_string())
    }

    /// Since 2026, HTTP repeats some of the body in headers.
    fn describe(&self, request: RequestBuilder) -> RequestBuilder {
        let params = &self.read["params"];
        let version = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str();
        let name = match self.method() {
            "resources/read" => "uri",
            method if method.starts_with("tasks/") => "taskId",
            _ => "name",
        };
        let headers = [
            ("mcp-protocol-version", version),
            ("mcp-method", version.and(Some(self.method()))),
            ("mcp-name", version.and(params[name].as_str())),
        ];
        let given = headers
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)));
        given.fold(request, |request, (name, value)| {
            request.header(name, header_text(value))
        })
    }
}

fn header_text(text: &str) -> String {
    match text.bytes().all(|byte| byte.is_ascii_graphic()) && !text.starts_with("=?") {
        true => text.into(),
        false => format!("=?base64?{}?=", BASE64_STANDARD.encode(text)),
    }
}

pub(super) struct Relay<'a> {
    upstream: &'a Upstream<'a>,
    output: mpsc::Sender<String>,
    /// Held during `initialize`, so that what follows it at once gets the session too.
    session: Mutex<Option<HeaderValue>>,
    input_has_ended: watch::Sender<bool>,
}

/// How far the reading of a stream has come.
#[derive(Default)]
struct Reading {
    last_event: Option<String>,
    /// Whether it would never end once the host has stopped writing.
    needs_host: bool,
}

impl<'a> Relay<'a> {
    pub(super) fn new(upstream: &'a Upstream<'a>, output: mpsc::Sender<String>) -> Self {
        Self {
            upstream,
            output,
            session: Mutex::default(),
            input_has_ended: watch::Sender::new(false),
        }
    }

    pub(super) fn note_end_of_input(&self) {
        self.input_has_ended.send_replace(true);
    }

    async fn end_of_input(&self) {
        drop(self.input_has_ended.subscribe().wait_for(|it| *it).await);
    }

    /// Whatever goes wrong, a request gets a response.
    pub(super) async fn exchange(&self, message: Outgoing) {
        let id = message.request_id().cloned();
        let Err(error) = self.post(message).await else {
            return;
        };
        tracing::warn!("{error:#}");
        if let Some(id) = id {
            let error = json!({"code": INTERNAL_ERROR, "message": format!("{error:#}")});
            self.write(json!({"jsonrpc": "2.0", "id": id, "error": error}))
                .await;
        }
    }

    async fn write(&self, message: impl ToString) {
        // Output that has closed ends the command anyway.
        drop(self.output.send(message.to_string()).await);
    }

    async fn request(
        &self,
        method: Method,
        session: Option<HeaderValue>,
    ) -> anyhow::Result<RequestBuilder> {
        let request = self.upstream.request(method).await?;
        let request = request.header(ACCEPT, "application/json, text/event-stream");
        Ok(match session {
            Some(session) => request.header(SESSION, session),
            None => request,
        })
    }

    async fn post(&self, message: Outgoing) -> anyhow::Result<()> {
        let (method, id) = (message.method().to_owned(), message.request_id().cloned());
        let is_readable = message.read.is_object();
        let session = self.session.lock().await;
        let current = session.clone();
        let opening = (method == "initialize").then_some(session);
        let request = message.describe(self.request(Method::POST, current).await?);
        let request = request.header(CONTENT_TYPE, "application/json");
        let response = request.body(message.line).send().await;
        let response = response.context("the server did not answer")?;
        if let Some(mut session) = opening {
            *session = response.headers().get(SESSION).cloned();
        }
        if is_stream(&response) {
            let reading = Reading {
                needs_host: method == "subscriptions/listen",
                ..Reading::default()
            };
            self.follow(response, reading).await
        } else if response.status() != StatusCode::ACCEPTED {
            self.pass_on(response, id.is_some() || !is_readable, id)
                .await
        } else if method == "notifications/initialized" {
            tokio::select! {
                () = self.end_of_input() => Ok(()),
                ended = self.listen() => ended,
            }
        } else {
            Ok(())
        }
    }

    /// Writes a reply that is one message. A refusal at the door is none, and becomes an error.
    async fn pass_on(
        &self,
        response: Response,
        is_awaited: bool,
        id: Option<Value>,
    ) -> anyhow::Result<()> {
        let status = response.status();
        let body = response
            .bytes()
            .await
            .context("the server's reply broke off")?;
        let mut reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if reply.get("jsonrpc").is_none() || !is_awaited {
            let reason = reply["error"]["message"].as_str().map(String::from);
            bail!(
                reason.unwrap_or_else(|| format!("the server answered {status}, and not in MCP"))
            );
        }
        match id.filter(|_| reply["id"].is_null()) {
            // The server has refused a body that it did not read.
            Some(id) => {
                reply["id"] = id;
                self.write(reply).await;
            }
            None => self.write(serde_json::from_slice::<Json>(&body)?).await,
        }
        Ok(())
    }

    /// Passes a request's stream on, up to its response, across restarts of the server.
    async fn follow(&self, mut response: Response, mut reading: Reading) -> anyhow::Result<()> {
        while !self.read(response, &mut reading).await {
            let last_event = reading.last_event.as_deref().context(
                "the connection to the server broke; a task that it had begun goes on, \
                 and a repeat of a call that had a `message_id` finds it",
            )?;
            response = self.get(Some(last_event)).await?;
            if !is_stream(&response) {
                bail!(
                    "the stream broke, and the server answered {} to its resumption",
                    response.status()
                );
            }
        }
        Ok(())
    }

    /// Passes on what a server of 2025 says outside any request, if it has such a stream.
    async fn listen(&self) -> anyhow::Result<()> {
        let mut response = self.try_get(None).await?;
        while is_stream(&response) {
            self.read(response, &mut Reading::default()).await;
            response = self.get(None).await?;
        }
        Ok(())
    }

    /// Gets a stream again, from a server that may need a while to come back.
    async fn get(&self, last_event: Option<&str>) -> anyhow::Result<Response> {
        let mut failure = anyhow!("the server did not come back");
        for _ in 0..RESUME_TRIES {
            tokio::time::sleep(RESUME_AFTER).await;
            match self.try_get(last_event).await {
                Ok(response) if response.status().is_server_error() => {}
                Ok(response) => return Ok(response),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    async fn try_get(&self, last_event: Option<&str>) -> anyhow::Result<Response> {
        let session = self.session.lock().await.clone();
        let mut request = self.request(Method::GET, session).await?;
        if let Some(last_event) = last_event {
            request = request.header("last-event-id", last_event);
        }
        request.send().await.context("the server did not answer")
    }

    /// Writes a stream's messages, and says whether there is no more to wait for.
    async fn read(&self, response: Response, reading: &mut Reading) -> bool {
        let mut events = SseStream::from_bytes_stream(response.bytes_stream()).boxed();
        loop {
            let event = tokio::select! {
                biased;
                event = events.next() => event,
                () = self.end_of_input(), if reading.needs_host => return true,
            };
            let Some(Ok(event)) = event else {
                return false;
            };
            reading.last_event = event.id.or(reading.last_event.take());
            let Some(message) = event.data.and_then(|data| data.parse::<Json>().ok()) else {
                continue;
            };
            let read: Value = message.parse().unwrap_or_default();
            self.write(message).await;
            match (read.get("method"), read.get("id")) {
                (None, _) => return true,
                (Some(_), id) => reading.needs_host |= id.is_some(),
            }
        }
    }
}

fn is_stream(response: &Response) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE);
    media_type.is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"))
}
