use std::time::Duration;

use crosstie_a2a::client::Events;
use crosstie_a2a::{Artifact, StreamResponse, TaskStatus};
use futures::StreamExt;
use tokio::time::{Instant, sleep};

use super::tree::gist;
use crate::cli::admin::Admin;
use crate::cli::progress::{Progress, status_text};
use crate::cli::terminal::{self, FAINT, paint, safe};
use crate::cli::{Global, Outcome};

/// For how long a server that is restarting is waited for.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(250);

/// Print a task's events until it ends
///
/// The exit code is 0 if the task completes, and 1 if it does not.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie tasks watch 019b7e52-6c1a-7d40-9f3e-5a8c1b2d4e6f")]
pub(super) struct Watch {
    /// The task
    #[arg(value_parser = crate::cli::global::name)]
    id: String,
}

impl Watch {
    pub(super) async fn run(self, admin: &Admin, global: &Global) -> Outcome {
        let mut events = admin.events(&self.id).await?;
        let mut lines = Lines::default();
        loop {
            let event = match events.next().await {
                Some(Ok(event)) => event.body,
                Some(Err(error)) if !error.is_transient() => return Err(error.into()),
                _ => {
                    terminal::note("The connection broke; trying again.");
                    events = self.reconnect(global).await?;
                    continue;
                }
            };
            if global.json {
                terminal::print_json(&event)?;
            } else {
                lines.print(&event)?;
            }
            if let Some(status) = status_of(&event).filter(|status| status.state.is_terminal()) {
                return Ok(status.state.into());
            }
        }
    }

    /// Looks the server up anew, because another program may have its old port.
    async fn reconnect(&self, global: &Global) -> anyhow::Result<Events> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            sleep(PAUSE).await;
            let events = async { Admin::find(global)?.events(&self.id).await }.await;
            if events.is_ok() || Instant::now() >= deadline {
                return events;
            }
        }
    }
}

/// Prints a line for each piece of news.
#[derive(Default)]
struct Lines {
    progress: Progress,
    last_status: String,
}

impl Lines {
    fn print(&mut self, event: &StreamResponse) -> anyhow::Result<()> {
        let artifacts = match event {
            StreamResponse::Task(task) => &task.artifacts[..],
            StreamResponse::ArtifactUpdate(update) => std::slice::from_ref(&update.artifact),
            _ => &[],
        };
        for Artifact { name, parts, .. } in artifacts {
            let label = paint(FAINT, format!("artifact {}:", safe::line(name)));
            terminal::print(format!("{label} {}", gist(parts)))?;
        }
        let Some(status) = status_of(event) else {
            return Ok(());
        };
        let mut line = terminal::state(status.state);
        let words = status_text(status);
        if !words.is_empty() {
            line += &format!(": {}", safe::text(&words));
        }
        if line != self.last_status {
            terminal::print(&line)?;
            self.last_status = line;
        }
        if status.state.is_settled()
            && let Some(text) = self.progress.of(event)
        {
            let label = paint(FAINT, "meanwhile:");
            terminal::print(format!("{label} {}", safe::text(text)))?;
        }
        Ok(())
    }
}

fn status_of(event: &StreamResponse) -> Option<&TaskStatus> {
    match event {
        StreamResponse::Task(task) => Some(&task.status),
        StreamResponse::StatusUpdate(update) => Some(&update.status),
        StreamResponse::Message(_) | StreamResponse::ArtifactUpdate(_) => None,
    }
}
