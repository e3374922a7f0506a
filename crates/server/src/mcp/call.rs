//! How a call finds its task: by starting it, by its id, or by the state that a retry brings.

use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use crosstie_a2a::{Error, Message};
use crosstie_engine::{Reaction, Recall, View, Watch};
use serde::{Deserialize, Serialize};

use super::elicitation::{self, Replies};
use super::fault::is_callers_mistake;
use super::follow::{Follower, Purpose};
use super::outlet::{self, Ending, Outlet};
use super::visit::Kind;
use super::{Fault, Visit, legacy, message, result};

/// What a call asks of an agent that its caller may call.
pub(super) struct Work {
    /// It may be a private agent that stands in for something else.
    pub(super) agent: String,
    /// One with a task's id and no parts only waits for that task.
    pub(super) message: Message,
    /// Whether the caller can send this very message again, and so find its task.
    pub(super) is_repeatable: bool,
}

/// What a call has in addition when it is the retry after an `input_required` result.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Continuation {
    pub(super) request_state: Option<String>,
    pub(super) input_responses: Option<Replies>,
}

/// A `requestState`. It never expires, since a question does not, and it gives its holder nothing
/// that the task's id would not.
#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub(super) task: String,
    /// What was put before the caller.
    pub(super) wait: String,
}

impl State {
    /// It opens only for the caller that it was made for, and only in the same call.
    fn place(visit: &Visit) -> String {
        message::line(&("requestState", &visit.identity.caller.id, &visit.subject))
    }

    pub(super) fn seal(&self, visit: &Visit) -> String {
        let vault = visit.app.engine.vault();
        let sealed = vault.seal(&Self::place(visit), message::line(self).into_bytes());
        BASE64_URL_SAFE_NO_PAD.encode(sealed)
    }

    fn open(visit: &Visit, sealed: &str) -> Option<Self> {
        let sealed = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let state = visit.app.engine.vault().open(&Self::place(visit), sealed);
        serde_json::from_slice(&state.ok()?).ok()
    }
}

/// Does the work as a task, and follows that for as long as the call can usefully stay open.
pub(super) async fn run(visit: Visit, work: Work, continuation: Continuation) -> Response {
    let replies = continuation.input_responses.unwrap_or_default();
    let Some(state) = continuation.request_state else {
        return outlet::respond(visit, |visit, outlet| begin(visit, outlet, work, replies)).await;
    };
    let retry = |visit, outlet| go_on(visit, outlet, work.agent, state, replies);
    outlet::respond(visit, retry).await
}

async fn begin(visit: Visit, outlet: Outlet, work: Work, replies: Replies) -> Ending {
    let (watch, purpose) = match find(&visit, work).await {
        Ok(found) => found,
        // A model can mend such a call, if it gets to read why.
        Err(error) if visit.is_tool_call && is_callers_mistake(&error) => {
            let refusal = visit.stamp(Kind::Complete, result::refusal(error.message));
            return Ok(Some(visit.line(&refusal)));
        }
        Err(error) => return Err(error.into()),
    };
    let follower = Follower::new(visit, outlet, watch, purpose);
    follower.with_replies(replies).run().await
}

async fn find(visit: &Visit, work: Work) -> Result<(Watch, Purpose), Error> {
    let (engine, caller) = (&visit.app.engine, &visit.identity.caller);
    let Work { agent, message, .. } = &work;
    if message.parts.is_empty() {
        let view = View::of(caller, agent);
        let watch = Box::pin(engine.watch_task(&view, &message.task_id)).await?;
        return Ok((watch, Purpose::Wait));
    }
    let (recall, purpose) = if work.is_repeatable {
        (Recall::Repeat, Purpose::Send)
    } else if !message.task_id.is_empty() {
        (Recall::Never, Purpose::Send)
    } else if visit.client.revision.is_legacy() {
        // In 2025 hanging up means nothing, and a notification cancels.
        let name = legacy::request_name(&visit.headers, visit.id.get());
        (name.map_or(Recall::Never, Recall::Name), Purpose::Send)
    } else {
        (Recall::Never, Purpose::Own)
    };
    let watch = engine.send_and_watch(caller, &work.agent, work.message, recall);
    Ok((watch.await?, purpose))
}

async fn go_on(
    visit: Visit,
    outlet: Outlet,
    agent: String,
    state: String,
    replies: Replies,
) -> Ending {
    let State { task, wait } = State::open(&visit, &state).ok_or_else(|| {
        Fault::invalid_params("`requestState` is not one that this call was given")
    })?;
    let view = View::of(&visit.identity.caller, &agent);
    let mut watch = visit.app.engine.watch_task(&view, &task).await?;
    let reaction = elicitation::take_any(&visit.app.options, &mut watch, &wait, replies).await?;
    if reaction == Some(Reaction::Dismissed) {
        return result::line(&visit, &mut watch).await.map(Some);
    }
    Follower::new(visit, outlet, watch, Purpose::Send)
        .run()
        .await
}
