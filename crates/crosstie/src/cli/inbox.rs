use crosstie_a2a::Timestamp;
use crosstie_engine::{Item, ItemKind};

use super::admin::Admin;
use super::terminal::{self, COMMAND, FAINT, STRONG, WAITING, paint, safe};
use super::{Exit, Global, Outcome, ballots};

/// List what waits for a person: approvals, unknown outcomes and undecided decisions
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  crosstie inbox\n  crosstie inbox --json")]
pub(super) struct Inbox {}

impl Inbox {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        let items = Admin::find(global)?.inbox().await?;
        if global.json {
            terminal::print_json(&items)?;
        } else if items.is_empty() {
            terminal::print("Nothing waits for a person.")?;
        } else {
            let cards: Vec<_> = items.iter().map(|item| card(item, global)).collect();
            terminal::print(cards.join("\n\n"))?;
        }
        Ok(Exit::Success)
    }
}

fn card(item: &Item, global: &Global) -> String {
    let now = Timestamp::now();
    let mut waiting = format!("for {}", terminal::period(now.since(item.created_at)));
    if let Some(expiry) = item.expires_at {
        let left = terminal::period(expiry.since(now));
        waiting += &format!("; counts as denied in {left}");
    }
    let mut rows = facts(item);
    rows.push(row("Task", &item.root_task_id.to_string()));
    rows.push(row("Waiting", &waiting));
    let id = item.id.0.as_str();
    let ways_out: &[(&str, &[&str])] = match item.kind {
        ItemKind::Approval => &[
            ("To allow it", &["approve", id]),
            ("To refuse", &["deny", id]),
        ],
        ItemKind::UnknownOutcome => &[
            ("If it happened", &["settle", id, "--result", "JSON"]),
            ("If it did not", &["retry", id]),
            ("To give up", &["deny", id]),
        ],
        ItemKind::Undecided => &[
            ("To pick a value", &["settle", id, "--result", "JSON"]),
            ("To give up", &["deny", id]),
        ],
    };
    rows.extend(ways_out.iter().map(|(label, words)| {
        let command = paint(COMMAND, global.suggest(words));
        [String::new(), paint(FAINT, label), command]
    }));
    format!(
        "{}  {}\n{}",
        paint(STRONG, safe::line(id)),
        paint(WAITING, item.kind),
        terminal::table(rows)
    )
}

/// The rows that a person needs in order to rule. The arguments are never shortened.
pub(super) fn facts(item: &Item) -> Vec<[String; 3]> {
    let asker = format!("{}, for {}", item.agents.join(" > "), item.caller);
    let (subject, details) = match item.kind {
        ItemKind::Approval | ItemKind::UnknownOutcome => ("Call", "Arguments"),
        ItemKind::Undecided => ("Undecided", "Question"),
    };
    let mut rows = vec![
        row(subject, &item.callee),
        row(details, item.arguments.as_str()),
        row("Made by", &asker),
        row("Waits because", &item.reason),
    ];
    for decision in item.decisions.iter() {
        let place = safe::line(&decision.agents.join(" > "));
        let headline = format!("{place}, step {}", ballots::headline(decision));
        rows.push([String::new(), paint(FAINT, "Decision"), headline]);
        let lines = decision.ballots.iter().map(ballots::line);
        rows.extend(lines.map(|line| [String::new(), String::new(), format!("  {line}")]));
    }
    rows
}

fn row(label: &str, value: &str) -> [String; 3] {
    [String::new(), paint(FAINT, label), safe::line(value)]
}
