//! Following one task from status to status, for an interface that shows tasks whole.

use std::collections::HashSet;
use std::time::Duration;

use crosstie_a2a::{
    Error, ErrorKind, Message, Part, Role, SendMessageRequest, StreamResponse, Task, TaskStatus,
    Timestamp,
};

use super::query::{parse_id, snapshot_of};
use super::send::{Destination, Routed};
use super::{Engine, not_found, shutting_down};
use crate::event::{self, Event};
use crate::id::Fingerprint;
use crate::reaction::Reacted;
use crate::runtime::{Accepted, Command, Delivery, Reply, Until};
use crate::store::{MessageKey, Read};
use crate::{Caller, Content, Reaction, Subscription, TaskId, Update, View};

/// For how long a task can be found by its [`Recall::Name`].
const NAME_LASTS: Duration = Duration::from_secs(24 * 60 * 60);

/// How the task of a message can be found again without its id.
pub enum Recall {
    /// By sending the message again.
    Repeat,
    /// By this name, with [`Engine::cancel_named`].
    Name(String),
    /// Not at all, which saves hashing the message and storing its key.
    Never,
}

/// A status of a task.
#[derive(Debug)]
pub struct Status {
    /// Its place among the task's events.
    pub seq: u64,
    /// The state, and the message that goes with it.
    pub status: TaskStatus,
    /// What the task says that it is doing, also while another of its branches waits.
    pub progress: Option<String>,
}

/// A stored task whose caller has been checked. Dropping it does nothing to the task.
pub struct Watch {
    engine: Engine,
    id: TaskId,
    agent: String,
    events: Subscription,
    /// It comes before anything in `events`.
    ready: Option<Status>,
    /// The event up to which statuses have been given or passed over.
    seq: u64,
    /// It spares a read for as long as it is no older than `seq`.
    snapshot: Option<Accepted>,
}

impl Engine {
    /// Starts a task or answers one, and follows it from there. A short task costs one commit, as
    /// with [`Self::send`].
    pub async fn send_and_watch(
        &self,
        caller: &Caller,
        agent: &str,
        message: Message,
        recall: Recall,
    ) -> Result<Watch, Error> {
        let request = SendMessageRequest {
            message: Some(message),
            ..Default::default()
        };
        let may_repeat = matches!(recall, Recall::Repeat);
        let routed = self.route(caller, agent, request, may_repeat).await?;
        let key = routed.key();
        match self.deliver_and_watch(caller, agent, routed, recall).await {
            Ok(watch) => Ok(watch),
            Err(error) => {
                let id = Box::pin(self.taken_after_all(key, error)).await?;
                Box::pin(self.watch_task(&View::of(caller, agent), &id.to_string())).await
            }
        }
    }

    async fn deliver_and_watch(
        &self,
        caller: &Caller,
        agent: &str,
        mut routed: Routed,
        recall: Recall,
    ) -> Result<Watch, Error> {
        let mut events = Subscription::attach(&self.shared, routed.id, Until::Final);
        let id = routed.id;
        if !matches!(routed.destination, Destination::New) {
            let snapshot = self.deliver(caller, agent, routed, Reply::AtOnce).await?;
            return Ok(Watch::at(self, id, agent.into(), events, snapshot));
        }
        if let Recall::Name(name) = recall {
            let claim = self.claims.claim(name_key(caller, &name)).await?;
            let is_free = self.named(claim.key).await?.is_none();
            routed.claim = is_free.then_some(claim);
        }
        // Either one shows that the task is stored.
        let (snapshot, first) = tokio::select! {
            biased;
            settled = self.deliver(caller, agent, routed, Reply::WhenSettled) => (Some(settled?), None),
            first = events.next() => (None, first.transpose()?),
        };
        Ok(Watch {
            engine: self.clone(),
            id,
            agent: agent.into(),
            events,
            ready: first.as_deref().and_then(Status::of),
            seq: 0,
            snapshot,
        })
    }

    /// Follows a task, beginning with its present status.
    pub async fn watch_task(&self, view: &View, id: &str) -> Result<Watch, Error> {
        let events = Subscription::attach(&self.shared, parse_id(id)?, Until::Final);
        self.check_ready()?;
        let stored = self.find(view, id, Read::EventsAfter(0)).await?;
        let snapshot = snapshot_of(&stored)?;
        let (id, agent) = (stored.head.id, stored.head.agent);
        Ok(Watch::at(self, id, agent, events, snapshot))
    }

    /// Cancels the task that the caller started under this [`Recall::Name`], if it is unfinished.
    pub async fn cancel_named(&self, caller: &Caller, name: &str) -> Result<(), Error> {
        // The claim waits for a task that is still on its way to the store.
        let key = self.claims.claim(name_key(caller, name)).await?.key;
        match self.named(key).await? {
            Some(id) => self.cancel_if_open(id).await,
            None => Ok(()),
        }
    }

    async fn named(&self, key: MessageKey) -> Result<Option<TaskId>, Error> {
        let since = Timestamp::now() - NAME_LASTS;
        Ok(self.shared.store.find_message(key, since).await?)
    }

    async fn cancel_if_open(&self, id: TaskId) -> Result<(), Error> {
        match self.cancel(&View::everything(), &id.to_string()).await {
            Err(error) if error.kind != ErrorKind::TaskNotCancelable => Err(error),
            _ => Ok(()),
        }
    }
}

fn name_key(caller: &Caller, name: &str) -> MessageKey {
    MessageKey(Fingerprint::default().with(&caller.id).with(name).finish())
}

impl Watch {
    fn at(
        engine: &Engine,
        id: TaskId,
        agent: String,
        events: Subscription,
        snapshot: Accepted,
    ) -> Self {
        let mut watch = Self {
            engine: engine.clone(),
            id,
            agent,
            events: events.following(snapshot.seq),
            ready: None,
            seq: 0,
            snapshot: None,
        };
        watch.skip_to(snapshot);
        watch
    }

    fn skip_to(&mut self, snapshot: Accepted) {
        self.seq = snapshot.seq;
        self.ready = Some(Status::new(snapshot.seq, &snapshot.task.status));
        self.snapshot = Some(snapshot);
    }

    /// The task.
    pub fn id(&self) -> TaskId {
        self.id
    }

    /// The name of the task's agent.
    pub fn agent(&self) -> &str {
        &self.agent
    }

    /// The next status. None follows a final one. This is cancel safe.
    pub async fn next(&mut self) -> Result<Status, Error> {
        loop {
            if let Some(status) = self.ready.take() {
                self.seq = status.seq;
                return Ok(status);
            }
            let update = self.events.next().await.ok_or_else(shutting_down)??;
            self.ready = Status::of(&update).filter(|status| status.seq > self.seq);
        }
    }

    /// The task, as of the last status or later. What came in chunks is whole again.
    pub async fn task(&mut self) -> Result<Task, Error> {
        let snapshot = match self.snapshot.take().filter(|it| it.seq >= self.seq) {
            Some(snapshot) => snapshot,
            None => self.engine.snapshot(self.id).await?,
        };
        let mut task = snapshot.task;
        if task.artifacts.iter().any(|it| it.parts.len() > 1) {
            Box::pin(self.join_chunks(&mut task, snapshot.seq)).await?;
        }
        Ok(task)
    }

    /// Only the events tell chunks from parts that merely lie side by side.
    async fn join_chunks(&self, task: &mut Task, up_to: u64) -> Result<(), Error> {
        let mut appended = HashSet::new();
        for (seq, event) in self.events_after(0).await? {
            match event {
                _ if seq > up_to => break,
                Event::Artifact {
                    artifact, append, ..
                } if append => drop(appended.insert(artifact.artifact_id)),
                Event::Artifact { artifact, .. } => drop(appended.remove(&artifact.artifact_id)),
                _ => {}
            }
        }
        for artifact in &mut task.artifacts {
            if appended.contains(&artifact.artifact_id) {
                artifact.parts = Content::from_appended(&artifact.parts).parts;
            }
        }
        Ok(())
    }

    /// Records a reaction to the wait whose status message has this id, and goes on from the
    /// status that results. `answer` is what [`Reaction::Answered`] says. An answer to a wait that
    /// is over does nothing.
    pub async fn react(
        &mut self,
        wait: &str,
        reaction: Reaction,
        answer: Vec<Part>,
    ) -> Result<(), Error> {
        let wait = wait.to_owned();
        let message = Box::new(Message {
            task_id: self.id.to_string(),
            metadata: Some(Reacted { wait, reaction }.as_metadata()),
            ..Message::new(Role::User, answer)
        });
        let command = |reply| {
            let delivery = Delivery {
                claim: None,
                webhook: None,
                when: Reply::AtOnce,
                reply,
            };
            Command::Message(message, delivery)
        };
        let snapshot = match self.engine.command(self.id, command).await {
            Err(error) if error.kind == ErrorKind::UnsupportedOperation => {
                self.engine.snapshot(self.id).await?
            }
            accepted => accepted?,
        };
        self.skip_to(snapshot);
        Ok(())
    }

    /// The caller's last reaction to a wait, among the events after the one numbered `after`.
    pub async fn reaction(&self, wait: &str, after: u64) -> Result<Option<Reaction>, Error> {
        let mut newest_first = self.events_after(after).await?.into_iter().rev();
        Ok(newest_first.find_map(|(seq, event)| match event {
            Event::Reacted(it) if seq > after && it.wait == wait => Some(it.reaction),
            _ => None,
        }))
    }

    /// Cancels the task, unless it has ended.
    pub async fn cancel(&self) -> Result<(), Error> {
        self.engine.cancel_if_open(self.id).await
    }

    async fn events_after(&self, seq: u64) -> Result<Vec<(u64, Event)>, Error> {
        let store = &self.engine.shared.store;
        let stored = store.load(self.id, Read::EventsAfter(seq)).await?;
        let stored = stored.ok_or_else(|| not_found(self.id))?;
        Ok(event::decode(&stored.log)?)
    }
}

impl Status {
    fn new(seq: u64, status: &TaskStatus) -> Self {
        let message = status.message.as_ref();
        let progress = message.filter(|_| !status.state.is_settled());
        Self {
            seq,
            progress: progress.map(Message::text),
            status: status.clone(),
        }
    }

    fn of(update: &Update) -> Option<Self> {
        let StreamResponse::StatusUpdate(event) = &update.response else {
            return None;
        };
        let mut status = Self::new(update.seq, &event.status);
        if let Some(metadata) = &event.metadata {
            let metadata: serde_json::Value = metadata.parse().unwrap_or_default();
            let beside_a_wait = metadata["progress"].as_str().map(String::from);
            status.progress = beside_a_wait.or(status.progress);
        }
        Some(status)
    }
}
