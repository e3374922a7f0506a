//! One run of a program, as the gate calls it.

use std::sync::Arc;

use async_trait::async_trait;
use crosstie_a2a::Json;
use crosstie_engine::{Call, CallError, Callee, Content, Dispatcher, Failure, Rules};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::calls::Setting;
use super::output::Output;
use super::{Program, Request, Transport};
use crate::arguments;
use crate::credentials::Login;

pub(super) struct Run {
    pub(super) program: Arc<Program>,
    pub(super) request: Request,
    /// What the task's earlier runs added to the result.
    pub(super) earlier: Content,
    pub(super) login: Option<Login>,
    /// Whether the message has a secret in it. The arguments leave out the bytes of files.
    pub(super) has_secret: bool,
}

impl Run {
    fn settings(&self, call: &Call) -> Vec<Setting> {
        let key = call.idempotency_key.clone();
        let mut settings = vec![Setting::new(
            "CROSSTIE_IDEMPOTENCY_KEY",
            "idempotency-key",
            key,
        )];
        for (header, value) in call.task.trace_fields() {
            let variable = match header {
                "traceparent" => "TRACEPARENT",
                "tracestate" => "TRACESTATE",
                _ => "BAGGAGE",
            };
            settings.push(Setting::new(variable, header, value));
        }
        if let Some(calls) = &self.program.calls {
            let token = call.task.pass_token(self.program.timeout);
            let is_child = matches!(self.program.transport, Transport::Command(_));
            settings.extend(calls.directions(token, is_child));
        }
        settings
    }
}

#[async_trait]
impl Callee for Run {
    async fn prepare(&self, _arguments: &Value) -> Result<Arc<Rules>, Failure> {
        Login::check(self.login.as_ref()).await?;
        Ok(self.program.rules.clone())
    }

    fn sends_secret(&self) -> bool {
        self.has_secret
    }

    fn slots(&self) -> Option<Arc<Semaphore>> {
        Some(self.program.slots.clone())
    }

    fn dispatcher(&self) -> Option<&dyn Dispatcher> {
        Some(self.program.calls.as_ref()?)
    }

    fn abridged(&self, arguments: &Json) -> Json {
        arguments::abridged(arguments)
    }

    async fn call(&self, mut call: Call) -> Result<Content, CallError> {
        let (name, slot) = (&self.program.name, call.slot.take());
        let (body, settings) = (self.request.body(&call), self.settings(&call));
        let mut output = Output::new(self, &call);
        let end = match &self.program.transport {
            Transport::Command(command) => {
                command.run(name, body, settings, slot, &mut output).await
            }
            Transport::Http(http) => {
                call.task.describe(|span| http.describe(span));
                http.post(
                    name,
                    body,
                    settings,
                    self.login.as_ref(),
                    &call.task,
                    &mut output,
                )
                .await
            }
        };
        output.finish(end).map_err(|error| match error {
            CallError::NotSent(why) => CallError::NotSent(format!("{name} was not run: {why}")),
            CallError::Lost(why) => CallError::Lost(format!("{name} gave no result: {why}")),
            CallError::Definite(why) => CallError::Definite(format!("{name} failed: {why}")),
            other => other,
        })
    }
}
