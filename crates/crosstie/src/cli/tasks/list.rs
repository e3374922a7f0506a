use std::num::NonZeroUsize;

use crosstie_a2a::TaskState;
use crosstie_engine::TaskSummary;
use crosstie_server::admin::TaskQuery;

use crate::cli::admin::Admin;
use crate::cli::terminal::{self, FAINT, paint, safe};
use crate::cli::{Exit, Global, Outcome};

const LARGEST_PAGE: usize = 100;

/// List tasks, the most recently changed first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie tasks list --agent onboarding --state input-required")]
pub(super) struct List {
    /// Only this agent's tasks
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only the tasks in this state, such as working, input-required or failed
    #[arg(long)]
    state: Option<TaskState>,
    /// Only the tasks of this conversation
    #[arg(long, value_name = "ID")]
    context: Option<String>,
    /// At most this many
    #[arg(long, value_name = "N", default_value = "50")]
    limit: NonZeroUsize,
}

impl List {
    pub(super) async fn run(self, admin: &Admin, global: &Global) -> Outcome {
        let (tasks, total) = self.fetch(admin).await?;
        if global.json {
            terminal::print_json(&tasks)?;
        } else if tasks.is_empty() {
            terminal::print("There are no such tasks.")?;
        } else {
            let heading = ["TASK", "AGENT", "STATE", "CALLER", "CHANGED", "PARENT"];
            let heading = heading.map(|title| paint(FAINT, title));
            let rows = [heading].into_iter().chain(tasks.iter().map(row));
            terminal::print(terminal::table(rows))?;
        }
        let shown = tasks.len();
        if total > shown as u64 {
            terminal::note(format!("These are {shown} of {total}; --limit shows more."));
        }
        Ok(Exit::Success)
    }

    async fn fetch(&self, admin: &Admin) -> anyhow::Result<(Vec<TaskSummary>, u64)> {
        let mut tasks = Vec::new();
        let mut query = TaskQuery {
            agent: self.agent.clone(),
            state: self.state.map(|state| state.to_string()),
            context_id: self.context.clone(),
            ..TaskQuery::default()
        };
        loop {
            query.page_size = Some(LARGEST_PAGE.min(self.limit.get() - tasks.len()) as i32);
            let page = admin.tasks(&query).await?;
            tasks.extend(page.tasks);
            if page.next_page_token.is_empty() || tasks.len() >= self.limit.get() {
                return Ok((tasks, page.total));
            }
            query.page_token = Some(page.next_page_token);
        }
    }
}

fn row(task: &TaskSummary) -> [String; 6] {
    [
        task.id.to_string(),
        safe::line(&task.agent),
        terminal::state(task.state),
        safe::line(&task.caller),
        terminal::ago(task.updated_at),
        task.parent_id.map(|id| id.to_string()).unwrap_or_default(),
    ]
}
