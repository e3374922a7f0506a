//! The admin API: all tasks with their journals, and the inbox. It needs the operator token.

use std::sync::Arc;

use axum::Json as Reply;
use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequestParts, Path, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use crosstie_a2a::{Error, Json, ListTasksRequest, Task, jsonrpc};
use crosstie_engine::{Caller, Item, ItemId, RulingError, TaskReport, TaskSummary, Verdict, View};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::reply::Refusal;
use crate::routes::App;
use crate::{body, sse};

/// The query of `GET /admin/tasks`.
#[derive(Debug, Default, Serialize, Deserialize)]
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

/// The reply to `GET /admin/tasks`.
#[derive(Debug, Serialize, Deserialize)]
pub struct TaskList {
    /// Newest status first.
    pub tasks: Vec<TaskSummary>,
    /// Empty on the last page.
    pub next_page_token: String,
    /// How many tasks match, on all pages.
    pub total: u64,
}

/// The body of `POST /admin/inbox/ID/{approve,deny,retry,settle}`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RulingRequest {
    /// Why, for the record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// For `settle`: the data of the call's result, which may be `null`.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub result: Option<Json>,
}

fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

pub(crate) fn routes() -> Vec<(String, MethodRouter<Arc<App>>)> {
    vec![
        ("/admin/tasks".into(), get(list)),
        ("/admin/tasks/{id}".into(), get(show)),
        ("/admin/tasks/{id}/events".into(), get(watch)),
        ("/admin/tasks/{id}/cancel".into(), post(cancel)),
        ("/admin/inbox".into(), get(inbox)),
        ("/admin/inbox/{id}/{verdict}".into(), post(rule)),
    ]
}

/// Proof that the request carries the operator token.
struct Operator;

impl FromRequestParts<Arc<App>> for Operator {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let credentials = head
            .headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        let expected = app.options.operator_token.as_bytes();
        match credentials {
            Some((scheme, token))
                if scheme.eq_ignore_ascii_case("bearer")
                    && bool::from(token.as_bytes().ct_eq(expected)) =>
            {
                Ok(Self)
            }
            _ => Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "the admin API needs the operator token, which is in the server's data folder",
            )),
        }
    }
}

async fn list(
    _: Operator,
    State(app): State<Arc<App>>,
    query: Result<Query<TaskQuery>, QueryRejection>,
) -> Result<Reply<TaskList>, Refusal> {
    let Query(query) =
        query.map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error.body_text()))?;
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

async fn show(
    _: Operator,
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
) -> Result<Reply<TaskReport>, Refusal> {
    Ok(Reply(app.engine.report(&id).await?))
}

async fn watch(
    _: Operator,
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
) -> Result<Response, Refusal> {
    Ok(sse::respond(
        app.engine.watch(&id).await?,
        sse::Bare,
        app.options.keep_alive,
    ))
}

async fn cancel(
    _: Operator,
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
) -> Result<Reply<Task>, Refusal> {
    Ok(Reply(app.engine.cancel(&View::everything(), &id).await?))
}

async fn inbox(_: Operator, State(app): State<Arc<App>>) -> Result<Reply<Vec<Item>>, Refusal> {
    Ok(Reply(app.engine.inbox().await?))
}

async fn rule(
    _: Operator,
    State(app): State<Arc<App>>,
    Path((id, verdict)): Path<(String, String)>,
    request: Request,
) -> Result<Reply<Item>, Refusal> {
    let (head, body) = request.into_parts();
    let body = body::read_json(&head.headers, body, &app.options)
        .await
        .map_err(|(_, error)| error)?;
    let RulingRequest { reason, result } = if body.is_empty() {
        RulingRequest::default()
    } else {
        jsonrpc::read_object(&body)?
    };
    let verdict = match (verdict.as_str(), result) {
        ("approve", None) => Verdict::Approve,
        ("deny", None) => Verdict::Deny,
        ("retry", None) => Verdict::Retry,
        ("settle", Some(result)) => Verdict::Settle(result),
        ("approve" | "deny" | "retry" | "settle", _) => {
            return Err(Error::invalid_field(
                "result",
                "is required for settle, and only for settle",
            )
            .into());
        }
        _ => {
            return Err(Refusal::new(
                StatusCode::NOT_FOUND,
                "a ruling is approve, deny, retry or settle",
            ));
        }
    };
    let ruled = app
        .engine
        .rule(&Caller::operator(), ItemId(id), verdict, reason)
        .await;
    ruled.map(Reply).map_err(|error| match error {
        RulingError::Failed(error) => error.into(),
        RulingError::NotFound(_) => Refusal::new(StatusCode::NOT_FOUND, error.to_string()),
        RulingError::Closed(_) | RulingError::WrongVerdict(_) => {
            Refusal::new(StatusCode::CONFLICT, error.to_string())
        }
    })
}
