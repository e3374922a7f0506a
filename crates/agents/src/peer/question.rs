//! A peer's question, and how to tell it from the next one.

use crosstie_a2a::{Message, Part, Task, TaskState, TaskStatus};
use crosstie_engine::Content;
use serde_json::json;

/// Tells a [`Question`] from a result, in the journal.
const QUESTION_TYPE: &str = "application/vnd.crosstie.question+json";

/// The status with which a peer asked.
#[derive(Clone)]
pub(super) struct Question(pub(super) TaskStatus);

/// What our caller said to a question.
#[derive(Clone)]
pub(super) struct Answer {
    pub(super) question: Question,
    /// Its id is the same in every attempt.
    pub(super) message: Message,
}

impl Question {
    /// As the result of a step. The parts stay parts, so that their numbers keep their digits.
    pub(super) fn into_result(mut self) -> Content {
        let message = self.0.message.as_mut();
        let mut parts = message.map_or_else(Vec::new, |it| {
            it.metadata = None;
            std::mem::take(&mut it.parts)
        });
        parts.push(Part {
            media_type: QUESTION_TYPE.into(),
            ..Part::data(json!(self.0))
        });
        parts.into()
    }

    pub(super) fn within(result: &Content) -> Option<Self> {
        let (last, parts) = result.parts.split_last()?;
        let status = last
            .as_data()
            .filter(|_| last.media_type == QUESTION_TYPE)?;
        let mut status: TaskStatus = status.parse().ok()?;
        if let Some(message) = &mut status.message {
            message.parts = parts.to_vec();
        }
        Some(Self(status))
    }

    /// What our caller is asked. It begins with who asks, so that it cannot pass for ours.
    pub(super) fn content(&self, peer: &str) -> Content {
        match &self.0.message {
            Some(message) if !message.parts.is_empty() => {
                let (label, rest) = match message.parts[0].as_text() {
                    Some(text) => (format!("Peer `{peer}` asks: {text}"), &message.parts[1..]),
                    None => (format!("Peer `{peer}` asks:"), &message.parts[..]),
                };
                [&[Part::text(label)][..], rest].concat().into()
            }
            _ => format!("Peer `{peer}` needs more input, and does not say what.").into(),
        }
    }

    /// Whether `status` is still this question. A server may take its time to leave it after the
    /// answer, and the official Python one meanwhile shows it without its message.
    pub(super) fn lingers_in(&self, status: &TaskStatus) -> bool {
        status.state == TaskState::InputRequired
            && status.timestamp == self.0.timestamp
            && (status.message.is_none() || self.has_message_of(status))
    }

    /// Data is not compared, as protobuf servers write its keys in any order.
    fn has_message_of(&self, status: &TaskStatus) -> bool {
        let gist = |message: &Message| (message.message_id.clone(), message.text());
        self.0.message.as_ref().map(gist) == status.message.as_ref().map(gist)
    }
}

impl Answer {
    /// Whether the task still waits for this. If not, it has it, or would take it for the answer
    /// to another question.
    pub(super) fn is_awaited_by(&self, task: &Task) -> bool {
        let mut ids = task.history.iter().map(|message| &message.message_id);
        task.status.state == TaskState::InputRequired
            && self.question.has_message_of(&task.status)
            && !ids.any(|id| *id == self.message.message_id)
    }
}
