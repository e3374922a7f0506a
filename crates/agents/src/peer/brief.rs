//! The first message to a peer. It is the call that passes the gate.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use crosstie_a2a::client::{Client, Error, Follower, carrying};
use crosstie_a2a::{Json, Message, Part, Role, SendMessageResponse};
use crosstie_engine::{
    Approval, Call, CallError, Callee, Content, Context, DEPTH_KEY, Effect, Failure, RECEIPT_TYPE,
    Rules, SKILL_KEY,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::task::JoinHandle;

use super::line::{Line, is_unauthorized};
use super::link::Link;
use crate::arguments::Arguments;

/// For how long the id of a task that is no longer wanted is awaited, in order to cancel it.
const LATE_RECEIPT: Duration = Duration::from_secs(5 * 60);

/// The ids of the peer's task.
#[derive(Deserialize, Serialize)]
pub(super) struct Receipt {
    pub(super) task_id: String,
    pub(super) context_id: String,
    /// Whose credential may cancel the task.
    pub(super) caller: String,
}

impl Receipt {
    pub(super) fn within(result: &Content) -> Option<Self> {
        match &result.parts[..] {
            [part] if part.media_type == RECEIPT_TYPE => part.as_data()?.parse().ok(),
            _ => None,
        }
    }
}

pub(super) struct Brief {
    pub(super) link: Arc<Link>,
    pub(super) rules: Arc<Rules>,
    pub(super) caller: String,
    /// The stream that the message opened, to go on reading.
    pub(super) follower: Mutex<Option<Follower>>,
}

#[async_trait]
impl Callee for Brief {
    async fn prepare(&self, _: &Value) -> Result<Arc<Rules>, Failure> {
        Line::new(&self.link, &self.caller).client().await?;
        Ok(Arc::clone(&self.rules))
    }

    /// Leaves out what is absent, so that `tasks show` has room for the rest.
    fn abridged(&self, arguments: &Json) -> Json {
        let mut fields: Map<String, Value> = arguments.parse().unwrap_or_default();
        fields.retain(|_, value| ![json!(""), json!([]), Value::Null].contains(value));
        Value::from(fields).into()
    }

    async fn call(&self, call: Call) -> Result<Content, CallError> {
        // The key alone is the same for each try of a step, and a peer that knows the id would
        // answer a new try with the task that failed.
        let id = format!("{}-{}", call.task.id(), call.idempotency_key);
        call.task.describe(|span| self.link.describe(span));
        let mut follower = self.send(message(&call.task, id), &call.task).await?;
        let remote = follower.task();
        if remote.id.is_empty() {
            return match follower.settle(|_| {}).await {
                Ok(SendMessageResponse::Message(answer)) => Ok(answer.parts.into()),
                _ => Err(self.failed(&Error::Invalid("it names no task".into()))),
            };
        }
        let receipt = Json::from(json!(Receipt {
            task_id: remote.id.clone(),
            context_id: remote.context_id.clone(),
            caller: self.caller.clone(),
        }));
        call.task.leave_note(Some(receipt.clone()));
        *self.follower.lock() = Some(follower);
        Ok(Content::from(Part {
            media_type: RECEIPT_TYPE.into(),
            ..Part::data(receipt)
        }))
    }
}

impl Brief {
    /// A 401 means that the message did nothing, so it is sent once more with a new token.
    async fn send(&self, message: Message, task: &Context) -> Result<Follower, CallError> {
        let mut line = Line::new(&self.link, &self.caller);
        let mut may_renew = true;
        loop {
            let client = line.client().await.map_err(CallError::Unauthorized)?;
            match Sending::start(client, message.clone(), task).finish().await {
                Err(error) if may_renew && line.doubt(&error) => may_renew = false,
                sent => return sent.map_err(|error| self.failed(&error)),
            }
        }
    }

    fn failed(&self, error: &Error) -> CallError {
        let reason = self.link.report(error);
        match error {
            Error::NotSent(_) => CallError::NotSent(reason),
            _ if is_unauthorized(error) => CallError::NotSent(reason),
            // Behind a reply that cannot be read there may well be a task.
            Error::Lost(_) | Error::Invalid(_) | Error::TooLarge(_) => CallError::Lost(reason),
            _ => CallError::Definite(reason),
        }
    }
}

/// Only the payload: nothing of the caller, its conversation or its metadata.
fn message(task: &Context, message_id: String) -> Message {
    let mut metadata = json!({ DEPTH_KEY: task.depth() });
    if let Some(skill) = task.skill() {
        metadata[SKILL_KEY] = skill.into();
    }
    Message {
        message_id,
        role: Role::User,
        parts: task.input().parts,
        metadata: Some(metadata.into()),
        ..Message::default()
    }
}

/// The message as rules and people see it.
pub(super) fn arguments(task: &Context, described: &Arguments) -> Value {
    let mut arguments = described.to_value();
    if let Some(skill) = task.skill() {
        arguments["skill"] = skill.into();
    }
    arguments
}

/// Puts an answer to the peer's rules. It sends nothing, so its own outcome is never in doubt.
pub(super) struct Clearance(Arc<Rules>);

impl Clearance {
    pub(super) fn by(rules: &Rules) -> Arc<Self> {
        let mut rules = rules.clone();
        if rules.effect == Effect::Irreversible && matches!(rules.approval, Approval::ByEffect) {
            rules.approval = Approval::Required(Default::default());
        }
        rules.effect = Effect::Read;
        Arc::new(Self(Arc::new(rules)))
    }
}

#[async_trait]
impl Callee for Clearance {
    async fn prepare(&self, _: &Value) -> Result<Arc<Rules>, Failure> {
        Ok(Arc::clone(&self.0))
    }

    async fn call(&self, _: Call) -> Result<Content, CallError> {
        Ok(Content::default())
    }
}

/// A message on its way. If it is dropped, the task that the peer then names is canceled.
struct Sending {
    client: Client,
    reply: Option<JoinHandle<Result<Follower, Error>>>,
}

impl Sending {
    fn start(client: Client, message: Message, task: &Context) -> Self {
        let sender = client.clone();
        let send = async move { sender.start(message).await };
        let reply = Some(tokio::spawn(carrying(task.trace_fields(), send)));
        Self { client, reply }
    }

    async fn finish(mut self) -> Result<Follower, Error> {
        let reply = futures::future::OptionFuture::from(self.reply.as_mut()).await;
        self.reply = None;
        let reply = reply.and_then(Result::ok);
        reply.unwrap_or_else(|| Err(Error::Lost("the request was cut short".into())))
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        let (Some(mut reply), Ok(runtime)) =
            (self.reply.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        let client = self.client.clone();
        runtime.spawn(async move {
            if let Ok(Ok(Ok(follower))) = tokio::time::timeout(LATE_RECEIPT, &mut reply).await
                && !follower.task().id.is_empty()
            {
                // Our task has already said that the outcome of this call is unknown.
                drop(client.cancel(&follower.task().id).await);
            }
            reply.abort();
        });
    }
}
