//! The tasks extension. An MCP task is the A2A task, under the same id.

use axum::http::StatusCode;
use axum::response::Response;
use crosstie_a2a::jsonrpc::Success;
use crosstie_a2a::{ErrorKind, Message, Task, TaskState, Timestamp};
use crosstie_engine::{Order, Watch};
use futures::StreamExt;
use futures::future::{try_join, try_join_all};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::client::TASKS;
use super::elicitation::{self, Replies, Wait};
use super::exports::{self, Notices, Relayed, Wanted};
use super::message::{self, Request};
use super::outlet::{self, Ending, Outlet};
use super::result::{self, Body, TaskNote};
use super::visit::{Kind, Stamped};
use super::{Fault, Visit, headers, tools};

/// How often clients are asked to poll, in milliseconds.
const POLL_INTERVAL: u64 = 500;

/// How many tasks one stream may follow.
const MOST_FOLLOWED: usize = 100;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Handle {
    task_id: String,
    status: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    status_message: String,
    created_at: Timestamp,
    last_updated_at: Timestamp,
    ttl_ms: Option<u64>,
    poll_interval_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_requests: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Stamped<Body>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Fault>,
}

impl Handle {
    /// The task as one that works, whatever its state.
    fn working(visit: &Visit, watch: &Watch, task: &Task) -> Self {
        let updated = task.status.timestamp.unwrap_or_else(Timestamp::now);
        let wait = Wait::of(&task.status, &visit.app.options);
        let message = || task.status.message.as_ref().map(Message::text);
        let status_message = wait.map(|wait| wait.in_words()).or_else(message);
        let created = watch.id().created_at().min(updated);
        // Retention counts from a task's end, and MCP from its start.
        let kept = (visit.app.options.retention).filter(|_| task.status.state.is_terminal());
        let ttl = kept.map(|kept| kept.saturating_add(updated.since(created)));
        Self {
            task_id: task.id.clone(),
            status: "working",
            status_message: status_message.unwrap_or_default(),
            created_at: created,
            last_updated_at: updated,
            ttl_ms: ttl.and_then(|ttl| ttl.as_millis().try_into().ok()),
            poll_interval_ms: POLL_INTERVAL,
            input_requests: None,
            result: None,
            error: None,
        }
    }

    async fn detailed(visit: &Visit, watch: &Watch, task: &Task) -> Result<Self, Fault> {
        let mut handle = Self::working(visit, watch, task);
        if task.status.state == TaskState::Canceled {
            handle.status = "cancelled";
        } else if task.status.state.is_terminal() {
            // `failed` is for errors of the protocol. A tool that fails has a result.
            let result = if result::is_stand_in(visit, watch) {
                exports::collect(visit, watch.id(), task).await?;
                result::of_stand_in(visit, task, true)
            } else {
                Ok(result::of_agent(visit, task))
            };
            match result {
                Ok(result) => (handle.status, handle.result) = ("completed", Some(result)),
                Err(error) => (handle.status, handle.error) = ("failed", Some(error)),
            }
        } else if let Some(wait) = Wait::of(&task.status, &visit.app.options) {
            match wait.elicitation(visit.client) {
                None if wait.is_question() => return Err(cannot_ask(task, &wait)),
                Some(params)
                    if wait.is_question() || !elicitation::is_opened(watch, &wait).await? =>
                {
                    handle.status = "input_required";
                    // Only in a task of its own has a server promised never to use a key twice.
                    let mut artifacts = task.artifacts.iter();
                    let is_handed_on = artifacts.any(|it| it.name == Order::HANDED_ON);
                    handle.input_requests = Some(match Relayed::of(&wait, watch) {
                        Some(relayed) if is_handed_on => relayed.input_requests(),
                        _ => elicitation::input_requests(&wait.id, params),
                    });
                }
                _ => {}
            }
        }
        Ok(handle)
    }
}

/// Left as `working`, the task would be polled for ever.
fn cannot_ask(task: &Task, wait: &Wait) -> Fault {
    let (question, how) = (&wait.text, result::how_to_answer(task, wait));
    let message =
        format!("The task has a question, and this client shows no forms.\n{question}\n{how}");
    Fault::missing_capability(message, json!({"elicitation": {"form": {}}}))
}

/// The response that gives a call's task to its caller, who learns the details by polling.
pub(super) async fn created(visit: &Visit, watch: &mut Watch) -> Result<String, Fault> {
    let task = watch.task().await?;
    let mut result = visit.stamp(Kind::Task, Handle::working(visit, watch, &task));
    result.meta.task = Some(TaskNote::of(&task));
    Ok(visit.line(&result))
}

fn check_declared(visit: &Visit) -> Result<(), Fault> {
    if visit.client.tasks {
        return Ok(());
    }
    let message = format!("this needs the extension {TASKS} among the request's capabilities");
    let required = json!({"extensions": { TASKS: {} }});
    Err(Fault::missing_capability(message, required))
}

async fn find(visit: &Visit) -> Result<Watch, Fault> {
    check_declared(visit)?;
    if visit.subject.is_empty() {
        return Err(Fault::invalid_params("`taskId` is required"));
    }
    Ok(tools::watch(&visit.app, &visit.identity, &visit.subject).await?)
}

pub(super) async fn get(visit: Visit) -> Result<Response, Fault> {
    let mut watch = find(&visit).await?;
    let task = watch.task().await?;
    let handle = Handle::detailed(&visit, &watch, &task).await?;
    let mut result = visit.stamp(Kind::Complete, handle);
    result.meta.task = Some(TaskNote::of(&task));
    Ok(message::respond(StatusCode::OK, visit.line(&result)))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Update {
    #[serde(default)]
    input_responses: Replies,
}

pub(super) async fn update(visit: Visit, request: &Request<'_>) -> Result<Response, Fault> {
    let mut watch = find(&visit).await?;
    let Update { input_responses } = request.params()?;
    let options = &visit.app.options;
    // A task shows one wait at a time, and any other key is stale.
    if let Some(wait) = Wait::of(&watch.next().await?.status, options) {
        let is_partial = Relayed::of(&wait, &watch).is_some_and(|it| it.outlasts(&input_responses));
        elicitation::take_any(options, &mut watch, &wait.id, input_responses).await?;
        // The rest is asked again in a moment, and until then the task would seem to be at work.
        while is_partial && !watch.next().await?.status.state.is_settled() {}
    }
    Ok(visit.reply(&json!({})))
}

pub(super) async fn cancel(visit: Visit) -> Result<Response, Fault> {
    find(&visit).await?.cancel().await?;
    Ok(visit.reply(&json!({})))
}

#[derive(Deserialize)]
pub(super) struct Listen {
    notifications: Filter,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Filter {
    #[serde(default)]
    task_ids: Vec<String>,
    #[serde(flatten)]
    changes: Wanted,
}

/// Something on a subscription's stream, which says whose it is.
#[derive(Serialize)]
struct Subscribed<'a, T> {
    #[serde(flatten)]
    body: T,
    #[serde(rename = "_meta")]
    meta: SubscriptionMeta<'a>,
}

#[derive(Serialize)]
struct SubscriptionMeta<'a> {
    #[serde(rename = "io.modelcontextprotocol/subscriptionId")]
    id: &'a RawValue,
}

fn subscribed<T>(visit: &Visit, body: T) -> Subscribed<'_, T> {
    let meta = SubscriptionMeta { id: &visit.id };
    Subscribed { body, meta }
}

/// Streams the changes of tasks, and those of exported servers.
pub(super) async fn listen(visit: Visit, params: Listen) -> Result<Response, Fault> {
    let ids = params.notifications.task_ids;
    if !ids.is_empty() {
        check_declared(&visit)?;
    }
    if ids.len() > MOST_FOLLOWED {
        let message = format!("`taskIds` has more than {MOST_FOLLOWED} ids; open another stream");
        return Err(Fault::invalid_params(message));
    }
    if !headers::accepts_streams(&visit.headers) {
        return Err(Fault::invalid_request(
            "this needs `Accept: text/event-stream`",
        ));
    }
    let mut watches = Vec::new();
    for id in &ids {
        match tools::watch(&visit.app, &visit.identity, id).await {
            Err(error) if error.kind == ErrorKind::TaskNotFound => {}
            watch => watches.push(watch?),
        }
    }
    let changes = params.notifications.changes;
    Ok(outlet::respond(visit, |visit, outlet| {
        notify(visit, outlet, watches, changes)
    })
    .await)
}

async fn notify(visit: Visit, outlet: Outlet, watches: Vec<Watch>, changes: Wanted) -> Ending {
    let (changes, notices) = changes.listen(&visit).await?;
    let mut agreed = json!({ "notifications": changes });
    if !watches.is_empty() {
        agreed["notifications"]["taskIds"] = json!(Vec::from_iter(watches.iter().map(Watch::id)));
    }
    let method = "notifications/subscriptions/acknowledged";
    let line = message::notification(method, subscribed(&visit, agreed));
    outlet.send(None, &line).await;
    let each = watches.into_iter().map(|it| notify_of(&visit, &outlet, it));
    tokio::select! {
        () = outlet.closed() => return Ok(None),
        ended = try_join(try_join_all(each), pass_on(&visit, &outlet, notices)) => ended?,
    };
    let last = subscribed(&visit, json!({"resultType": Kind::Complete}));
    let last = Success::new(&visit.id, last);
    Ok(Some(message::line(&last)))
}

async fn pass_on(
    visit: &Visit,
    outlet: &Outlet,
    mut notices: Option<Notices>,
) -> Result<(), Fault> {
    while let Some(notices) = &mut notices
        && let Some((method, params)) = notices.next().await
    {
        let line = message::notification(method, subscribed(visit, params));
        outlet.send(None, &line).await;
    }
    Ok(())
}

async fn notify_of(visit: &Visit, outlet: &Outlet, mut watch: Watch) -> Result<(), Fault> {
    let mut told = None;
    loop {
        watch.next().await?;
        let task = watch.task().await?;
        // The task may be ahead of its statuses, and then several of them find it the same.
        if told.as_ref() != Some(&task.status) {
            let handle = Handle::detailed(visit, &watch, &task).await?;
            let line = message::notification("notifications/tasks", subscribed(visit, handle));
            outlet.send(None, &line).await;
        }
        if task.status.state.is_terminal() {
            return Ok(());
        }
        told = Some(task.status);
    }
}
