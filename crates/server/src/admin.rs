//! The admin API: all tasks with their journals, and the inbox. It needs credentials.

use std::sync::Arc;

use axum::Json as Reply;
use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequestParts, Path, Query, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use crosstie_a2a::{Error, Json, ListTasksRequest, Task, jsonrpc};
use crosstie_engine::trust::Difference;
use crosstie_engine::{Caller, Item, ItemId, RulingError, TaskReport, TaskSummary, Verdict, View};
use serde::{Deserialize, Serialize};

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
        ("/admin/audit".into(), get(audit)),
        ("/admin/trust".into(), get(differences)),
        ("/admin/trust/{digest}".into(), post(accept)),
        ("/admin/inbox".into(), get(inbox)),
        ("/admin/inbox/{id}/{verdict}".into(), post(rule)),
    ]
}

/// Someone with credentials. The engine decides which items are theirs to rule on.
struct Approver(Caller);

impl FromRequestParts<Arc<App>> for Approver {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        app.door.admit(head).await?.as_admin().map(Self)
    }
}

/// Proof that the request carries the operator token.
struct Operator;

impl FromRequestParts<Arc<App>> for Operator {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let Approver(caller) = Approver::from_request_parts(head, app).await?;
        let refusal = || {
            Refusal::new(
                StatusCode::FORBIDDEN,
                "this needs the operator token; others may use only the inbox",
            )
        };
        (caller == Caller::operator())
            .then_some(Self)
            .ok_or_else(refusal)
    }
}

#[derive(Deserialize)]
struct AuditQuery {
    #[serde(default)]
    after: u64,
}

async fn audit(
    _: Operator,
    State(app): State<Arc<App>>,
    query: Result<Query<AuditQuery>, QueryRejection>,
) -> Result<Reply<crosstie_engine::audit::Page>, Refusal> {
    let Query(query) =
        query.map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error.body_text()))?;
    Ok(Reply(app.engine.audit(query.after).await?))
}

async fn differences(_: Operator, State(app): State<Arc<App>>) -> Reply<Vec<Difference>> {
    Reply(app.options.trust.differences().await)
}

async fn accept(
    _: Operator,
    State(app): State<Arc<App>>,
    Path(digest): Path<String>,
) -> Result<Reply<Difference>, Refusal> {
    let accepted = app.options.trust.accept(&digest, &Caller::operator()).await;
    accepted.map_err(Error::from)?.map(Reply).ok_or_else(|| {
        let message = "that is not how anything differs from its pin now; look again";
        Refusal::new(StatusCode::CONFLICT, message)
    })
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

async fn inbox(
    Approver(caller): Approver,
    State(app): State<Arc<App>>,
) -> Result<Reply<Vec<Item>>, Refusal> {
    Ok(Reply(app.engine.inbox(&caller).await?))
}

async fn rule(
    Approver(caller): Approver,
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
    let ruled = app.engine.rule(&caller, ItemId(id), verdict, reason).await;
    ruled.map(Reply).map_err(|error| match error {
        RulingError::Failed(error) => error.into(),
        RulingError::OwnTask => Refusal::new(StatusCode::FORBIDDEN, error.to_string()),
        RulingError::NotFound(_) => Refusal::new(StatusCode::NOT_FOUND, error.to_string()),
        RulingError::Closed(_) | RulingError::WrongVerdict(_) => {
            Refusal::new(StatusCode::CONFLICT, error.to_string())
        }
    })
}
