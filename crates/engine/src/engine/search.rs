//! Finding tasks by what they say.
//!
//! No index holds their words, as every task would pay for it. So a search reads the newest tasks
//! that pass its filters, a bounded number of them, and gives a token with which to go on.

use std::time::{Duration, Instant};

use crosstie_a2a::{Error, ListTasksRequest, Task, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use super::Engine;
use super::query::{PAGE_SIZES, page_token, snapshot_of};
use super::story::status_parts;
use crate::store::Read;
use crate::timeline::{excerpt, words};
use crate::{TaskId, TaskSummary, View};

const MOST_EXAMINED: u64 = 2000;
const LONGEST_SEARCH: Duration = Duration::from_secs(1);

/// What a task must have to be found.
#[derive(Debug, Default)]
pub struct Search {
    /// Whose tasks, of which agent.
    pub view: View,
    /// The state, the context and the page.
    pub request: ListTasksRequest,
    /// The id of a task or a context; or words that are all somewhere in its ids, agent, caller,
    /// messages or status, in any case.
    pub text: String,
    /// Whether tasks that another task delegated are left out.
    pub only_roots: bool,
    /// The first page begins with the last status that was set before this time.
    pub before: Option<Timestamp>,
}

/// A page of what a [`Search`] finds.
#[derive(Debug, Default)]
pub struct Found {
    /// Newest status first.
    pub tasks: Vec<TaskSummary>,
    /// Empty once every task has been looked at.
    pub next_page_token: String,
    /// How many tasks have the search's view, state and context.
    pub total: u64,
    /// How many of them were looked at for this page.
    pub examined: u64,
}

/// How a task began and where it stands, in a line each.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Excerpt {
    /// The task.
    pub id: TaskId,
    /// The beginning of its first message.
    pub input: String,
    /// The beginning of what its status says.
    pub status: String,
}

impl Engine {
    /// Finds tasks. However many are stored, it reads a bounded number.
    pub async fn search(&self, mut search: Search) -> Result<Found, Error> {
        if let Some(before) = search.before
            && search.request.page_token.is_empty()
        {
            search.request.page_token = page_token(before, TaskId::from_bytes([0; 16]));
        }
        if let Ok(id) = search.text.trim().parse::<TaskId>() {
            if let Some(stored) = self.shared.store.load(id, Read::Head).await? {
                return Ok(Found {
                    tasks: vec![stored.head.into()],
                    total: 1,
                    examined: 1,
                    ..Found::default()
                });
            }
            search.request.context_id = std::mem::take(&mut search.text).trim().into();
        }
        self.sift(search).await
    }

    async fn sift(&self, search: Search) -> Result<Found, Error> {
        let (text, started) = (search.text.to_lowercase(), Instant::now());
        let wanted: Vec<_> = text.split_whitespace().collect();
        let (mut request, mut found, mut page_size) = (search.request, Found::default(), None);
        loop {
            let (tasks, next, total) = self.summaries(&search.view, request.clone()).await?;
            let page_size = *page_size.get_or_insert(tasks.len());
            found.total = total;
            let mut tasks = tasks.into_iter().peekable();
            while let Some(task) = tasks.next() {
                let place = (task.updated_at, task.id);
                found.examined += 1;
                let is_hidden = search.only_roots && task.parent_id.is_some();
                if !is_hidden && self.says(&task, &wanted).await? {
                    found.tasks.push(task);
                }
                let is_enough = found.tasks.len() == page_size
                    || found.examined == MOST_EXAMINED
                    || !wanted.is_empty() && started.elapsed() > LONGEST_SEARCH;
                if is_enough && (tasks.peek().is_some() || !next.is_empty()) {
                    found.next_page_token = page_token(place.0, place.1);
                    return Ok(found);
                }
            }
            if next.is_empty() {
                return Ok(found);
            }
            (request.page_token, request.page_size) = (next, Some(*PAGE_SIZES.end()));
        }
    }

    async fn says(&self, summary: &TaskSummary, wanted: &[&str]) -> Result<bool, Error> {
        if wanted.is_empty() {
            return Ok(true);
        }
        let Some(task) = self.conversation(summary.id).await? else {
            return Ok(false);
        };
        let parts = task.history.iter().flat_map(|message| &message.parts);
        let said = parts.chain(status_parts(&task)).map(words);
        let names = [&task.id, &task.context_id, &summary.agent, &summary.caller];
        let texts = said.chain(names.map(String::as_str));
        let texts: Vec<_> = texts.map(str::to_lowercase).collect();
        let is_said = |word: &&str| texts.iter().any(|text| text.contains(word));
        Ok(wanted.iter().all(is_said))
    }

    /// A line about each of these tasks that there is.
    pub async fn excerpts(&self, ids: &[TaskId]) -> Result<Vec<Excerpt>, Error> {
        let mut excerpts = Vec::new();
        for &id in ids {
            if let Some(task) = self.conversation(id).await? {
                let first = task.history.first();
                excerpts.push(Excerpt {
                    id,
                    input: first.map(|it| excerpt(&it.parts)).unwrap_or_default(),
                    status: excerpt(status_parts(&task)),
                });
            }
        }
        Ok(excerpts)
    }

    async fn conversation(&self, id: TaskId) -> Result<Option<Task>, Error> {
        let stored = self.shared.store.load(id, Read::Conversation).await?;
        let snapshot = stored.as_ref().map(snapshot_of).transpose()?;
        Ok(snapshot.map(|snapshot| snapshot.task))
    }
}
