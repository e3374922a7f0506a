//! One tool, resource or prompt, as the gate calls it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use crosstie_a2a::{Json, Part};
use crosstie_engine::telemetry::Span;
use crosstie_engine::{Call, CallError, Callee, Content, Context, Rules, Undelivered};
use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest, GetMeta, ServerResult};
use serde_json::{Value, json};

use super::conversation::{Conversation, Sequel};
use super::elicitation::Interviewer;
use super::failure::{ConnectError, Failure, Refusal};
use super::method::Method;
use super::server::{Server, Session};
use super::{IDEMPOTENCY_KEY, Listing, Relay, connection, result};

pub(super) struct Tool {
    pub(super) server: Arc<Server>,
    name: String,
    method: Method,
    relay: Option<Box<Relay>>,
    /// With a relay it serves one call. See [`Interviewer::is_deserted`].
    is_deserted: AtomicBool,
}

impl Tool {
    pub(super) fn new(server: Arc<Server>, name: &str, relay: Option<Relay>) -> Self {
        Self {
            server,
            name: name.to_owned(),
            method: Method::named(name),
            relay: relay.map(Box::new),
            is_deserted: AtomicBool::new(false),
        }
    }

    pub(super) fn interviewer<'a>(&'a self, task: &'a Context) -> Interviewer<'a> {
        Interviewer {
            task,
            server: &self.server.name,
            // Without a client behind it, questions go to a caller who never named this server.
            relay: (self.relay.as_deref()).filter(|it| it.capabilities.is_some()),
            is_deserted: &self.is_deserted,
        }
    }

    pub(super) fn request(&self, call: &Call, sequel: &Sequel) -> ClientRequest {
        let mut request = self.untraced_request(call, sequel);
        for (key, value) in call.task.trace_fields() {
            request.get_meta_mut().insert(key.into(), value.into());
        }
        request
    }

    fn untraced_request(&self, call: &Call, sequel: &Sequel) -> ClientRequest {
        let Sequel { responses, state } = sequel.clone();
        if self.method != Method::Tool {
            let mut params = self.method.params(&call.arguments);
            if let Some(responses) = responses {
                params["inputResponses"] = responses.into();
            }
            if let Some(state) = state {
                params["requestState"] = state.into();
            }
            return connection::request(&self.name, params);
        }
        let arguments = call.arguments.as_object().cloned().unwrap_or_default();
        let mut params = CallToolRequestParams::new(self.name.clone()).with_arguments(arguments);
        params.input_responses = responses.map(|it| it.into_iter().collect());
        params.request_state = state;
        let mut request = ClientRequest::from(CallToolRequest::new(params));
        let key = call.idempotency_key.as_str().into();
        request.get_meta_mut().insert(IDEMPOTENCY_KEY.into(), key);
        request
    }

    pub(super) fn content(
        &self,
        reply: ServerResult,
        session: Option<&Session>,
    ) -> Result<Content, Failure> {
        match self.method {
            Method::Tool if self.relay.is_none() => {
                let is_wrapped = session.is_some_and(|it| it.catalog.wraps_result(&self.name));
                result::content(reply, is_wrapped)
            }
            Method::Read if self.relay.is_none() => result::contents(&reply),
            Method::Prompt if self.relay.is_none() => result::messages(&reply),
            _ => result::whole(reply),
        }
    }

    /// A resource's address is left out, as it may be made from a message.
    fn describe(&self, span: &mut Span, arguments: &Value) {
        let (method, key, target) = match self.method {
            Method::Tool => ("tools/call", "gen_ai.tool.name", Some(&*self.name)),
            Method::Prompt => (
                &*self.name,
                "gen_ai.prompt.name",
                arguments["name"].as_str(),
            ),
            _ => (&*self.name, "", None),
        };
        span.name(method).text("mcp.method.name", method);
        if let Some(target) = target {
            span.name(format_args!("{method} {target}"))
                .text(key, target);
        }
        if self.method == Method::Tool {
            span.set("gen_ai.operation.name", "execute_tool");
        }
        self.server.describe(span);
    }

    async fn list_resources(&self) -> Result<Content, ConnectError> {
        let connection = &self.server.session().await?.connection;
        let resources = connection.list(Listing::Resources).await?;
        let templates = connection.list(Listing::Templates).await?;
        Ok(Part::data(json!({"resources": resources, "templates": templates})).into())
    }

    fn admit(&self, session: &Session, arguments: &Value) -> Result<Arc<Rules>, String> {
        if self.relay.is_some() && session.catalog.withholds(&self.name) {
            return Err("it is not as it was pinned; `crosstie trust` shows how".into());
        }
        if self.method == Method::Tool {
            return session.catalog.admit(&self.name, arguments);
        }
        self.method.admit(&session.connection.offers(), arguments)?;
        Ok(self
            .server
            .policy
            .rules_to_read(&self.name, arguments)
            .into())
    }

    fn not_called(&self, why: impl std::fmt::Display) -> String {
        format!("{}.{} was not called: {why}", self.server.name, self.name)
    }

    fn unavailable(&self, error: &ConnectError) -> String {
        let server = &self.server.name;
        self.not_called(format_args!(
            "the MCP server `{server}` is not available: {error}"
        ))
    }

    fn error(&self, failure: Failure) -> CallError {
        let (server, tool) = (&self.server.name, &self.name);
        if let Some(need) = failure.need() {
            return CallError::Unauthorized(need.clone().into());
        }
        if let Failure::Unreachable(error) | Failure::Lost(error) = &failure {
            self.server.log(error);
        }
        match failure {
            Failure::Stale | Failure::Unreachable(_) => {
                CallError::NotSent(self.unavailable(&failure.into()))
            }
            Failure::Lost(_) | Failure::TooLarge(_) => {
                CallError::Lost(format!("{server}.{tool} gave no result: {failure}"))
            }
            Failure::Refused { why, reply } => {
                let mut why = format!("{server}.{tool} failed: {why}");
                // What fastmcp says when a tool calls `ctx.elicit`.
                if why.contains("elicitation") && why.contains("2026-07-28") {
                    why += &format!(" Set `legacy: true` in `mcp.{server}`.");
                }
                let reply = match *reply {
                    _ if self.relay.is_none() => None,
                    Refusal::Error(error) => Some(json!({"error": error}).into()),
                    Refusal::Result(result) => format!(r#"{{"result":{result}}}"#).parse().ok(),
                    Refusal::Other => None,
                };
                match reply {
                    Some(reply) => CallError::Answered(why, reply),
                    None => CallError::Definite(why),
                }
            }
        }
    }
}

fn describe_refusal(span: &mut Span, refusal: &Refusal) {
    match refusal {
        Refusal::Error(error) => {
            span.fail(error.code.0)
                .text("rpc.response.status_code", error.code.0);
        }
        Refusal::Result(_) | Refusal::Other => {
            span.fail("tool_error");
        }
    }
}

#[async_trait]
impl Callee for Tool {
    async fn prepare(&self, arguments: &Value) -> Result<Arc<Rules>, crosstie_engine::Failure> {
        let mut may_list_again = true;
        loop {
            self.server.check_login().await?;
            let session = self.server.session().await;
            if session.is_err() {
                // It may be in opening the session that the token turned out to be dead.
                self.server.check_login().await?;
            }
            let session = session.map_err(|error| match &error.need {
                Some(need) => (**need).clone().into(),
                None => crosstie_engine::Failure::transient(self.unavailable(&error)),
            })?;
            match self.admit(&session, arguments) {
                Ok(rules) => return Ok(rules),
                // Servers change their tools without saying so.
                Err(_) if may_list_again && session.doubt_catalog() => may_list_again = false,
                Err(why) => return Err(crosstie_engine::Failure::permanent(self.not_called(why))),
            }
        }
    }

    async fn call(&self, call: Call) -> Result<Content, CallError> {
        call.task
            .describe(|span| self.describe(span, &call.arguments));
        let result = match self.method {
            Method::List => (Box::pin(self.list_resources()).await).map_err(Failure::Unreachable),
            _ => Conversation::hold(self, &call).await,
        };
        if let Err(Failure::Refused { reply, .. }) = &result {
            call.task.describe(|span| describe_refusal(span, reply));
        }
        let result = result.map_err(|failure| self.error(failure));
        if let Err(CallError::NotSent(_)) = result {
            self.server
                .check_login()
                .await
                .map_err(CallError::Unauthorized)?;
        }
        result
    }

    async fn call_off(&self, checkpoint: &Json) -> Result<(), Undelivered> {
        self.cancel_task(checkpoint).await
    }
}
