//! A link that a peer's tool wants the user to follow. The peer waits for word that they have.

use crosstie_a2a::{Message, Part, Role, Task, TaskState};
use crosstie_engine::{Content, Context, Question};
use serde_json::Value;

use crate::mcp::refusal_in;

pub(super) struct Errand {
    /// The status message that has the link.
    request: Message,
    task_id: String,
    context_id: String,
}

impl Errand {
    pub(super) fn of(remote: &Task) -> Option<Self> {
        let request = remote.status.message.as_ref()?;
        let mut data = request.parts.iter().filter_map(Part::as_data);
        let has_link = data.any(|it| it.parse::<Value>().is_ok_and(|it| it["mode"] == "url"));
        (has_link && remote.status.state == TaskState::AuthRequired).then(|| Self {
            request: request.clone(),
            task_id: remote.id.clone(),
            context_id: remote.context_id.clone(),
        })
    }

    /// Shows it to our caller, and gives the message for the peer. That has none of the caller's
    /// words, which the peer's rules have not seen.
    pub(super) async fn run(&self, task: &Context, peer: &str) -> Option<Message> {
        let label = Part::text(format!("Peer `{peer}` asks:\n"));
        let question = Question {
            content: Content::from([&[label][..], &self.request.parts].concat()),
            is_errand: true,
            is_watched: true,
        };
        let answer = task.ask_within(question).await.ok()?;
        let part = refusal_in(&answer).map_or_else(|| Part::text("Done"), Part::data);
        Some(Message {
            task_id: self.task_id.clone(),
            context_id: self.context_id.clone(),
            ..Message::new(Role::User, vec![part])
        })
    }

    /// If not, the peer might take the message for the answer to something else.
    pub(super) fn is_open_in(&self, remote: &Task) -> bool {
        Self::of(remote).is_some_and(|now| now.request.message_id == self.request.message_id)
    }
}
