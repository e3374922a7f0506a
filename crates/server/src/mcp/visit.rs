//! One request: who sent it, what their client can do, and how its result is written.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use crosstie_a2a::Json;
use crosstie_a2a::jsonrpc::Success;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::client::{Capabilities, Client, Revision};
use super::message::{self, Request};
use super::result::TaskNote;
use super::{Fault, headers};
use crate::auth::Identity;
use crate::routes::App;

/// For how long a client may keep a list, in milliseconds.
const LISTS_LAST: u64 = 60_000;

/// A request that has been admitted, and whose headers agree with its body.
pub(super) struct Visit {
    pub(super) app: Arc<App>,
    pub(super) identity: Arc<Identity>,
    pub(super) client: Client,
    pub(super) headers: HeaderMap,
    pub(super) id: Box<RawValue>,
    pub(super) progress_token: Option<Json>,
    /// The tool, prompt, resource or task that it is about.
    pub(super) subject: String,
    /// Only the result of a tool can be an error, or be replaced by a task.
    pub(super) is_tool_call: bool,
}

/// What is read of the parameters whatever the method.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Common {
    #[serde(rename = "_meta")]
    meta: Option<RequestMeta>,
    name: Option<String>,
    uri: Option<String>,
    task_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RequestMeta {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: Option<String>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Option<Capabilities>,
    #[serde(rename = "progressToken")]
    progress_token: Option<Json>,
}

impl Visit {
    pub(super) fn new(
        app: Arc<App>,
        identity: Arc<Identity>,
        headers: HeaderMap,
        request: &Request<'_>,
    ) -> Result<Self, Fault> {
        let common = request.params::<Common>();
        let common = common.map_err(|fault| fault.with_status(StatusCode::BAD_REQUEST))?;
        let (meta, method) = (common.meta.unwrap_or_default(), request.method.as_str());
        let client = client(&headers, method, &meta)?;
        let subject = match method {
            "tools/call" | "prompts/get" => common.name,
            "resources/read" => common.uri,
            "tasks/get" | "tasks/update" | "tasks/cancel" => common.task_id,
            _ => None,
        };
        if !client.revision.is_legacy() {
            headers::check(&headers, headers::METHOD, method)?;
            if let Some(subject) = &subject {
                headers::check(&headers, headers::NAME, subject)?;
            }
        }
        if let Some(token) = &meta.progress_token {
            message::check_id("progressToken", token.as_str())?;
        }
        Ok(Self {
            app,
            identity,
            client,
            headers,
            id: request.id.to_owned(),
            progress_token: meta.progress_token,
            subject: subject.unwrap_or_default(),
            is_tool_call: method == "tools/call",
        })
    }

    /// Gives a result what the client's revision wants every result to have.
    pub(super) fn stamp<T>(&self, kind: Kind, body: T) -> Stamped<T> {
        let is_current = !self.client.revision.is_legacy();
        Stamped {
            kind: is_current.then_some(kind),
            body,
            meta: Meta {
                server: is_current.then_some(SERVER),
                ..Meta::default()
            },
        }
    }

    /// The response with this result, as one line.
    pub(super) fn line(&self, result: &Stamped<impl Serialize>) -> String {
        message::line(&Success::new(&self.id, result))
    }

    /// Replies with a complete result, which must serialize as an object.
    pub(super) fn reply(&self, body: &impl Serialize) -> Response {
        let line = self.line(&self.stamp(Kind::Complete, body));
        message::respond(StatusCode::OK, line)
    }

    /// The same, for a result that a client may cache. What is offered depends on the caller.
    pub(super) fn reply_listing(&self, body: &impl Serialize) -> Response {
        message::respond(StatusCode::OK, self.listing_line(body))
    }

    /// That reply's response, as one line.
    pub(super) fn listing_line(&self, body: &impl Serialize) -> String {
        if self.client.revision.is_legacy() {
            return self.line(&self.stamp(Kind::Complete, body));
        }
        let body = Cacheable {
            body,
            ttl_ms: LISTS_LAST,
            cache_scope: "private",
        };
        self.line(&self.stamp(Kind::Complete, body))
    }
}

fn client(headers: &HeaderMap, method: &str, meta: &RequestMeta) -> Result<Client, Fault> {
    let missing = |key| {
        let message = format!("`params._meta` needs `io.modelcontextprotocol/{key}`");
        Fault::invalid_params(message).with_status(StatusCode::BAD_REQUEST)
    };
    if let Some(version) = &meta.version {
        headers::check(headers, headers::VERSION, version)?;
        let revision = Revision::named(version)?;
        if !revision.is_legacy() {
            let declared = meta.capabilities.as_ref();
            let declared = declared.ok_or_else(|| missing("clientCapabilities"))?;
            return Ok(Client::new(revision, declared));
        }
    }
    if method == "initialize" {
        // It negotiates in its body, whatever is left of an earlier session in its headers.
        return Ok(Client::new(
            Revision::November2025,
            &Capabilities::default(),
        ));
    }
    let client = Client::of_headers(headers)?;
    if !client.revision.is_legacy() || (method == "server/discover" && meta.version.is_none()) {
        return Err(missing("protocolVersion"));
    }
    Ok(client)
}

/// A `resultType`.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Complete,
    InputRequired,
    Task,
}

/// A whole result.
#[derive(Serialize)]
pub(super) struct Stamped<T> {
    #[serde(rename = "resultType", skip_serializing_if = "Option::is_none")]
    kind: Option<Kind>,
    #[serde(flatten)]
    body: T,
    #[serde(rename = "_meta", skip_serializing_if = "Meta::is_empty")]
    pub(super) meta: Meta,
}

/// The `_meta` of a result.
#[derive(Default, Serialize)]
pub(super) struct Meta {
    #[serde(rename = "io.modelcontextprotocol/serverInfo")]
    #[serde(skip_serializing_if = "Option::is_none")]
    server: Option<ServerInfo>,
    #[serde(rename = "crosstie/a2a", skip_serializing_if = "Option::is_none")]
    pub(super) task: Option<TaskNote>,
    #[serde(flatten)]
    others: BTreeMap<String, Json>,
}

impl Meta {
    fn is_empty(&self) -> bool {
        self.server.is_none() && self.task.is_none() && self.others.is_empty()
    }

    /// Keeps the `_meta` of another server's result, but for the keys that are ours to write.
    pub(super) fn adopt(&mut self, theirs: &Json) {
        self.others = theirs.parse().unwrap_or_default();
        self.others.remove("io.modelcontextprotocol/serverInfo");
        self.others.remove("crosstie/a2a");
    }
}

#[derive(Serialize)]
pub(super) struct ServerInfo {
    name: &'static str,
    version: &'static str,
}

pub(super) const SERVER: ServerInfo = ServerInfo {
    name: "crosstie",
    version: env!("CARGO_PKG_VERSION"),
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cacheable<T> {
    #[serde(flatten)]
    body: T,
    ttl_ms: u64,
    cache_scope: &'static str,
}
