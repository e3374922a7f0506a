//! All callers' tasks.

use std::sync::Arc;

use axum::extract::State;
use crosstie_a2a::{Error, ListTasksRequest, Task};
use crosstie_engine::{TaskReport, TaskSummary, View};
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
    /// How many tasks match, on all pages.
    pub total: u64,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct TaskPath {
    /// The task.
    id: String,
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
    let view = View {
        owner: None,
        agent: query.agent,
    };
    let (tasks, next_page_token, total) = app.engine.summaries(&view, request).await?;
    Ok(Reply(TaskList {
        tasks,
        next_page_token,
        total,
    }))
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
