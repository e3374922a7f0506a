//! Calls any node that is up, and tries again as the manual tells callers to. It shares no code
//! with the product's client, whose own recovery might hide a fault.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crosstie_a2a::client::Error;
use crosstie_a2a::jsonrpc::ErrorObject;
use crosstie_a2a::{StreamResponse, VERSION, VERSION_HEADER};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use rand::seq::IteratorRandom;
use reqwest::RequestBuilder;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sse_stream::SseStream;
use tokio::sync::watch;

use super::fleet::Pool;
use crate::node::Address;

/// A stream's events, each with its id.
pub(crate) type Events = BoxStream<'static, Result<(u64, StreamResponse), Error>>;

/// Who calls which agent.
#[derive(Clone, Copy)]
pub(crate) struct Caller {
    pub(crate) key: &'static str,
    pub(crate) agent: &'static str,
}

pub(crate) struct Client {
    http: reqwest::Client,
    pool: watch::Receiver<Pool>,
    refusals: AtomicU64,
}

impl Client {
    pub(super) fn new(pool: watch::Receiver<Pool>) -> reqwest::Result<Self> {
        Ok(Self {
            http: super::loopback_client()?,
            pool,
            refusals: AtomicU64::new(0),
        })
    }

    /// How often a node has told a caller to try again.
    pub(crate) fn refusals(&self) -> u64 {
        self.refusals.load(Relaxed)
    }

    /// Makes a JSON-RPC call until it gets a result, or an error that will not pass.
    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        caller: Caller,
        method: &str,
        params: &Value,
    ) -> Result<T, Error> {
        self.persist(|node| {
            let request = self.request(&node, caller, method, params);
            async { read(&request.send().await?.bytes().await?) }
        })
        .await
    }

    /// The same, for a stream: from its start, or after the event with this id.
    pub(crate) async fn open(
        &self,
        caller: Caller,
        method: &str,
        params: &Value,
        after: Option<u64>,
    ) -> Result<Events, Error> {
        self.persist(|node| {
            let request = self.request(&node, caller, method, params);
            events(match after {
                Some(id) => request.header("Last-Event-ID", id),
                None => request,
            })
        })
        .await
    }

    /// Calls the admin API as the operator, who does not wait for a node that is paused.
    pub(crate) async fn admin<T: DeserializeOwned>(
        &self,
        path: &str,
        body: Option<&Value>,
    ) -> Result<T, Error> {
        self.persist(|node| async move {
            let url = format!("{}admin/{path}", node.url);
            let request = match body {
                Some(body) => self.http.post(url).json(body),
                None => self.http.get(url),
            };
            let mut pool = self.pool.clone();
            let has_left = |pool: &Pool| !pool.iter().flatten().any(|up| *up == node);
            tokio::select! {
                reply = plain_reply(request.bearer_auth(&node.operator_token)) => reply,
                _ = pool.wait_for(has_left) => Err(Error::Lost("the node has gone".into())),
            }
        })
        .await
    }

    async fn persist<T, F>(&self, attempt: impl Fn(Address) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut wait = Duration::from_millis(10);
        loop {
            match attempt(self.any_node().await?).await {
                Err(error) if error.is_transient() => {
                    let is_refusal = matches!(error, Error::Refused(_) | Error::Status { .. });
                    self.refusals.fetch_add(is_refusal.into(), Relaxed);
                }
                result => return result,
            }
            tokio::time::sleep(wait).await;
            wait = (wait * 2).min(Duration::from_millis(200));
        }
    }

    async fn any_node(&self) -> Result<Address, Error> {
        let mut pool = self.pool.clone();
        let pool = pool.wait_for(|pool| pool.iter().any(Option::is_some)).await;
        let choose =
            |pool: watch::Ref<'_, Pool>| pool.iter().flatten().choose(&mut rand::rng()).cloned();
        let node = pool.ok().and_then(choose);
        node.ok_or_else(|| Error::Invalid("the run has ended".into()))
    }

    fn request(
        &self,
        node: &Address,
        caller: Caller,
        method: &str,
        params: &Value,
    ) -> RequestBuilder {
        let url = format!("{}agents/{}", node.url, caller.agent);
        let request = self.http.post(url).header(VERSION_HEADER, VERSION);
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        request.bearer_auth(caller.key).json(&body)
    }
}

fn read<T: DeserializeOwned>(reply: &[u8]) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Reply<T> {
        result: Option<T>,
        error: Option<ErrorObject>,
    }
    let Reply { result, error } = serde_json::from_slice(reply)?;
    let named = error.and_then(|it| crosstie_a2a::Error::from_details(&it.message, &it.data));
    result.ok_or_else(|| match named {
        Some(error) => Error::Refused(error),
        None => Error::Invalid(String::from_utf8_lossy(reply).into()),
    })
}

async fn plain_reply<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Error> {
    let response = request.send().await?;
    let (status, body) = (response.status(), response.bytes().await?);
    if !status.is_success() {
        let message = String::from_utf8_lossy(&body).into();
        return Err(Error::Status { status, message });
    }
    Ok(serde_json::from_slice(&body)?)
}

async fn events(request: RequestBuilder) -> Result<Events, Error> {
    let response = request.send().await?;
    let media_type = response.headers().get(CONTENT_TYPE);
    if media_type.is_none_or(|it| it != "text/event-stream") {
        let result: Value = read(&response.bytes().await?)?;
        return Err(Error::Invalid(format!("a stream is only {result}")));
    }
    let events = SseStream::from_bytes_stream(response.bytes_stream())
        .map_err(|error| Error::Lost(error.to_string()))
        .try_filter_map(|event| async move {
            let Some(data) = event.data else {
                return Ok(None);
            };
            let body = read(data.as_bytes())?;
            let id = event.id.and_then(|id| id.parse().ok());
            let id = id.ok_or_else(|| Error::Invalid("an event has no id".into()))?;
            Ok(Some((id, body)))
        });
    Ok(events.boxed())
}
