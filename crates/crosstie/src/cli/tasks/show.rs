use crosstie_engine::{TaskReport, Usage};

use super::tree::{self, gist};
use crate::cli::admin::Admin;
use crate::cli::progress::status_text;
use crate::cli::terminal::{self, FAINT, paint, safe};
use crate::cli::{Exit, Global, Outcome};

/// Show a task's tree of calls, children, waits, rulings and restarts
///
/// Long values are shortened; --json has them whole.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie tasks show 019b7e52-6c1a-7d40-9f3e-5a8c1b2d4e6f")]
pub(super) struct Show {
    /// The task
    #[arg(value_parser = crate::cli::global::name)]
    id: String,
}

impl Show {
    pub(super) async fn run(self, admin: &Admin, global: &Global) -> Outcome {
        let report = admin.report(&self.id).await?;
        if global.json {
            terminal::print_json(&report)?;
        } else {
            let tree = tree::draw(&report, tree::Detail::Values);
            terminal::print(format!("{}\n\n{tree}", facts(&report)))?;
        }
        Ok(Exit::Success)
    }
}

fn facts(report: &TaskReport) -> String {
    let TaskReport { summary, task, .. } = report;
    let parent = summary.parent_id.map(|id| id.to_string());
    let input = task.history.first().map(|message| gist(&message.parts));
    let started = format!(
        "{} ({})",
        report.created_at,
        terminal::ago(report.created_at)
    );
    let mut rows = vec![
        ("Task", summary.id.to_string()),
        ("Parent", parent.unwrap_or_default()),
        ("Context", safe::line(&summary.context_id)),
        ("Caller", safe::line(&summary.caller)),
        ("Started", started),
        ("Input", input.unwrap_or_default()),
        ("State", terminal::state(summary.state)),
        ("Status", safe::excerpt(&status_text(&task.status), 1000)),
        ("Usage", usage(report.usage)),
    ];
    if report.total_usage() != report.usage {
        rows.push(("With children", usage(report.total_usage())));
    }
    rows.extend(task.artifacts.iter().map(|artifact| {
        let name = safe::line(&artifact.name);
        ("Artifact", format!("{name}: {}", gist(&artifact.parts)))
    }));
    let rows = rows.into_iter().filter(|(_, value)| !value.is_empty());
    terminal::table(rows.map(|(label, value)| [paint(FAINT, label), value]))
}

fn usage(usage: Usage) -> String {
    let tokens = format!(
        "{} tokens in, {} out",
        usage.input_tokens, usage.output_tokens
    );
    match usage.turns {
        0 => String::new(),
        1 => format!("1 model turn, {tokens}"),
        turns => format!("{turns} model turns, {tokens}"),
    }
}
