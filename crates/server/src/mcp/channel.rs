//! What a call sends before its response, and the event ids from which it can be taken up again.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use crosstie_a2a::Json;
use crosstie_engine::{Reaction, TaskId, Watch};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::client::Revision;
use super::elicitation::{self, Wait};
use super::outlet::Outlet;
use super::{Fault, Visit, message};

/// All that it takes to go on with a stream. The task is checked against the caller, and the rest
/// only comes back to whoever sent it.
#[derive(Serialize, Deserialize)]
pub(super) struct EventId {
    pub(super) request: Box<RawValue>,
    pub(super) progress_token: Option<Json>,
    pub(super) is_tool_call: bool,
    pub(super) cursor: Cursor,
}

impl EventId {
    pub(super) fn decode(text: &str) -> Option<Self> {
        let id: Self = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok()?;
        message::check_id("id", id.request.get()).ok()?;
        Some(id)
    }
}

/// How far a stream has come.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cursor {
    pub(super) task: TaskId,
    /// How many events it has had, which keeps their ids apart.
    events: u64,
    /// The task's event that its last progress was about.
    told: u64,
    elicited: Option<Elicited>,
}

/// An elicitation that was sent for the wait that the task shows.
#[derive(Clone, Serialize, Deserialize)]
struct Elicited {
    id: String,
    wait: String,
    is_question: bool,
    /// A reply to it comes after this event of the task.
    seq: u64,
    has_reply: bool,
}

/// The stream of a call. For a client of 2025 it can be resumed, and carries requests of ours.
pub(super) struct Channel {
    pub(super) outlet: Outlet,
    cursor: Cursor,
    /// Whether the elicitation was sent on a connection that has broken since.
    may_have_lost_reply: bool,
}

impl Channel {
    pub(super) fn new(outlet: Outlet, task: TaskId) -> Self {
        let cursor = Cursor {
            task,
            events: 0,
            told: 0,
            elicited: None,
        };
        Self {
            outlet,
            cursor,
            may_have_lost_reply: false,
        }
    }

    pub(super) async fn resume(&mut self, visit: &Visit, cursor: Cursor) {
        self.may_have_lost_reply = cursor.elicited.is_some();
        self.cursor = cursor;
        self.open(visit).await;
    }

    /// Begins the stream. From November 2025 an empty event can give the client a first id.
    pub(super) async fn open(&mut self, visit: &Visit) {
        match visit.client.revision {
            Revision::November2025 => self.send(visit, "").await,
            _ => self.outlet.open().await,
        }
    }

    pub(super) fn is_resumable(&self) -> bool {
        self.cursor.events > 0
    }

    async fn send(&mut self, visit: &Visit, line: &str) {
        let id = (visit.client.revision.is_legacy() && self.outlet.streams).then(|| {
            self.cursor.events = self.cursor.events.saturating_add(1);
            BASE64_URL_SAFE_NO_PAD.encode(message::line(&EventId {
                request: visit.id.clone(),
                progress_token: visit.progress_token.clone(),
                is_tool_call: visit.is_tool_call,
                cursor: self.cursor.clone(),
            }))
        });
        self.outlet.send(id.as_deref(), line).await;
    }

    /// Sends the progress of the task's event numbered `seq`, unless the client has had it.
    pub(super) async fn tell(&mut self, visit: &Visit, seq: u64, line: &str) {
        if seq > self.cursor.told {
            self.cursor.told = seq;
            self.send(visit, line).await;
        }
    }

    pub(super) async fn elicit(&mut self, visit: &Visit, wait: &Wait, seq: u64, mut params: Value) {
        let (task, nonce) = (self.cursor.task, rand::random::<u32>());
        let id = format!("{task}/{}/{nonce:08x}", wait.id);
        if !wait.is_question() {
            params["elicitationId"] = id.as_str().into();
        }
        let line = message::request(&id, elicitation::METHOD, params);
        self.may_have_lost_reply = false;
        self.cursor.elicited = Some(Elicited {
            id,
            wait: wait.id.clone(),
            is_question: wait.is_question(),
            seq,
            has_reply: false,
        });
        self.send(visit, &line).await;
    }

    pub(super) fn has_elicited(&self) -> bool {
        self.cursor.elicited.is_some()
    }

    pub(super) fn awaits_reply(&self) -> bool {
        (self.cursor.elicited.as_ref()).is_some_and(|it| !it.has_reply)
    }

    /// Whether a form is before a person, who is given all the time that they want.
    pub(super) fn is_asking(&self) -> bool {
        !self.may_have_lost_reply
            && self.awaits_reply()
            && (self.cursor.elicited.as_ref()).is_some_and(|it| it.is_question)
    }

    pub(super) async fn look_for_reply(
        &mut self,
        watch: &Watch,
    ) -> Result<Option<Reaction>, Fault> {
        let Some(elicited) = self.cursor.elicited.as_mut().filter(|it| !it.has_reply) else {
            return Ok(None);
        };
        let reaction = watch.reaction(&elicited.wait, elicited.seq).await?;
        elicited.has_reply = reaction.is_some();
        Ok(reaction)
    }

    /// Closes the elicitation, unless `now` is still the wait that it is about.
    pub(super) async fn move_on(
        &mut self,
        visit: &Visit,
        watch: &Watch,
        now: Option<&Wait>,
    ) -> Result<(), Fault> {
        if self.cursor.elicited.as_ref().map(|it| &it.wait) == now.map(|wait| &wait.id) {
            return Ok(());
        }
        self.look_for_reply(watch).await?;
        self.withdraw(visit).await;
        // A question only hides the wait for a link.
        let is_over = |it: &Elicited| !it.is_question && !now.is_some_and(Wait::is_question);
        if let Some(Elicited { id, .. }) = self.cursor.elicited.take().filter(is_over) {
            let params = json!({ "elicitationId": id });
            let line = message::notification("notifications/elicitation/complete", params);
            self.send(visit, &line).await;
        }
        Ok(())
    }

    /// Tells the client to put away an elicitation that it has not replied to.
    pub(super) async fn withdraw(&mut self, visit: &Visit) {
        if let Some(Elicited { id, .. }) = self.cursor.elicited.take_if(|it| !it.has_reply) {
            let line = message::notification("notifications/cancelled", json!({"requestId": id}));
            self.send(visit, &line).await;
        }
    }
}
