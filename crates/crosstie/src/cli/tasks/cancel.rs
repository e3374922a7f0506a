use crate::cli::admin::Admin;
use crate::cli::progress::status_text;
use crate::cli::terminal::{self, safe};
use crate::cli::{Exit, Global, Outcome};

/// Cancel a task, and the tasks that it delegated
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie tasks cancel 019b7e52-6c1a-7d40-9f3e-5a8c1b2d4e6f")]
pub(super) struct Cancel {
    /// The task
    #[arg(value_parser = crate::cli::global::name)]
    id: String,
}

impl Cancel {
    pub(super) async fn run(self, admin: &Admin, global: &Global) -> Outcome {
        let task = admin.cancel(&self.id).await?;
        if global.json {
            terminal::print_json(&task)?;
            return Ok(Exit::Success);
        }
        let state = terminal::state(task.status.state);
        let words = safe::text(&status_text(&task.status));
        terminal::print(format!("Task {} is {state}. {words}", safe::line(&task.id)).trim_end())?;
        Ok(Exit::Success)
    }
}
