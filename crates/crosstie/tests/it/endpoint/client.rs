//! MCP as plain JSON, so that the tests see what is on the wire and share no code with the server.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};

use crate::harness::{Server, Stream, soon};

pub(crate) const CURRENT: &str = "2026-07-28";
pub(crate) const LEGACY: &str = "2025-11-25";

/// A client of `/mcp`. A clone has the same session.
#[derive(Clone)]
pub(crate) struct Mcp {
    http: reqwest::Client,
    pub(crate) url: String,
    version: &'static str,
    capabilities: Value,
    pub(crate) session: Option<String>,
    token: String,
    ids: Arc<AtomicU64>,
}

impl Mcp {
    /// It has not said anything yet.
    pub(crate) fn new(server: &Server, version: &'static str, capabilities: Value) -> Self {
        Self {
            http: server.http.clone(),
            url: format!("{}/mcp", server.url),
            version,
            capabilities,
            session: None,
            token: String::new(),
            ids: Arc::default(),
        }
    }

    pub(crate) async fn connect(
        server: &Server,
        version: &'static str,
        capabilities: Value,
    ) -> Self {
        Self::new(server, version, capabilities).opened().await
    }

    /// The same client as someone else. An empty token is none.
    pub(crate) fn with_token(&self, token: &str) -> Self {
        Self {
            token: token.into(),
            ..self.clone()
        }
    }

    /// After the handshake, if its version has one.
    pub(crate) async fn opened(mut self) -> Self {
        if self.version != CURRENT {
            let params =
                json!({"protocolVersion": self.version, "capabilities": self.capabilities});
            let response = self.request("initialize", params).send().await.unwrap();
            self.session = Some(
                response.headers()["mcp-session-id"]
                    .to_str()
                    .unwrap()
                    .into(),
            );
            let initialized = json!({"method": "notifications/initialized"});
            assert_eq!(self.post(initialized).await, 202);
        }
        self
    }

    pub(crate) fn http(&self, method: Method) -> RequestBuilder {
        let mut request = (self.http.request(method, &self.url))
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", self.version);
        if let Some(session) = &self.session {
            request = request.header("mcp-session-id", session);
        }
        match self.token.is_empty() {
            true => request,
            false => request.bearer_auth(&self.token),
        }
    }

    pub(crate) fn body(&self, method: &str, mut params: Value) -> Value {
        if self.version == CURRENT {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = CURRENT.into();
            meta["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        let id = self.ids.fetch_add(1, Ordering::Relaxed) + 1;
        json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
    }

    /// The id of its last request.
    pub(crate) fn last_id(&self) -> u64 {
        self.ids.load(Ordering::Relaxed)
    }

    pub(crate) fn request(&self, method: &str, params: Value) -> RequestBuilder {
        let mut request = self.http(Method::POST).header("mcp-method", method);
        if let Some(name) = ["name", "uri", "taskId"]
            .iter()
            .find_map(|it| params[it].as_str())
        {
            request = request.header("mcp-name", name);
        }
        request.json(&self.body(method, params))
    }

    pub(crate) async fn send(&self, method: &str, params: Value) -> Exchange {
        Exchange::of(self.request(method, params)).await
    }

    /// The `result`, or the `error`.
    pub(crate) async fn call(&self, method: &str, params: Value) -> Result<Value, Value> {
        self.send(method, params).await.end().await
    }

    pub(crate) async fn tool(&self, name: &str, arguments: Value) -> Value {
        let params = json!({"name": name, "arguments": arguments});
        self.call("tools/call", params).await.unwrap()
    }

    /// Calls a tool and asks for its progress.
    pub(crate) async fn begin(&self, name: &str, arguments: Value) -> Exchange {
        let params = json!({"name": name, "arguments": arguments, "_meta": {"progressToken": "p"}});
        self.send("tools/call", params).await
    }

    /// Posts a notification or a response, and gives the status.
    pub(crate) async fn post(&self, mut message: Value) -> u16 {
        message["jsonrpc"] = "2.0".into();
        let response = self.http(Method::POST).json(&message).send().await;
        response.unwrap().status().as_u16()
    }

    pub(crate) async fn resume(&self, last_event: &str) -> Exchange {
        Exchange::of(self.http(Method::GET).header("last-event-id", last_event)).await
    }
}

/// The messages that come back for one request, as a stream or not.
pub(crate) struct Exchange {
    pub(crate) status: u16,
    pub(crate) last_event: String,
    source: Source,
}

enum Source {
    Plain(Option<Response>),
    Stream(Stream),
}

impl Exchange {
    pub(crate) async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            last_event: String::new(),
            source: match response.headers()["content-type"] == "text/event-stream" {
                true => Source::Stream(Stream::of(response)),
                false => Source::Plain(Some(response)),
            },
        }
    }

    /// The next message, or `None` at the end. An event that has only an id is null.
    pub(crate) async fn event(&mut self) -> Option<Value> {
        let stream = match &mut self.source {
            Source::Plain(response) => return Some(response.take()?.json().await.unwrap()),
            Source::Stream(stream) => stream,
        };
        loop {
            let line = soon(stream.line()).await?;
            if let Some(id) = line.strip_prefix("id: ") {
                assert_ne!(id, self.last_event);
                self.last_event = id.into();
            } else if let Some(data) = line.strip_prefix("data:") {
                return Some(serde_json::from_str(data).unwrap_or_default());
            }
        }
    }

    /// The next message, which must have this method.
    pub(crate) async fn expect(&mut self, method: &str) -> Value {
        loop {
            let message = self.event().await.unwrap();
            if !message.is_null() {
                assert_eq!(message["method"], method, "{message:#}");
                return message;
            }
        }
    }

    /// Reads on until so many comments have come, and no message.
    pub(crate) async fn expect_keep_alives(&mut self, count: usize) {
        let Source::Stream(stream) = &mut self.source else {
            panic!("the reply is no stream");
        };
        while stream.comments < count {
            let line = soon(stream.line()).await.unwrap();
            assert!(!line.starts_with("data: {"), "{line}");
        }
    }

    /// The `result`, or the `error`. Only notifications may come before it.
    pub(crate) async fn end(mut self) -> Result<Value, Value> {
        loop {
            let mut message = self.event().await.expect("there is no response");
            if let Some(error) = message.get_mut("error") {
                return Err(error.take());
            }
            if let Some(result) = message.get_mut("result") {
                return Ok(result.take());
            }
            assert!(message["id"].is_null(), "{message:#}");
        }
    }
}

/// A call of a client that elicits, in either era.
pub(crate) struct Dialogue {
    pub(crate) mcp: Mcp,
    params: Value,
    /// In 2025, the call's stream.
    pub(crate) stream: Option<Exchange>,
    /// The id or the key of the elicitation that is open.
    open: Value,
}

impl Dialogue {
    pub(crate) fn new(mcp: &Mcp, tool: &str, arguments: Value) -> Self {
        Self {
            mcp: mcp.clone(),
            params: json!({"name": tool, "arguments": arguments}),
            stream: None,
            open: Value::Null,
        }
    }

    async fn exchange(&mut self) -> Exchange {
        match self.stream.take() {
            Some(stream) => stream,
            None => self.mcp.send("tools/call", self.params.clone()).await,
        }
    }

    /// The parameters of the next elicitation.
    pub(crate) async fn elicitation(&mut self) -> Value {
        let mut exchange = self.exchange().await;
        let mut request = if self.mcp.version == CURRENT {
            let result = exchange.end().await.unwrap();
            assert_eq!(result["resultType"], "input_required", "{result:#}");
            self.params["requestState"] = result["requestState"].clone();
            let (key, request) = result["inputRequests"]
                .as_object()
                .unwrap()
                .iter()
                .next()
                .unwrap();
            self.open = key.as_str().into();
            request.clone()
        } else {
            let request = exchange.expect("elicitation/create").await;
            (self.open, self.stream) = (request["id"].clone(), Some(exchange));
            request
        };
        assert_eq!(request["method"], "elicitation/create");
        request["params"].take()
    }

    /// In 2026 the reply travels with the next request.
    pub(crate) async fn reply(&mut self, reply: Value) {
        if self.mcp.version == CURRENT {
            self.params["inputResponses"] = json!({ self.open.as_str().unwrap(): reply });
        } else {
            assert_eq!(
                self.mcp
                    .post(json!({"id": self.open, "result": reply}))
                    .await,
                202
            );
        }
    }

    /// Takes up its stream again, if it has one.
    pub(crate) async fn reconnect(&mut self) {
        if let Some(broken) = self.stream.take() {
            self.stream = Some(self.mcp.resume(&broken.last_event).await);
        }
    }

    pub(crate) async fn result(mut self) -> Value {
        self.exchange().await.end().await.unwrap()
    }
}
