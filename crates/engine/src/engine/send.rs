//! Sending a message, and canceling.

use std::time::Duration;

use crosstie_a2a::{
    Error, ErrorKind, Message, Role, SendMessageRequest, SendMessageResponse, Task,
    TaskPushNotificationConfig, Timestamp,
};
use futures::future::try_join_all;

use super::query::history_length;
use super::{Claim, Engine, dedupe, modes};
use crate::journal::Origin;
use crate::machine::SealedWebhook;
use crate::runtime::{Accepted, Canceled, Command, Delivery, Reply, Until};
use crate::signal::Start;
use crate::store::{MessageKey, Read};
use crate::telemetry::TraceContext;
use crate::{Caller, DEPTH_KEY, Registration, Subscription, TaskId, View};

/// Ids are indexed and repeated in every event.
const LONGEST_ID: usize = 512;

/// Each is read when an agent asks for them.
const MOST_REFERENCES: usize = 100;

/// A request that its agent can take.
struct Checked {
    message: Box<Message>,
    webhook: Option<Box<TaskPushNotificationConfig>>,
    history: Option<usize>,
    /// For how long a repeat of it is the same message.
    window: Duration,
}

/// A message that has been checked, and whose task is known.
pub(super) struct Routed {
    pub(super) id: TaskId,
    message: Box<Message>,
    pub(super) destination: Destination,
    pub(super) claim: Option<Claim>,
    webhook: Option<Box<SealedWebhook>>,
    history: Option<usize>,
}

impl Routed {
    pub(super) fn key(&self) -> Option<MessageKey> {
        self.claim.as_ref().map(|claim| claim.key)
    }
}

pub(super) enum Destination {
    New,
    FollowUp,
    /// It has been delivered before.
    Repeat,
}

impl Engine {
    /// Starts a task, or answers one. Unless the request says otherwise, this returns when the
    /// task has ended or waits for someone. Dropping the future does nothing to the task.
    pub async fn send(
        &self,
        caller: &Caller,
        agent: &str,
        request: SendMessageRequest,
    ) -> Result<SendMessageResponse, Error> {
        let when = match &request.configuration {
            Some(configuration) if configuration.return_immediately => self.earliest_reply(agent),
            _ => Reply::WhenSettled,
        };
        let routed = self.route(caller, agent, request, true).await?;
        let (mut id, history, key) = (routed.id, routed.history, routed.key());
        let mut accepted = match self.deliver(caller, agent, routed, when).await {
            Ok(accepted) => accepted,
            Err(error) => {
                id = Box::pin(self.taken_after_all(key, error)).await?;
                Box::pin(self.repeat(id, when)).await?
            }
        };
        if when == Reply::WhenSettled && !accepted.task.status.state.is_settled() {
            accepted = Box::pin(self.settled(id)).await?;
        }
        accepted.task.limit_history(history);
        Ok(accepted.into_response())
    }

    fn earliest_reply(&self, agent: &str) -> Reply {
        match self.shared.edition().roster.get(agent) {
            Some(agent) if agent.agent.may_reply_directly() => Reply::WhenDecided,
            _ => Reply::AtOnce,
        }
    }

    /// Like [`Self::send`], but streams the task until it ends or asks the caller a question.
    pub async fn stream(
        &self,
        caller: &Caller,
        agent: &str,
        request: SendMessageRequest,
    ) -> Result<Subscription, Error> {
        let routed = self.route(caller, agent, request, true).await?;
        let (history, key) = (routed.history, routed.key());
        let mut subscription = Subscription::attach(&self.shared, routed.id, Until::Question);
        let when = self.earliest_reply(agent);
        let mut accepted = match self.deliver(caller, agent, routed, when).await {
            Ok(accepted) => accepted,
            Err(error) => {
                let id = Box::pin(self.taken_after_all(key, error)).await?;
                subscription = Subscription::attach(&self.shared, id, Until::Question);
                Box::pin(self.repeat(id, when)).await?
            }
        };
        accepted.task.limit_history(history);
        Ok(subscription.answering_with(accepted))
    }

    /// Cancels a task. When this returns, none of its descendants will start another call.
    pub async fn cancel(&self, view: &View, id: &str) -> Result<Task, Error> {
        let id = self.find(view, id, Read::Head).await?.head.id;
        let Canceled {
            task,
            was_open,
            mut children,
        } = self.command(id, Command::Cancel).await?;
        let state = task.status.state;
        if !was_open {
            let message = format!("task {id} is already {state}");
            return Err(Error::new(ErrorKind::TaskNotCancelable, message));
        }
        // Stored signals cancel the children whatever happens here; this only waits for them.
        while !children.is_empty() {
            let cancels = children.iter().map(|child| self.cancel_child(*child));
            let replies = try_join_all(cancels).await.unwrap_or_default();
            children = replies
                .into_iter()
                .flat_map(|reply| reply.children)
                .collect();
        }
        Ok(task)
    }

    /// Two nodes may be making the same child at once. A second try finds the one that did.
    async fn cancel_child(&self, id: TaskId) -> Result<Canceled, Error> {
        match self.command(id, Command::Cancel).await {
            Err(_) if self.shared.store.cluster().is_some() => {
                self.command(id, Command::Cancel).await
            }
            canceled => canceled,
        }
    }

    /// A message whose id an interface has made up cannot come again, and is not remembered.
    pub(super) fn route(
        &self,
        caller: &Caller,
        agent: &str,
        request: SendMessageRequest,
        may_repeat: bool,
    ) -> impl Future<Output = Result<Routed, Error>> {
        // Before the future is made, which would hold the whole request and be copied with it.
        let checked = self.check(agent, request);
        async move {
            self.find_destination(caller, agent, checked?, may_repeat)
                .await
        }
    }

    fn check(&self, agent: &str, request: SendMessageRequest) -> Result<Checked, Error> {
        let configuration = request.configuration.unwrap_or_default();
        let history = history_length(configuration.history_length)?;
        let message = Box::new(checked(request.message)?);
        let edition = self.shared.edition();
        // A reload may have taken the agent away while the request was being read.
        let Some(Registration { card, .. }) = edition.roster.get(agent) else {
            let message = format!("there is no longer an agent named {agent}");
            return Err(Error::new(ErrorKind::InvalidRequest, message));
        };
        modes::check(card, &message, &configuration.accepted_output_modes)?;
        Ok(Checked {
            message,
            webhook: configuration.task_push_notification_config.map(Box::new),
            history,
            window: edition.settings.dedupe_window,
        })
    }

    async fn find_destination(
        &self,
        caller: &Caller,
        agent: &str,
        checked: Checked,
        may_repeat: bool,
    ) -> Result<Routed, Error> {
        let Checked {
            message,
            webhook,
            history,
            window,
        } = checked;
        let (mut claim, mut earlier) = (None, None);
        if may_repeat && !window.is_zero() && !caller.is_anonymous() {
            let key = dedupe::key(&caller.id, agent, &message)?;
            claim = Some(self.claims.claim(key).await?);
            earlier = self
                .shared
                .store
                .find_message(key, Timestamp::now() - window)
                .await?;
        }
        let (id, destination) = if let Some(id) = earlier {
            claim = None;
            (id, Destination::Repeat)
        } else if message.task_id.is_empty() {
            self.check_room()?;
            if caller.is_anonymous() && !message.context_id.is_empty() {
                Box::pin(self.check_context_is_known(caller, &message.context_id)).await?;
            }
            (TaskId::generate(), Destination::New)
        } else {
            let view = View::of(caller, agent);
            let task = Box::pin(self.find(&view, &message.task_id, Read::Head)).await?;
            (task.head.id, Destination::FollowUp)
        };
        let webhook = match webhook {
            Some(webhook) => Some(Box::new(Box::pin(self.seal_webhook(id, *webhook)).await?.1)),
            None => None,
        };
        Ok(Routed {
            id,
            message,
            destination,
            claim,
            webhook,
            history,
        })
    }

    /// Anonymous callers share one owner, so a context that one could guess would be open to all.
    async fn check_context_is_known(&self, caller: &Caller, context_id: &str) -> Result<(), Error> {
        let view = View {
            owner: Some(caller.id.clone()),
            agent: None,
        };
        let request = crosstie_a2a::ListTasksRequest {
            context_id: context_id.into(),
            page_size: Some(1),
            ..Default::default()
        };
        match self.page(&view, request, Read::Head).await?.0.total {
            0 => Err(Error::invalid_field(
                "message.contextId",
                "anonymous callers may name only a context that the server made for them; leave it out",
            )),
            _ => Ok(()),
        }
    }

    fn check_room(&self) -> Result<(), Error> {
        let limit = self.shared.edition().settings.running_tasks;
        if self.shared.running() < limit {
            return Ok(());
        }
        let message = format!(
            "the server is running its limit of {limit} tasks (limits.running_tasks); try again shortly"
        );
        Err(Error::new(ErrorKind::Unavailable, message))
    }

    pub(super) async fn deliver(
        &self,
        caller: &Caller,
        agent: &str,
        routed: Routed,
        when: Reply,
    ) -> Result<Accepted, Error> {
        let Routed {
            id,
            mut message,
            claim,
            webhook,
            ..
        } = routed;
        let delivery = |reply| Delivery {
            claim,
            webhook,
            when,
            reply,
        };
        match routed.destination {
            Destination::New => {
                let mut context_id = std::mem::take(&mut message.context_id);
                if context_id.is_empty() {
                    context_id = id.new_context();
                }
                let start = Box::new(Start {
                    agent: agent.into(),
                    context_id,
                    origin: Origin {
                        caller: caller.clone(),
                        definition: None,
                        parent: None,
                        depth: depth(&message),
                        trace: TraceContext::current(),
                    },
                    message: *message,
                });
                self.command(id, |reply| Command::Create(start, delivery(reply)))
                    .await
            }
            Destination::FollowUp => {
                self.command(id, |reply| Command::Message(message, delivery(reply)))
                    .await
            }
            Destination::Repeat => Box::pin(self.repeat(id, when)).await,
        }
    }

    /// Replies to a message that the task has taken before.
    async fn repeat(&self, id: TaskId, when: Reply) -> Result<Accepted, Error> {
        let stored = self.snapshot(id).await?;
        if when != Reply::WhenDecided || stored.task.status.state.is_settled() {
            return Ok(stored);
        }
        let delivery = |reply| Delivery {
            claim: None,
            webhook: None,
            when,
            reply,
        };
        self.command(id, |reply| Command::Repeat(delivery(reply)))
            .await
    }

    /// The task that has a message whose delivery failed here. In a cluster, another node may have
    /// got the same message at the same moment, or have taken over the task.
    pub(super) async fn taken_after_all(
        &self,
        key: Option<MessageKey>,
        error: Error,
    ) -> Result<TaskId, Error> {
        let store = &self.shared.store;
        let may_be_taken = error.kind == ErrorKind::Unavailable && store.cluster().is_some();
        let Some(key) = key.filter(|_| may_be_taken) else {
            return Err(error);
        };
        let since = Timestamp::now() - self.shared.edition().settings.dedupe_window;
        // The first error is the one that says whether the message may still take effect.
        let found = store.find_message(key, since).await;
        found.ok().flatten().ok_or(error)
    }

    /// Waits for a task that is not in memory, or that another request started.
    async fn settled(&self, id: TaskId) -> Result<Accepted, Error> {
        loop {
            let subscription = Subscription::attach(&self.shared, id, Until::Settled);
            self.check_ready()?;
            let snapshot = self.snapshot(id).await?;
            if snapshot.task.status.state.is_settled() {
                return Ok(snapshot);
            }
            let mut subscription = subscription.starting_with(snapshot);
            while subscription.next().await.transpose()?.is_some() {}
        }
    }
}

fn checked(message: Option<Message>) -> Result<Message, Error> {
    let Some(message) = message else {
        return Err(Error::invalid_field("message", "is required"));
    };
    if message.message_id.is_empty() {
        return Err(Error::invalid_field("message.messageId", "is required"));
    }
    if message.role == Role::Unspecified {
        return Err(Error::invalid_field(
            "message.role",
            "is required; a client sends ROLE_USER",
        ));
    }
    if message.parts.is_empty() {
        return Err(Error::invalid_field(
            "message.parts",
            "needs at least one part",
        ));
    }
    if message.reference_task_ids.len() > MOST_REFERENCES {
        let problem = format!("has more than {MOST_REFERENCES} ids");
        return Err(Error::invalid_field("message.referenceTaskIds", problem));
    }
    check_id("message.messageId", &message.message_id)?;
    check_id("message.contextId", &message.context_id)?;
    Ok(message)
}

pub(super) fn check_id(field: &str, id: &str) -> Result<(), Error> {
    if id.len() > LONGEST_ID {
        return Err(Error::invalid_field(
            field,
            format!("is longer than {LONGEST_ID} bytes"),
        ));
    }
    Ok(())
}

/// A double, because that is what a number becomes when it passes through protobuf.
fn depth(message: &Message) -> usize {
    let metadata = message
        .metadata
        .as_ref()
        .filter(|metadata| metadata.as_str().contains(DEPTH_KEY));
    let depth = metadata
        .and_then(|metadata| metadata.parse::<serde_json::Value>().ok()?[DEPTH_KEY].as_f64());
    depth.map_or(0, |depth| depth as usize)
}
