//! One reader's view of a task's events: each of them once, and in order.

use std::collections::VecDeque;
use std::sync::Arc;

use crosstie_a2a::{Error, SendMessageResponse, StreamResponse, TaskState};
use tokio::sync::broadcast::{self, error::RecvError};

use super::hub::Notice;
use super::{Accepted, Shared, Update};
use crate::store::Read;
use crate::{TaskId, event};

/// Where a stream ends.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Until {
    /// At a final state.
    Final,
    /// Also when it is the caller's turn.
    Question,
    /// Also when the task waits for anyone.
    Settled,
}

impl Until {
    fn ends_at(self, state: TaskState) -> bool {
        match self {
            Self::Final => state.is_terminal(),
            Self::Question => state.is_terminal() || state == TaskState::InputRequired,
            Self::Settled => state.is_settled(),
        }
    }
}

/// A stream of a task's events. Dropping it does nothing to the task, and a slow reader holds
/// nobody back.
pub struct Subscription {
    receiver: broadcast::Receiver<Notice>,
    /// After `receiver`, so that it is dropped after it.
    topic: Topic,
    until: Until,
    ready: VecDeque<Arc<Update>>,
    /// The sequence number up to which events have been put in `ready`.
    seq: u64,
    is_behind: bool,
    has_ended: bool,
}

struct Topic {
    shared: Arc<Shared>,
    id: TaskId,
}

impl Drop for Topic {
    fn drop(&mut self) {
        self.shared.hub.detach(self.id);
    }
}

impl Subscription {
    /// The task that it follows.
    pub fn task_id(&self) -> TaskId {
        self.topic.id
    }

    /// Attach first and read the task afterwards: then no event can fall between the two.
    pub(crate) fn attach(shared: &Arc<Shared>, id: TaskId, until: Until) -> Self {
        let receiver = shared.hub.attach(id);
        shared.follow_if_streamed(id);
        Self {
            receiver,
            topic: Topic {
                shared: Arc::clone(shared),
                id,
            },
            until,
            ready: VecDeque::new(),
            seq: 0,
            is_behind: false,
            has_ended: false,
        }
    }

    /// Begins with a snapshot.
    pub(crate) fn starting_with(mut self, snapshot: Accepted) -> Self {
        self.seq = snapshot.seq;
        self.ready.push_back(Update::new(
            snapshot.seq,
            StreamResponse::Task(snapshot.task),
        ));
        self
    }

    /// Begins with what the sender of a message gets. A direct reply is the whole stream.
    pub(crate) fn answering_with(mut self, accepted: Accepted) -> Self {
        self.seq = accepted.seq;
        self.has_ended = accepted.has_replied;
        let first = match accepted.into_response() {
            SendMessageResponse::Task(task) => StreamResponse::Task(task),
            SendMessageResponse::Message(message) => StreamResponse::Message(message),
        };
        self.ready.push_back(Update::new(self.seq, first));
        self
    }

    /// Begins after a snapshot as of `seq` that was read since attaching, and is not part of it.
    pub(crate) fn following(mut self, seq: u64) -> Self {
        self.seq = seq;
        self
    }

    /// Begins with the event after `seq`.
    pub(crate) fn resuming_after(mut self, seq: u64) -> Self {
        self.seq = seq;
        self.is_behind = true;
        self
    }

    /// The next event, or `None` at the end. An error is the last item. This is cancel safe.
    pub async fn next(&mut self) -> Option<Result<Arc<Update>, Error>> {
        loop {
            if let Some(update) = self.next_ready() {
                return Some(Ok(update));
            }
            if self.has_ended {
                return None;
            }
            if let Err(error) = self.fill().await {
                self.has_ended = true;
                return Some(Err(error));
            }
        }
    }

    /// The next event if it is already at hand, so that several can go out in one write.
    pub fn next_ready(&mut self) -> Option<Arc<Update>> {
        let update = self.ready.pop_front()?;
        if update
            .state()
            .is_some_and(|state| self.until.ends_at(state))
        {
            self.has_ended = true;
            self.ready.clear();
        }
        Some(update)
    }

    async fn fill(&mut self) -> Result<(), Error> {
        let Topic { shared, id } = &self.topic;
        if self.is_behind {
            let stored = shared.store.load(*id, Read::EventsAfter(self.seq)).await?;
            let stored = stored.ok_or_else(|| crate::engine::not_found(id))?;
            self.is_behind = false;
            let updates = Update::of_events(&stored.head, event::decode(&stored.log)?);
            self.push(&updates, stored.log.last().map_or(0, |it| it.last_seq));
            self.has_ended = self.ready.is_empty() && stored.head.state.is_terminal();
            return Ok(());
        }
        match self.receiver.recv().await {
            Ok(Ok(stretch)) if stretch.after > self.seq => self.is_behind = true,
            Ok(Ok(stretch)) => self.push(&stretch.updates, stretch.last),
            Ok(Err(error)) => return Err(Error::clone(&error)),
            Err(RecvError::Lagged(_)) => self.is_behind = true,
            Err(RecvError::Closed) => self.has_ended = true,
        }
        Ok(())
    }

    fn push(&mut self, updates: &[Arc<Update>], last: u64) {
        let new = &updates[updates.partition_point(|update| update.seq <= self.seq)..];
        self.seq = self.seq.max(last);
        self.ready.extend(new.iter().cloned());
    }
}
