//! How a command ends.

use std::fmt::Display;

use crosstie_a2a::{TaskState, client};
use serde_json::json;

use super::terminal::{self, BAD, Closed, paint, safe};
use crate::config;

pub(super) type Outcome = anyhow::Result<Exit>;

/// The exit codes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Exit {
    Success = 0,
    Failure = 1,
    Usage = 2,
    Waiting = 3,
    Unreachable = 4,
    Interrupted = 130,
}

impl Exit {
    /// The code that an error ends the command with.
    pub(super) fn of(error: &anyhow::Error) -> Self {
        match (error.downcast_ref(), error.downcast_ref::<client::Error>()) {
            (Some(Coded(exit, _)), _) => *exit,
            (None, Some(error)) => error.into(),
            (None, None) => Self::Failure,
        }
    }

    /// An error that ends the command with this code.
    pub(super) fn because(self, message: impl Display) -> anyhow::Error {
        anyhow::Error::new(Coded(self, message.to_string()))
    }
}

impl From<TaskState> for Exit {
    fn from(state: TaskState) -> Self {
        match state {
            TaskState::Completed => Self::Success,
            state if state.is_terminal() => Self::Failure,
            _ => Self::Waiting,
        }
    }
}

impl From<&client::Error> for Exit {
    fn from(error: &client::Error) -> Self {
        if error.is_transient() || matches!(error, client::Error::Card(_)) {
            Self::Unreachable
        } else {
            Self::Failure
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Coded(Exit, String);

/// Tells the user of an error, and gives the code to exit with.
pub(super) fn report(error: &anyhow::Error, json: bool) -> Exit {
    if error.is::<Closed>() {
        return Exit::Success;
    }
    let message = format!("{error:#}");
    let mut body = json!({ "message": message });
    if let Some(found) = error.downcast_ref::<config::Error>() {
        body["mistakes"] = json!(found.mistakes);
        terminal::note(found.styled());
    } else {
        terminal::note(format!("{} {}", paint(BAD, "error:"), safe::text(&message)));
    }
    if json {
        let _ = terminal::print_json(&json!({ "error": body }));
    }
    Exit::of(error)
}
