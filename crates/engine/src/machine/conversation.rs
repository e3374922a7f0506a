//! What a task and its caller have said to each other.

use crosstie_a2a::{Message, TaskState};

use super::Machine;
use crate::event::Event;

impl Machine {
    /// See [`Context::conversation`](crate::Context::conversation).
    pub(crate) fn conversation(&self) -> Vec<Message> {
        let mut messages = Vec::new();
        let mut question = None;
        for event in &self.events {
            match event {
                Event::Submitted { message, .. } => messages.push(message.clone()),
                Event::Status { status, .. } => {
                    let is_asking = status.state == TaskState::InputRequired;
                    question = status.message.as_ref().filter(|_| is_asking);
                }
                Event::Message(answer) => {
                    if let Some(question) = question.take() {
                        messages.extend([question.clone(), answer.clone()]);
                    }
                }
                Event::Artifact { .. } | Event::Held(_) | Event::Replied | Event::Reacted(_) => {}
            }
        }
        for message in &mut messages {
            message.task_id = self.head.id.to_string();
            message.context_id.clone_from(&self.head.context_id);
        }
        messages
    }
}
