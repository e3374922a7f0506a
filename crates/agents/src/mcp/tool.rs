//! One tool, as the gate calls it.

use std::sync::Arc;

use async_trait::async_trait;
use crosstie_engine::{Call, CallError, Callee, Content, Rules};
use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest, GetMeta};
use serde_json::Value;

use super::failure::{ConnectError, Failure};
use super::server::Server;
use super::{IDEMPOTENCY_KEY, result};

pub(super) struct Tool {
    server: Arc<Server>,
    name: String,
}

impl Tool {
    pub(super) fn new(server: Arc<Server>, name: &str) -> Self {
        Self {
            server,
            name: name.to_owned(),
        }
    }

    fn request(&self, call: &Call) -> ClientRequest {
        let arguments = call.arguments.as_object().cloned().unwrap_or_default();
        let params = CallToolRequestParams::new(self.name.clone()).with_arguments(arguments);
        let mut request = ClientRequest::from(CallToolRequest::new(params));
        let key = call.idempotency_key.as_str().into();
        request.get_meta_mut().insert(IDEMPOTENCY_KEY.into(), key);
        request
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
            Failure::Refused(why) => CallError::Definite(format!("{server}.{tool} failed: {why}")),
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
            let session = session
                .map_err(|error| crosstie_engine::Failure::transient(self.unavailable(&error)))?;
            match session.catalog.admit(&self.name, arguments) {
                Ok(rules) => return Ok(rules),
                // Servers change their tools without saying so.
                Err(_) if may_list_again && session.doubt_catalog() => may_list_again = false,
                Err(why) => return Err(crosstie_engine::Failure::permanent(self.not_called(why))),
            }
        }
    }

    async fn call(&self, call: Call) -> Result<Content, CallError> {
        let result = self.send(call).await;
        if let Err(CallError::NotSent(_)) = result {
            self.server
                .check_login()
                .await
                .map_err(CallError::Unauthorized)?;
        }
        result
    }
}

impl Tool {
    async fn send(&self, call: Call) -> Result<Content, CallError> {
        let mut may_reconnect = true;
        loop {
            let session = self.server.session().await;
            let session = session.map_err(|error| CallError::NotSent(self.unavailable(&error)))?;
            let progress = |text| call.task.status(text);
            let reply = session.connection.request(self.request(&call), progress);
            let is_wrapped = session.catalog.wraps_result(&self.name);
            match reply.await.and_then(|it| result::content(it, is_wrapped)) {
                Ok(content) => return Ok(content),
                // The only time that a call is sent again: it certainly reached no tool.
                Err(Failure::Stale) if may_reconnect => may_reconnect = false,
                Err(failure) => return Err(self.error(failure)),
            }
        }
    }
}
