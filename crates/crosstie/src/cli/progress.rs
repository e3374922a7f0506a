//! What a task is doing, as its events tell it.

use crosstie_a2a::{Json, Message, StreamResponse, TaskStatus};
use serde::Deserialize;

/// Picks the progress out of events, without repeating itself.
#[derive(Default)]
pub(super) struct Progress {
    last: String,
}

/// While one branch of a task waits, the progress of another travels in the event's metadata.
#[derive(Deserialize)]
struct Aside {
    progress: String,
}

impl Progress {
    /// The news in an event. Questions, waits and endings are not progress.
    pub(super) fn of(&mut self, event: &StreamResponse) -> Option<&str> {
        let text = match event {
            StreamResponse::Task(task) => of_status(&task.status, None),
            StreamResponse::StatusUpdate(update) => {
                of_status(&update.status, update.metadata.as_ref())
            }
            StreamResponse::Message(message) => Some(message.text()),
            StreamResponse::ArtifactUpdate(_) => None,
        };
        self.last = text.filter(|text| !text.is_empty() && *text != self.last)?;
        Some(&self.last)
    }
}

fn of_status(status: &TaskStatus, metadata: Option<&Json>) -> Option<String> {
    if status.state.is_settled() {
        return metadata?.parse().ok().map(|Aside { progress }| progress);
    }
    Some(status_text(status))
}

/// The words of a status.
pub(super) fn status_text(status: &TaskStatus) -> String {
    status
        .message
        .as_ref()
        .map(Message::text)
        .unwrap_or_default()
}
