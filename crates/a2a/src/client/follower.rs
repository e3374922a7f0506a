//! Following a task over streams that break, and servers that have none.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::{Client, Error, Event, Events};
use crate::{
    Artifact, Message, Payload, SendMessageConfiguration, SendMessageRequest, SendMessageResponse,
    StreamResponse, Task, TaskState,
};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// One task, kept up to date. Dropping this does nothing to the task.
pub struct Follower {
    client: Client,
    task: Task,
    events: Option<Events>,
    /// The first event, which has been read to learn the task's id and not yet passed on.
    first: Option<StreamResponse>,
    last_event_id: Option<String>,
    /// The answer of an agent that needed no task.
    answer: Option<Message>,
    /// Whether the question in the status may be the one just answered. Some servers begin their
    /// reply to an answer with the task as it was before.
    may_be_stale: bool,
    artifact_bytes: HashMap<String, usize>,
    total_bytes: usize,
    pause: Duration,
}

impl Follower {
    pub(super) async fn start(client: Client, message: Message) -> Result<Self, Error> {
        let is_answer = !message.task_id.is_empty();
        let request = SendMessageRequest {
            message: Some(message),
            configuration: Some(SendMessageConfiguration {
                history_length: Some(0),
                // The reply to an answer could then not be told from the question before it.
                return_immediately: !client.can_stream && !is_answer,
                ..SendMessageConfiguration::default()
            }),
            ..SendMessageRequest::default()
        };
        let events = if client.can_stream {
            client.stream(request).await?
        } else {
            only(match client.send(request).await? {
                SendMessageResponse::Task(task) => StreamResponse::Task(task),
                SendMessageResponse::Message(message) => StreamResponse::Message(message),
            })
        };
        let mut follower = Self::begin(client, events).await?;
        follower.may_be_stale = is_answer
            && matches!(follower.first, Some(StreamResponse::Task(_)))
            && follower.task.status.state == TaskState::InputRequired;
        Ok(follower)
    }

    pub(super) async fn attach(client: Client, id: &str) -> Result<Self, Error> {
        let task = client.get(id, Some(0)).await?;
        Self::begin(client, only(StreamResponse::Task(task))).await
    }

    async fn begin(client: Client, mut events: Events) -> Result<Self, Error> {
        let ended = || Error::Lost("the stream ended before its first event".into());
        let first = events.next().await.ok_or_else(ended)??;
        let mut follower = Self {
            client,
            task: Task::default(),
            events: Some(events),
            first: None,
            last_event_id: None,
            answer: None,
            may_be_stale: false,
            artifact_bytes: HashMap::new(),
            total_bytes: 0,
            pause: Duration::ZERO,
        };
        follower.take_in(&first)?;
        match &first.body {
            StreamResponse::Message(message) => follower.answer = Some(message.clone()),
            _ if follower.task.id.is_empty() => {
                return Err(Error::Invalid("it names no task".into()));
            }
            _ => follower.first = Some(first.body),
        }
        Ok(follower)
    }

    /// The task as last seen, without its history. It has no id if the agent needed no task.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// Shows `observe` each event, until the task ends or comes to wait for someone.
    ///
    /// Call it again to go on past a wait. It also goes on after a transient error, which it
    /// returns only when the server has been away for [`patience`](super::Options::patience).
    /// Dropping the future loses no event.
    pub async fn settle(
        &mut self,
        mut observe: impl FnMut(&StreamResponse),
    ) -> Result<SendMessageResponse, Error> {
        if let Some(answer) = &self.answer {
            return Ok(SendMessageResponse::Message(answer.clone()));
        }
        let mut has_new_status = false;
        let mut failing_since = None;
        if let Some(first) = self.first.take() {
            observe(&first);
            has_new_status = true;
        }
        loop {
            let state = self.task.status.state;
            if state.is_terminal() || state.is_interrupted() && has_new_status && !self.may_be_stale
            {
                return Ok(SendMessageResponse::Task(self.task.clone()));
            }
            match self.next_event().await {
                Ok(Some(event)) => {
                    failing_since = None;
                    let status = self.task.status.clone();
                    if self.take_in(&event)? {
                        self.pause = Duration::ZERO;
                        observe(&event.body);
                    }
                    if self.task.status != status {
                        has_new_status = true;
                        self.may_be_stale = false;
                    }
                }
                Ok(None) => self.may_be_stale = false,
                Err(error) => {
                    let since = failing_since.get_or_insert_with(Instant::now);
                    if !error.is_transient() || since.elapsed() >= self.client.options.patience {
                        return Err(error);
                    }
                }
            }
        }
    }

    /// The next event, or `None` where a stream ends.
    async fn next_event(&mut self) -> Result<Option<Event>, Error> {
        let Some(events) = &mut self.events else {
            return self.reconnect().await.map(Some);
        };
        let event = loop {
            if let Ok(event) =
                tokio::time::timeout(self.client.options.timeout, events.next()).await
            {
                break event.transpose();
            }
            // A proxy that buffers, or a connection that has died unnoticed, is silent for ever.
            if let Ok(task) = self.client.get(&self.task.id, Some(0)).await
                && task.status.state.is_settled()
                && task.status != self.task.status
            {
                self.events = None;
                let body = StreamResponse::Task(task);
                return Ok(Some(Event { id: None, body }));
            }
        };
        if !matches!(event, Ok(Some(_))) {
            self.events = None;
        }
        event
    }

    /// Subscribes, or else reads the task, and gives the first thing that comes.
    async fn reconnect(&mut self) -> Result<Event, Error> {
        sleep(self.pause).await;
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        if self.client.can_stream {
            match self.subscribe().await {
                Ok(Some(event)) => return Ok(event),
                Err(error @ Error::NotSent(_)) => return Err(error),
                // The task may have ended, or the server may not know how to subscribe.
                Ok(None) | Err(_) => {}
            }
        }
        let task = self.client.get(&self.task.id, Some(0)).await?;
        self.may_be_stale = false;
        Ok(Event {
            id: None,
            body: StreamResponse::Task(task),
        })
    }

    async fn subscribe(&mut self) -> Result<Option<Event>, Error> {
        let after = self.last_event_id.as_deref();
        let mut events = self.client.subscribe(&self.task.id, after).await?;
        let first = events.next().await.transpose()?;
        self.events = first.is_some().then_some(events);
        Ok(first)
    }

    /// Applies an event to the task, and says whether it was news.
    fn take_in(&mut self, event: &Event) -> Result<bool, Error> {
        // Going on from an earlier id would bring this event a second time.
        self.last_event_id.clone_from(&event.id);
        match &event.body {
            StreamResponse::Task(task) => {
                self.identify(&task.id, &task.context_id);
                if task.status == self.task.status && task.artifacts == self.task.artifacts {
                    return Ok(false);
                }
                self.task.status = task.status.clone();
                self.task.artifacts.clone_from(&task.artifacts);
                self.task.metadata.clone_from(&task.metadata);
                for artifact in &task.artifacts {
                    self.count(artifact, false)?;
                }
            }
            StreamResponse::StatusUpdate(update) => {
                self.identify(&update.task_id, &update.context_id);
                self.task.status = update.status.clone();
            }
            StreamResponse::ArtifactUpdate(update) => {
                self.identify(&update.task_id, &update.context_id);
                self.count(&update.artifact, update.append)?;
                self.task
                    .put_artifact(update.artifact.clone(), update.append);
            }
            StreamResponse::Message(_) => {}
        }
        Ok(true)
    }

    fn identify(&mut self, id: &str, context_id: &str) {
        if self.task.id.is_empty() {
            self.task.id = id.into();
            self.task.context_id = context_id.into();
        }
    }

    /// Keeps an endless run of small chunks within the limit too.
    fn count(&mut self, artifact: &Artifact, append: bool) -> Result<(), Error> {
        let sizes = artifact.parts.iter().map(|part| match &part.payload {
            Payload::Text(text) => text.len(),
            Payload::Raw(bytes) => bytes.len(),
            Payload::Url(url) => url.len(),
            Payload::Data(data) => data.as_str().len(),
        });
        let added: usize = sizes.map(|size| size.max(super::SMALLEST_CHUNK)).sum();
        let id = artifact.artifact_id.clone();
        let size = self.artifact_bytes.entry(id).or_default();
        if !append {
            self.total_bytes -= std::mem::take(size);
        }
        *size += added;
        self.total_bytes += added;
        match self.client.options.max_reply_bytes {
            limit if self.total_bytes > limit => Err(Error::TooLarge(limit)),
            _ => Ok(()),
        }
    }
}

fn only(body: StreamResponse) -> Events {
    stream::iter([Ok(Event { id: None, body })]).boxed()
}
