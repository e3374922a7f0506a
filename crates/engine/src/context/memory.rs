//! What was said earlier in a task's conversation.

use crosstie_a2a::{Message, Role};
use futures::{Stream, StreamExt, TryStreamExt, future, stream};

use super::Context;
use crate::cluster::patiently;
use crate::journal::Record;
use crate::store::{Completed, Read, StoreError, Stored};
use crate::{Content, Failure, TaskId, event};

/// A completed task, as its caller saw it.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// The message that started it.
    pub input: Content,
    /// The agent's own questions, each with its answer. Those of its children are left out.
    pub questions: Vec<(Content, Content)>,
    /// Its artifacts.
    pub result: Content,
}

impl Context {
    /// At most `most` tasks of the same caller, agent and context that had completed when this one
    /// began, newest first. Each is read only when it is asked for.
    ///
    /// One that may hold a peer's words marks this task too.
    ///
    /// They are not copied into the journal, so a replay misses one that was deleted in between.
    pub fn earlier(&self, most: usize) -> impl Stream<Item = Result<Exchange, Failure>> {
        let query = self.0.run.read(|machine| Completed {
            owner: machine.head.owner.clone(),
            agent: machine.head.agent.clone(),
            context_id: machine.head.context_id.clone(),
            by: machine.submission().1,
            limit: most,
        });
        let store = &*self.0.run.shared.store;
        stream::once(patiently(store, move || store.completed(query.clone())))
            .map_ok(|ids| stream::iter(ids).then(|id| self.exchange(id)))
            .try_flatten()
            .try_filter_map(future::ok)
            .map_err(|error| {
                tracing::error!("an earlier task cannot be read: {error}");
                Failure::transient("the earlier tasks of this context cannot be read")
            })
    }

    /// Marks this task if `stored`, read with its journal, may hold a peer's words.
    pub(super) fn inherit_mark(&self, stored: &Stored) {
        // Found without parsing the journal, which holds every result of the task.
        let exposed = event::encoded(&Record::Exposed);
        let is_mark = |line: &[u8]| line == exposed.trim_ascii();
        if stored
            .log
            .iter()
            .any(|it| it.journal.split(|byte| *byte == b'\n').any(is_mark))
        {
            self.0.run.update(|machine| machine.expose());
        }
    }

    async fn exchange(&self, id: TaskId) -> Result<Option<Exchange>, StoreError> {
        let store = &*self.0.run.shared.store;
        let Some(stored) = patiently(store, || store.load(id, Read::Everything)).await? else {
            return Ok(None);
        };
        self.inherit_mark(&stored);
        let events = event::decode(&stored.log)?.into_iter();
        let events: Vec<_> = events.map(|(_, event)| event).collect();
        let result = event::result(&events);
        let history = event::fold(&stored.head, events).history;
        let content = |message: &Message| Content::from(message.parts.clone());
        // The id of a wait begins with that of the task in which it arose.
        let own = id.to_string();
        let questions = history.array_windows().filter(|[question, answer]| {
            question.role == Role::Agent
                && question.message_id.starts_with(&own)
                && answer.role == Role::User
        });
        let questions = questions.map(|[question, answer]| (content(question), content(answer)));
        Ok(Some(Exchange {
            input: history.first().map(content).unwrap_or_default(),
            questions: questions.collect(),
            result,
        }))
    }
}
