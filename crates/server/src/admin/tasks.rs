//! All callers' tasks.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use crosstie_a2a::{Error, ListTasksRequest, Task, TaskState, Timestamp};
use crosstie_engine::{Excerpt, Search, TaskId, TaskReport, TaskSummary, View};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{Events, Operator, Path, Query, Reply};
use crate::reply::Refusal;
use crate::routes::App;
use crate::sse;

/// The query of `GET /admin/tasks`.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskQuery {
    /// Only the tasks of this agent.
    pub agent: Option<String>,
    /// Only the tasks in this state, such as `input-required`.
    pub state: Option<String>,
    /// Only the tasks of this conversation.
    pub context_id: Option<String>,
    /// Only the tasks of the caller with this id.
    pub caller: Option<String>,
    /// The id of a task or a context; or words that a task's messages, status, ids, agent or caller
    /// must all hold. One request looks at up to 2,000 tasks, so a page may be short.
    pub q: Option<String>,
    /// Leaves out the tasks that another task delegated. It looks at as many as `q` does.
    pub only_roots: Option<bool>,
    /// Begins with the last task whose status was set before this time.
    pub before: Option<Timestamp>,
    /// From 1 to 100; 50 when absent.
    pub page_size: Option<i32>,
    /// The `next_page_token` of the page before.
    pub page_token: Option<String>,
}

/// A page of tasks.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskList {
    /// Newest status first.
    pub tasks: Vec<TaskSummary>,
    /// Empty on the last page.
    pub next_page_token: String,
    /// How many tasks have the agent, state, context and caller, on all pages.
    pub total: u64,
    /// How many of them were looked at for this page.
    pub examined: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CountQuery {
    /// Only the tasks of this agent.
    agent: Option<String>,
    /// Only the tasks of the caller with this id.
    caller: Option<String>,
    /// Only the tasks of this conversation.
    context_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ExcerptQuery {
    /// Up to 100 ids, with commas between.
    tasks: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct TaskPath {
    /// The task.
    pub(super) id: String,
}

pub(super) async fn list(
    _: Operator,
    State(app): State<Arc<App>>,
    Query(query): Query<TaskQuery>,
) -> Result<Reply<TaskList>, Refusal> {
    let state = query.state.map(|state| state.parse()).transpose();
    let request = ListTasksRequest {
        status: state
            .map_err(|problem| Error::invalid_field("state", problem))?
            .unwrap_or_default(),
        context_id: query.context_id.unwrap_or_default(),
        page_size: query.page_size,
        page_token: query.page_token.unwrap_or_default(),
        ..ListTasksRequest::default()
    };
    let search = Search {
        view: View {
            owner: query.caller,
            agent: query.agent,
        },
        request,
        text: query.q.unwrap_or_default(),
        only_roots: query.only_roots.unwrap_or_default(),
        before: query.before,
    };
    let found = app.engine.search(search).await?;
    Ok(Reply(TaskList {
        tasks: found.tasks,
        next_page_token: found.next_page_token,
        total: found.total,
        examined: found.examined,
    }))
}

pub(super) async fn count(
    _: Operator,
    State(app): State<Arc<App>>,
    Query(query): Query<CountQuery>,
) -> Result<Reply<BTreeMap<String, u64>>, Refusal> {
    let view = View {
        owner: query.caller,
        agent: query.agent,
    };
    let mut counts = BTreeMap::new();
    for status in TaskState::ALL.into_iter().filter(|it| !it.is_unspecified()) {
        let request = ListTasksRequest {
            status,
            context_id: query.context_id.clone().unwrap_or_default(),
            page_size: Some(1),
            ..ListTasksRequest::default()
        };
        let (_, _, total) = app.engine.summaries(&view, request).await?;
        counts.insert(status.to_string(), total);
    }
    Ok(Reply(counts))
}

pub(super) async fn excerpts(
    _: Operator,
    State(app): State<Arc<App>>,
    Query(query): Query<ExcerptQuery>,
) -> Result<Reply<Vec<Excerpt>>, Refusal> {
    let ids: Result<Vec<TaskId>, _> = query.tasks.split(',').map(str::parse).collect();
    let ids = ids.ok().filter(|ids| ids.len() <= 100);
    let wrong = || Error::invalid_field("tasks", "must be up to 100 ids, with commas between");
    Ok(Reply(app.engine.excerpts(&ids.ok_or_else(wrong)?).await?))
}

pub(super) async fn show(
    _: Operator,
    State(app): State<Arc<App>>,
    Path(TaskPath { id }): Path<TaskPath>,
) -> Result<Reply<TaskReport>, Refusal> {
    Ok(Reply(app.engine.report(&id).await?))
}

pub(super) async fn watch(
    _: Operator,
    State(app): State<Arc<App>>,
    Path(TaskPath { id }): Path<TaskPath>,
) -> Result<Events, Refusal> {
    let events = app.engine.watch(&id).await?;
    let keep_alive = app.options.keep_alive;
    Ok(Events(sse::respond(events, sse::Bare, keep_alive)))
}

pub(super) async fn cancel(
    _: Operator,
    State(app): State<Arc<App>>,
    Path(TaskPath { id }): Path<TaskPath>,
) -> Result<Reply<Task>, Refusal> {
    Ok(Reply(app.engine.cancel(&View::everything(), &id).await?))
}
