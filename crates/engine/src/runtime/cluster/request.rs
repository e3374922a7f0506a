//! Commands and their replies as they travel between nodes.

use crosstie_a2a::{Error, Json, Message};
use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::forward::unanswered;
use crate::Ruling;
use crate::engine::Claim;
use crate::journal::Path;
use crate::machine::SealedWebhook;
use crate::runtime::{Accepted, Command, Delivery, Reply};
use crate::store::MessageKey;
use crate::subcall::Inquiry;

/// A [`Command`] without the channel for its reply.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Message(Box<Message>, Terms),
    Repeat(Terms),
    Cancel,
    Rule(Path, Ruling),
    SetWebhook(Box<SealedWebhook>),
    DeleteWebhook(String),
    Subcall(Path, Box<Inquiry>),
    Collect,
}

/// The same of a [`Delivery`].
#[derive(Serialize, Deserialize)]
pub(super) struct Terms {
    key: Option<[u8; 16]>,
    webhook: Option<Box<SealedWebhook>>,
    /// No request waits for the task to settle. Its sender follows the task from its own node.
    waits_for_decision: bool,
}

type Answer = BoxFuture<'static, Option<Json>>;

impl Request {
    pub(super) fn of(command: &Command) -> Option<Self> {
        Some(match command {
            Command::Message(message, it) => Self::Message(message.clone(), Terms::of(it)),
            Command::Repeat(delivery) => Self::Repeat(Terms::of(delivery)),
            Command::Cancel(_) => Self::Cancel,
            Command::Rule(path, ruling, _) => Self::Rule(path.clone(), ruling.clone()),
            Command::SetWebhook(webhook, _) => Self::SetWebhook(webhook.clone()),
            Command::DeleteWebhook(id, _) => Self::DeleteWebhook(id.clone()),
            Command::Subcall(call, inquiry, _) => Self::Subcall(call.clone(), inquiry.clone()),
            Command::Collect(_) => Self::Collect,
            // Nobody holds a new task, and the store tells a holder of signals.
            Command::Create(..) | Command::Wake => return None,
        })
    }

    pub(super) fn into_command(self) -> (Command, Answer) {
        match self {
            Self::Message(message, terms) => {
                asking(|reply| Command::Message(message, terms.with(reply)))
            }
            Self::Repeat(terms) => asking(|reply| Command::Repeat(terms.with(reply))),
            Self::Cancel => asking(Command::Cancel),
            Self::Rule(path, ruling) => asking(|reply| Command::Rule(path, ruling, reply)),
            Self::SetWebhook(webhook) => asking(|reply| Command::SetWebhook(webhook, reply)),
            Self::DeleteWebhook(id) => asking(|reply| Command::DeleteWebhook(id, reply)),
            Self::Subcall(call, inquiry) => asking(|reply| Command::Subcall(call, inquiry, reply)),
            Self::Collect => asking(Command::Collect),
        }
    }
}

impl Command {
    /// Replies with what the holder of the task has answered.
    pub(super) fn answer(self, answer: &Json) {
        match self {
            Self::Message(_, delivery) | Self::Repeat(delivery) => pass_on(answer, delivery.reply),
            Self::Cancel(reply) => pass_on(answer, reply),
            Self::Rule(.., reply) => pass_on(answer, reply),
            Self::SetWebhook(_, reply) | Self::DeleteWebhook(_, reply) | Self::Collect(reply) => {
                pass_on(answer, reply)
            }
            Self::Subcall(.., reply) => pass_on(answer, reply),
            Self::Create(..) | Self::Wake => {}
        }
    }
}

impl Terms {
    fn of(delivery: &Delivery) -> Self {
        Self {
            key: delivery.claim.as_ref().map(|claim| claim.key.0),
            webhook: delivery.webhook.clone(),
            waits_for_decision: delivery.when == Reply::WhenDecided,
        }
    }

    fn with(self, reply: oneshot::Sender<Result<Accepted, Error>>) -> Delivery {
        Delivery {
            claim: self.key.map(MessageKey).map(Claim::held_elsewhere),
            webhook: self.webhook,
            when: match self.waits_for_decision {
                true => Reply::WhenDecided,
                false => Reply::AtOnce,
            },
            reply,
        }
    }
}

fn asking<T>(command: impl FnOnce(oneshot::Sender<T>) -> Command) -> (Command, Answer)
where
    T: Serialize + Send + 'static,
{
    let (reply, replied) = oneshot::channel();
    let answer =
        async { serde_json::from_slice(&crate::event::encoded(&replied.await.ok()?)).ok() };
    (command(reply), Box::pin(answer))
}

fn pass_on<T, E>(answer: &Json, reply: oneshot::Sender<Result<T, E>>)
where
    T: DeserializeOwned,
    E: DeserializeOwned + From<Error>,
{
    // A failed send means that the asker has gone, which changes nothing.
    drop(reply.send(answer.parse().unwrap_or_else(|_| Err(unanswered().into()))));
}
