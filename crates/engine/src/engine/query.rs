//! Reading tasks. Everything comes from the store, so nothing is shown before it is on disk.

use crosstie_a2a::{
    Error, ErrorKind, GetTaskRequest, ListTasksRequest, ListTasksResponse, Task, Timestamp,
};

use super::{Engine, not_found};
use crate::event::Event;
use crate::runtime::{Accepted, Until};
use crate::store::{Page, Query, Read, StoreError, Stored};
use crate::{Subscription, TaskId, View, event};

pub(super) const PAGE_SIZES: std::ops::RangeInclusive<i32> = 1..=100;
const DEFAULT_PAGE_SIZE: i32 = 50;

impl Engine {
    /// Reads a task.
    pub async fn get(&self, view: &View, request: GetTaskRequest) -> Result<Task, Error> {
        let history = history_length(request.history_length)?;
        let stored = self.find(view, &request.id, Read::EventsAfter(0)).await?;
        let mut task = snapshot_of(&stored)?.task;
        task.limit_history(history);
        Ok(task)
    }

    /// Lists tasks, newest status first.
    pub async fn list(
        &self,
        view: &View,
        request: ListTasksRequest,
    ) -> Result<ListTasksResponse, Error> {
        if view.owner.as_deref() == Some(crate::caller::ANONYMOUS) {
            let message = "anonymous callers get no list of tasks, as they cannot be told apart";
            return Err(Error::new(ErrorKind::UnsupportedOperation, message));
        }
        let history = history_length(request.history_length)?;
        let read = match request.include_artifacts {
            Some(true) => Read::EventsAfter(0),
            _ => Read::Conversation,
        };
        let page_size = request.page_size.unwrap_or(DEFAULT_PAGE_SIZE);
        let (page, next_page_token) = self.page(view, request, read).await?;
        let tasks = page.tasks.into_iter().map(|stored| {
            let mut task = snapshot_of(&stored)?.task;
            task.limit_history(history);
            Ok(task)
        });
        Ok(ListTasksResponse {
            tasks: tasks.collect::<Result<_, StoreError>>()?,
            next_page_token,
            page_size,
            total_size: i32::try_from(page.total).unwrap_or(i32::MAX),
        })
    }

    /// Streams a task until it ends: a snapshot and every later event, or, given the sequence
    /// number of the last event that the reader saw, every event after that one.
    pub async fn subscribe(
        &self,
        view: &View,
        id: &str,
        after: Option<u64>,
    ) -> Result<Subscription, Error> {
        let subscription = Subscription::attach(&self.shared, parse_id(id)?, Until::Final);
        self.check_ready()?;
        let read = Read::EventsAfter(after.map_or(0, |after| after.saturating_sub(1)));
        let stored = self.find(view, id, read).await?;
        let state = stored.head.state;
        match after {
            Some(after) if after == 0 || stored.log.is_empty() => Err(Error::invalid_field(
                "Last-Event-ID",
                format!("task {id} has no event {after}"),
            )),
            Some(after) if !state.is_terminal() || last_seq(&stored) > after => {
                Ok(subscription.resuming_after(after))
            }
            None if !state.is_terminal() => Ok(subscription.starting_with(snapshot_of(&stored)?)),
            _ => {
                let message = format!("task {id} is {state} and has no more events; use GetTask");
                Err(Error::new(ErrorKind::UnsupportedOperation, message))
            }
        }
    }

    /// Reads a task that `view` shows.
    pub(super) async fn find(&self, view: &View, id: &str, read: Read) -> Result<Stored, Error> {
        let stored = self.shared.store.load(parse_id(id)?, read).await?;
        stored
            .filter(|stored| view.shows(&stored.head))
            .ok_or_else(|| not_found(id))
    }

    pub(super) async fn snapshot(&self, id: TaskId) -> Result<Accepted, Error> {
        let stored = self.shared.store.load(id, Read::EventsAfter(0)).await?;
        Ok(snapshot_of(&stored.ok_or_else(|| not_found(id))?)?)
    }

    /// A page of tasks, and the token of the next.
    pub(super) async fn page(
        &self,
        view: &View,
        request: ListTasksRequest,
        read: Read,
    ) -> Result<(Page, String), Error> {
        let size = request.page_size.unwrap_or(DEFAULT_PAGE_SIZE);
        if !PAGE_SIZES.contains(&size) {
            return Err(Error::invalid_field(
                "pageSize",
                format!("must be from 1 to 100, not {size}"),
            ));
        }
        let query = Query {
            view: view.clone(),
            context_id: Some(request.context_id).filter(|id| !id.is_empty()),
            state: Some(request.status).filter(|state| !state.is_unspecified()),
            since: request.status_timestamp_after,
            after: parse_token(&request.page_token)?,
            limit: size as usize,
            read,
        };
        let page = self.shared.store.list(query).await?;
        let last = page
            .tasks
            .last()
            .filter(|_| page.more)
            .map(|last| &last.head);
        let token = last.map(|head| page_token(head.updated_at, head.id));
        Ok((page, token.unwrap_or_default()))
    }
}

pub(super) fn snapshot_of(stored: &Stored) -> Result<Accepted, StoreError> {
    let events = event::decode(&stored.log)?;
    Ok(Accepted {
        has_replied: events.iter().any(|(_, event)| *event == Event::Replied),
        task: event::fold(&stored.head, events.into_iter().map(|(_, event)| event)),
        seq: last_seq(stored),
    })
}

fn last_seq(stored: &Stored) -> u64 {
    stored.log.last().map_or(0, |segment| segment.last_seq)
}

pub(super) fn parse_id(id: &str) -> Result<TaskId, Error> {
    if id.is_empty() {
        return Err(Error::invalid_field("id", "is required"));
    }
    id.parse().map_err(|_| not_found(format_args!("{id:.80}")))
}

/// The token of the page that follows this place in a list.
pub(super) fn page_token(updated_at: Timestamp, id: TaskId) -> String {
    format!("{}_{id}", updated_at.as_micros())
}

fn parse_token(token: &str) -> Result<Option<(Timestamp, TaskId)>, Error> {
    if token.is_empty() {
        return Ok(None);
    }
    let cursor = token.split_once('_').and_then(|(micros, id)| {
        Some((
            Timestamp::from_micros(micros.parse().ok()?),
            id.parse().ok()?,
        ))
    });
    let problem = "is not the nextPageToken of an earlier page";
    cursor
        .map(Some)
        .ok_or_else(|| Error::invalid_field("pageToken", problem))
}

pub(super) fn history_length(length: Option<i32>) -> Result<Option<usize>, Error> {
    let length = length.map(usize::try_from).transpose();
    length.map_err(|_| Error::invalid_field("historyLength", "must not be negative"))
}
