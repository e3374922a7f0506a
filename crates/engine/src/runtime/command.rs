//! What a driver can be asked.

use crosstie_a2a::{Error, Message, Role, SendMessageResponse, Task};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use crate::engine::Claim;
use crate::journal::Path;
use crate::machine::SealedWebhook;
use crate::signal::Start;
use crate::subcall::{Inquiry, Standing};
use crate::{Ruling, RulingError, TaskId};

/// Every reply is sent only after the commit that makes it true.
pub(crate) enum Command {
    Create(Box<Start>, Delivery),
    Message(Box<Message>, Delivery),
    /// A message that the task has already taken, and whose reply is still open.
    Repeat(Delivery),
    Cancel(oneshot::Sender<Result<Canceled, Error>>),
    Rule(Path, Ruling, oneshot::Sender<Result<(), RulingError>>),
    SetWebhook(Box<SealedWebhook>, oneshot::Sender<Result<(), Error>>),
    DeleteWebhook(String, oneshot::Sender<Result<(), Error>>),
    /// From the program whose call is at this place.
    Subcall(Path, Box<Inquiry>, oneshot::Sender<Result<Standing, Error>>),
    /// The caller is being told how the task ended.
    Collect(oneshot::Sender<Result<(), Error>>),
    /// A signal waits in the store, or the task is due.
    Wake,
}

/// How a message is to be remembered and answered.
pub(crate) struct Delivery {
    pub(crate) claim: Option<Claim>,
    /// It gets the events that follow from the message.
    pub(crate) webhook: Option<Box<SealedWebhook>>,
    pub(crate) when: Reply,
    pub(crate) reply: oneshot::Sender<Result<Accepted, Error>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reply {
    /// With the task as the message left it.
    AtOnce,
    /// As `AtOnce`, but not while the agent may yet give a direct reply soon.
    WhenDecided,
    /// Once the task is in a settled state, or leaves memory before it is.
    WhenSettled,
}

/// A task as of the event numbered `seq`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Accepted {
    pub(crate) task: Task,
    pub(crate) seq: u64,
    /// Whether the task has ended with a direct reply.
    pub(crate) has_replied: bool,
}

impl Accepted {
    /// What the sender of the message gets.
    pub(crate) fn into_response(self) -> SendMessageResponse {
        let task = self.task;
        if !self.has_replied {
            return SendMessageResponse::Task(task);
        }
        SendMessageResponse::Message(Message {
            message_id: format!("{}-reply", task.id),
            context_id: task.context_id,
            role: Role::Agent,
            parts: task.artifacts.into_iter().flat_map(|it| it.parts).collect(),
            ..Message::default()
        })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Canceled {
    pub(crate) task: Task,
    /// Whether this command ended the task, or found it ended.
    pub(crate) was_open: bool,
    /// The children that may not have ended yet.
    pub(crate) children: Vec<TaskId>,
}

impl Command {
    pub(super) fn refuse(self, error: &Error) {
        // A failed send means that the asker has gone, which changes nothing.
        match self {
            Self::Create(_, delivery) | Self::Message(_, delivery) | Self::Repeat(delivery) => {
                drop(delivery.reply.send(Err(error.clone())));
            }
            Self::Cancel(reply) => drop(reply.send(Err(error.clone()))),
            Self::Rule(.., reply) => drop(reply.send(Err(error.clone().into()))),
            Self::SetWebhook(_, reply) | Self::DeleteWebhook(_, reply) | Self::Collect(reply) => {
                drop(reply.send(Err(error.clone())))
            }
            Self::Subcall(.., reply) => drop(reply.send(Err(error.clone()))),
            Self::Wake => {}
        }
    }
}
