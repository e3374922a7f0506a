//! What every A2A binding shares: who is calling, which agent, which version, and the engine.
//!
//! A binding only translates. It admits a [`Visitor`] before it reads the body, turns the request
//! into an [`Operation`], and writes the [`Outcome`].

use std::pin::pin;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::response::Response;
use crosstie_a2a::{
    CancelTaskRequest, Error, ErrorKind, GetTaskRequest, ListTaskPushNotificationConfigsRequest,
    ListTaskPushNotificationConfigsResponse, ListTasksRequest, ListTasksResponse,
    SendMessageRequest, SendMessageResponse, SubscribeToTaskRequest, Task,
    TaskPushNotificationConfig, TaskPushNotificationConfigRequest, Version,
};
use crosstie_engine::telemetry::{self, Binding, Method};
use crosstie_engine::{Subscription, View};
use serde::Serialize;

use crate::auth::Identity;
use crate::card::Card;
use crate::negotiation::{Active, check_version};
use crate::reply::Refusal;
use crate::routes::App;
use crate::{observe, sse};

/// A request of the protocol, whatever wire it came on.
pub(crate) enum Operation {
    /// Boxed, since each future on the way to the engine holds a copy.
    Send(Box<SendMessageRequest>),
    Stream(Box<SendMessageRequest>),
    Get(GetTaskRequest),
    List(ListTasksRequest),
    Cancel(CancelTaskRequest),
    Subscribe(SubscribeToTaskRequest),
    SetWebhook(TaskPushNotificationConfig),
    GetWebhook(TaskPushNotificationConfigRequest),
    ListWebhooks(ListTaskPushNotificationConfigsRequest),
    DeleteWebhook(TaskPushNotificationConfigRequest),
    GetExtendedCard,
}

/// What an operation gives.
#[allow(clippy::large_enum_variant, reason = "the largest is the commonest")]
pub(crate) enum Outcome {
    Reply(Reply),
    Stream(Subscription),
}

/// The result of an operation that does not stream. It serializes as the protocol's JSON.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Reply {
    Sent(SendMessageResponse),
    Task(Task),
    Tasks(ListTasksResponse),
    Webhook(TaskPushNotificationConfig),
    Webhooks(ListTaskPushNotificationConfigsResponse),
    Card(Box<crosstie_a2a::AgentCard>),
    Empty {},
}

/// The head of a request, and who sent it.
pub(crate) struct Visitor<'a> {
    app: &'a App,
    pub(crate) head: Parts,
    identity: Arc<Identity>,
}

impl<'a> Visitor<'a> {
    /// Finds out who is calling. No binding reaches an agent, or a body, in any other way.
    pub(crate) async fn admit(app: &'a App, request: Request) -> Result<(Self, Body), Refusal> {
        let (head, body) = request.into_parts();
        let identity = app.door.admit(&head).await?;
        Ok((
            Self {
                app,
                head,
                identity,
            },
            body,
        ))
    }

    /// Finds the agent that is called.
    pub(crate) fn calling(&'a self, agent: &'a str, binding: Binding) -> Result<Call<'a>, Refusal> {
        let card = self.app.card(agent)?;
        (self.identity.check_allowed(&card.agent)).inspect_err(Refusal::count)?;
        Ok(Call {
            visitor: self,
            card,
            agent,
            binding,
        })
    }
}

/// A known caller at an agent that is served.
pub(crate) struct Call<'a> {
    visitor: &'a Visitor<'a>,
    agent: &'a str,
    card: &'a Card,
    binding: Binding,
}

impl Call<'_> {
    /// Performs what the binding has read, and lets the binding write what came of it.
    pub(crate) async fn answer(
        &self,
        operation: Result<Operation, Error>,
        write: impl FnOnce(Result<Outcome, Error>) -> Response,
    ) -> Response {
        self.answer_in(Version::V1_0, operation, write).await
    }

    /// The same, for a request whose method belongs to `version`.
    pub(crate) async fn answer_in(
        &self,
        version: Version,
        operation: Result<Operation, Error>,
        write: impl FnOnce(Result<Outcome, Error>) -> Response,
    ) -> Response {
        let Visitor {
            app,
            head,
            identity,
        } = self.visitor;
        let method = operation.as_ref().map_or(Method::Other, observe::method);
        let (caller, header) = (&identity.caller.id, |name: &str| {
            observe::header(&head.headers, name)
        });
        let mut observed =
            telemetry::Request::begin(self.binding, method, caller, self.agent, header);
        if let Some(span) = observed.span() {
            span.set("a2a.protocol.version", version.as_str());
            span.text("gen_ai.agent.name", self.agent);
        }
        // The version comes first, because it explains why a request could not be read.
        let agreed = check_version(head, version, &app.options.a2a_versions)
            .and(operation)
            .and_then(|it| {
                Ok((
                    it,
                    Active::find(&head.headers, &self.card.agent.card.capabilities.extensions)?,
                ))
            });
        let (mut operation, extensions) = match agreed {
            Ok(agreed) => agreed,
            Err(error) => {
                observed.end(None, Some(error.kind.into()));
                return write(Err(error));
            }
        };
        if let Operation::Send(request) | Operation::Stream(request) = &mut operation
            && let Some(message) = &mut request.message
        {
            extensions.note_in(message);
        }
        let outcome = observed.within(pin!(self.perform(operation))).await;
        let span = observe::end(observed, &outcome);
        let mut response = observe::until_the_end(write(outcome), span);
        extensions.echo(&head.headers, response.headers_mut());
        response
    }

    async fn perform(&self, operation: Operation) -> Result<Outcome, Error> {
        let Visitor {
            app,
            head,
            identity,
        } = self.visitor;
        let caller = &identity.caller;
        let (engine, agent) = (&app.engine, self.agent);
        let view = || View::of(caller, agent);
        let reply = match operation {
            Operation::Send(request) => Reply::Sent(engine.send(caller, agent, *request).await?),
            Operation::Stream(request) => {
                let subscription = Box::pin(engine.stream(caller, agent, *request)).await?;
                return Ok(Outcome::Stream(subscription));
            }
            Operation::Get(request) => Reply::Task(engine.get(&view(), request).await?),
            Operation::List(request) => Reply::Tasks(engine.list(&view(), request).await?),
            Operation::Cancel(request) => {
                Reply::Task(Box::pin(engine.cancel(&view(), &request.id)).await?)
            }
            Operation::Subscribe(request) => {
                let after = sse::last_event_id(&head.headers)?;
                let subscription = engine.subscribe(&view(), &request.id, after).await?;
                return Ok(Outcome::Stream(subscription));
            }
            Operation::SetWebhook(webhook) => {
                Reply::Webhook(Box::pin(engine.set_webhook(&view(), webhook)).await?)
            }
            Operation::GetWebhook(request) => {
                Reply::Webhook(engine.get_webhook(&view(), request).await?)
            }
            Operation::ListWebhooks(request) => {
                Reply::Webhooks(engine.list_webhooks(&view(), request).await?)
            }
            Operation::DeleteWebhook(request) => {
                engine.delete_webhook(&view(), request).await?;
                Reply::Empty {}
            }
            Operation::GetExtendedCard => {
                let card = self.card.signed(&app.options);
                let message = match card.capabilities.extended_agent_card {
                    Some(true) if caller.is_anonymous() => "the extended card needs credentials",
                    Some(true) => return Ok(Outcome::Reply(Reply::Card(Box::new(card.clone())))),
                    _ => "this agent has no extended card",
                };
                return Err(Error::new(ErrorKind::UnsupportedOperation, message));
            }
        };
        Ok(Outcome::Reply(reply))
    }
}
