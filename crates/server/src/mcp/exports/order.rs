//! A call to an exported server as a task, and a repeat of it as the same task.

use axum::response::Response;
use crosstie_a2a::{Json, Message, Role, Task};
use crosstie_engine::{Order, RESULT, Recall, Registration, Target, TaskId, View, secrets};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::mcp::call::{self, Continuation, Work};
use crate::mcp::client::{Client, TASKS};
use crate::mcp::{Fault, Visit, result};

/// Begins the id of a context whose tasks are all the same call.
const SAME_CALL: &str = "call-";

pub(super) fn new(visit: &Visit, target: Target, arguments: Json) -> Order {
    Order {
        target,
        arguments,
        capabilities: capabilities(visit.client),
    }
}

/// The server decides by these whether to ask and whether to make a task, as if it were called
/// directly. For a client of 2025 we follow a task ourselves.
fn capabilities(client: Client) -> Json {
    let mut capabilities = json!({});
    for (mode, is_shown) in [("form", client.form), ("url", client.url)] {
        if is_shown {
            capabilities["elicitation"][mode] = json!({});
        }
    }
    if client.tasks || client.revision.is_legacy() {
        capabilities["extensions"] = json!({ TASKS: {} });
    }
    capabilities.into()
}

/// Has the stand-in do an order. If it `may_wait` for a person, a repeat of it finds its task for as
/// long as the caller has not been given the result.
pub(super) async fn place(
    visit: Visit,
    agent: &Registration,
    order: Order,
    may_wait: bool,
    continuation: Continuation,
) -> Result<Response, Fault> {
    let mut message = Message::new(Role::User, vec![order.to_part()]);
    // The gate would refuse it too, but by then the task's message is stored.
    if secrets::are_in_parts(&message.parts) {
        let why = "the call was refused: its arguments hold one of this server's secrets";
        return match visit.is_tool_call {
            true => Ok(visit.reply(&result::refusal(why.into()))),
            false => Err(Fault::invalid_params(why)),
        };
    }
    let caller = &visit.identity.caller;
    // Anonymous callers cannot be told apart, so one would get another's result.
    if may_wait && !caller.is_anonymous() && continuation.request_state.is_none() {
        message.context_id = context_of(&order)?;
        let view = View::of(caller, &agent.name);
        let earlier = visit.app.engine.uncollected(&view, &message.context_id);
        if let Some(task) = Box::pin(earlier).await? {
            (message.task_id, message.parts) = (task.to_string(), Vec::new());
        }
    }
    let work = Work {
        agent: agent.name.clone(),
        message,
        is_repeatable: false,
    };
    Ok(call::run(visit, work, continuation).await)
}

/// The result of an order that the gate lets through with nobody's help. One that waits is canceled.
pub(super) async fn unattended(
    visit: &Visit,
    agent: &Registration,
    target: Target,
    arguments: Value,
) -> Option<Value> {
    let order = new(visit, target, arguments.into());
    let message = Message::new(Role::User, vec![order.to_part()]);
    let (engine, caller) = (&visit.app.engine, &visit.identity.caller);
    let watch = engine.send_and_watch(caller, &agent.name, message, Recall::Never);
    let mut watch = watch.await.ok()?;
    while !watch.next().await.ok()?.status.state.is_settled() {}
    let task = watch.task().await.ok()?;
    if task.status.state.is_interrupted() {
        watch.cancel().await.ok()?;
    }
    let result = task.artifacts.iter().find(|it| it.name == RESULT)?;
    result.parts.first()?.as_data()?.parse().ok()
}

/// A model that repeats a call may write its arguments in another order.
fn context_of(order: &Order) -> Result<String, Fault> {
    let unreadable = |error| Fault::invalid_params(format!("`arguments`: {error}"));
    let mut arguments: Value = order.arguments.parse().map_err(unreadable)?;
    arguments.sort_all_objects();
    let digest = Sha256::digest(json!([order.target, arguments]).to_string());
    Ok(format!("{SAME_CALL}{}", hex::encode(&digest[..20])))
}

/// Call it before a stand-in's task is given to its caller. After its end, the same call is new.
pub(in crate::mcp) async fn collect(visit: &Visit, id: TaskId, task: &Task) -> Result<(), Fault> {
    if task.status.state.is_terminal() && task.context_id.starts_with(SAME_CALL) {
        Box::pin(visit.app.engine.collect(id)).await?;
    }
    Ok(())
}
