use std::time::{Duration, Instant};

use crosstie_agents::Period;
use crosstie_server::admin::PurgeRequest;
use serde_json::json;

use crate::cli::admin::Admin;
use crate::cli::terminal::{self, count};
use crate::cli::{Exit, Global, Outcome};

const REPORT_EVERY: Duration = Duration::from_secs(2);

/// Delete finished tasks, each with the tasks that it delegated. The audit log stays
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  crosstie tasks purge --older-than 30d --dry-run
  crosstie tasks purge 019b7e52-6c1a-7d40-9f3e-5a8c1b2d4e6f")]
pub(super) struct Purge {
    /// One task
    #[arg(
        value_parser = crate::cli::global::name,
        required_unless_present = "older_than",
        conflicts_with_all = ["older_than", "agent"]
    )]
    id: Option<String>,
    /// Every task that ended at least this long ago, such as 30d; 0 is all that have ended
    #[arg(long, value_name = "TIME")]
    older_than: Option<Period>,
    /// Only this agent's tasks
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Count them, and delete nothing
    #[arg(long)]
    dry_run: bool,
}

impl Purge {
    pub(super) async fn run(self, admin: &Admin, global: &Global) -> Outcome {
        let mut request = PurgeRequest {
            task: self.id,
            older_than_seconds: self.older_than.map(|age| age.0.as_secs_f64().ceil() as u32),
            agent: self.agent,
            from: None,
            dry_run: self.dry_run,
        };
        let (mut tasks, mut reported) = (0, Instant::now());
        loop {
            let step = admin.purge(&request).await?;
            tasks += step.tasks as usize;
            request.from = step.next;
            if step.next.is_none() {
                break;
            }
            if reported.elapsed() >= REPORT_EVERY {
                terminal::note(format!("{} so far", count(tasks, "task")));
                reported = Instant::now();
            }
        }
        if global.json {
            terminal::print_json(&json!({"tasks": tasks, "dry_run": self.dry_run}))?;
        } else {
            let verb = if self.dry_run {
                "Would purge"
            } else {
                "Purged"
            };
            terminal::print(format!("{verb} {}.", count(tasks, "task")))?;
        }
        Ok(Exit::Success)
    }
}
