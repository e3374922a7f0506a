//! A task's journal, drawn as a tree.

use crosstie_a2a::{Part, Payload, TaskState, Timestamp};
use crosstie_engine::journal::{Intent, Outcome};
use crosstie_engine::{EntryReport, ItemKind, Ruling, TaskReport, Verdict};

use crate::cli::ballots;
use crate::cli::terminal::{self, BAD, FAINT, GOOD, STRONG, WAITING, paint, safe};

const VALUE_WIDTH: usize = 100;
const REASON_WIDTH: usize = 300;

/// How much a tree shows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    /// What was done, and how it ended.
    Outline,
    /// Also arguments, results and ids.
    Values,
}

struct Node {
    line: String,
    notes: Vec<String>,
    children: Vec<Node>,
}

pub(crate) fn draw(report: &TaskReport, detail: Detail) -> String {
    let mut lines = Vec::new();
    task(report, detail).draw("", "", &mut lines);
    lines.join("\n")
}

impl Node {
    fn leaf(line: String) -> Self {
        Self {
            line,
            notes: Vec::new(),
            children: Vec::new(),
        }
    }

    fn draw(&self, branch: &str, indent: &str, lines: &mut Vec<String>) {
        lines.push(format!("{}{}", paint(FAINT, branch), self.line));
        let notes = self.notes.iter();
        lines.extend(notes.map(|note| paint(FAINT, format!("{indent}  {note}"))));
        for (index, child) in self.children.iter().enumerate() {
            let is_last = index + 1 == self.children.len();
            let (branch, stem) = if is_last {
                ("└─ ", "   ")
            } else {
                ("├─ ", "│  ")
            };
            child.draw(
                &format!("{indent}{branch}"),
                &format!("{indent}{stem}"),
                lines,
            );
        }
    }
}

fn task(report: &TaskReport, detail: Detail) -> Node {
    let summary = &report.summary;
    let name = paint(STRONG, safe::line(&summary.agent));
    let mut line = format!("{name}  {}", terminal::state(summary.state));
    if summary.state.is_terminal() {
        line += &took(report.created_at, summary.updated_at);
    }
    if detail == Detail::Values && summary.parent_id.is_some() {
        line += &paint(FAINT, format!("  task {}", summary.id));
    }
    let mut children = Vec::new();
    let mut restarts = report.restarts.iter().peekable();
    for it in &report.journal {
        while let Some(at) = restarts.next_if(|at| **at <= it.opening.at) {
            children.push(restart(at));
        }
        children.extend(entry(it, summary.state, detail));
    }
    children.extend(restarts.map(restart));
    Node {
        children,
        ..Node::leaf(line)
    }
}

fn restart(at: &Timestamp) -> Node {
    Node::leaf(format!("{} at {at}", paint(WAITING, "restarted")))
}

fn entry(entry: &EntryReport, state: TaskState, detail: Detail) -> Option<Node> {
    if let Some(child) = &entry.child {
        return Some(task(child, detail));
    }
    let outcome = entry.closing.as_ref().map(|closing| &closing.outcome);
    let mut notes = Vec::new();
    let subject = match &entry.opening.intent {
        Intent::Call {
            callee,
            arguments,
            effect,
            ..
        } => {
            notes.push(format!(
                "with {}",
                safe::excerpt(arguments.as_str(), VALUE_WIDTH)
            ));
            if let Some(Outcome::Done(content)) = outcome {
                notes.push(format!("gave {}", gist(&content.parts)));
            }
            let effect = effect.map(|effect| paint(FAINT, format!(" ({effect})")));
            safe::line(callee) + &effect.unwrap_or_default()
        }
        Intent::Step(name) => safe::line(name).to_string(),
        Intent::Child { agent, .. } => paint(STRONG, safe::line(agent)),
        Intent::Question(question) => format!("asked \"{}\"", gist(&question.parts)),
        Intent::Item { kind, callee, .. } => {
            notes.extend(
                entry
                    .item_id
                    .iter()
                    .map(|id| format!("inbox item {}", safe::line(&id.0))),
            );
            match kind {
                ItemKind::Approval => format!("approval of {}", safe::line(callee)),
                ItemKind::UnknownOutcome => format!("unknown outcome of {}", safe::line(callee)),
                ItemKind::Undecided => format!("undecided {}", safe::line(callee)),
            }
        }
        Intent::Count(decision) => {
            let lines = decision.ballots.iter().map(ballots::line);
            let mut line = format!("decision {}", ballots::headline(decision));
            if matches!(outcome, Some(Outcome::Failed(_))) {
                line += &paint(BAD, "  called off");
            }
            return Some(Node {
                children: lines.map(Node::leaf).collect(),
                ..Node::leaf(line)
            });
        }
        Intent::Credential(_) => "the caller's credential".into(),
        Intent::Timer => "pause".into(),
        // A scope only holds other entries together, unless it is what stopped them.
        Intent::Scope if matches!(outcome, Some(Outcome::Failed(_))) => {
            format!(
                "step {}",
                safe::line(entry.opening.step.as_deref().unwrap_or("group"))
            )
        }
        Intent::Scope => return None,
    };
    if detail == Detail::Outline {
        notes.clear();
    }
    let ending = match &entry.closing {
        Some(closing) => {
            ending(&entry.opening.intent, &closing.outcome) + &took(entry.opening.at, closing.at)
        }
        None if state.is_terminal() => paint(BAD, "called off"),
        None if matches!(entry.opening.intent, Intent::Call { .. }) => paint(STRONG, "running"),
        None => paint(WAITING, "waiting"),
    };
    Some(Node {
        notes,
        ..Node::leaf(format!("{subject}  {ending}"))
    })
}

fn ending(intent: &Intent, outcome: &Outcome) -> String {
    let because = |reason: &str| safe::excerpt(reason, REASON_WIDTH);
    match outcome {
        Outcome::Done(answer) if matches!(intent, Intent::Question(_)) => {
            format!("{} \"{}\"", paint(GOOD, "answered"), gist(&answer.parts))
        }
        Outcome::Done(_) => paint(GOOD, "done"),
        Outcome::Failed(failure) => {
            format!("{}: {}", paint(BAD, "failed"), because(&failure.reason))
        }
        Outcome::Unknown(reason) => format!("{}: {}", paint(WAITING, "unknown"), because(reason)),
        Outcome::Ruled(Ruling {
            verdict,
            by,
            reason,
        }) => {
            let verdict = match verdict {
                Verdict::Approve => paint(GOOD, "approved"),
                Verdict::Deny => paint(BAD, "denied"),
                Verdict::Retry => paint(GOOD, "retried"),
                Verdict::Settle(result) => {
                    let result = safe::excerpt(result.as_str(), VALUE_WIDTH);
                    format!("{} as {result}", paint(GOOD, "settled"))
                }
            };
            let reason = reason.as_ref().map(|it| format!(": {}", because(it)));
            format!(
                "{verdict} by {}{}",
                safe::line(by),
                reason.unwrap_or_default()
            )
        }
    }
}

fn took(start: Timestamp, end: Timestamp) -> String {
    paint(FAINT, format!("  {}", terminal::period(end.since(start))))
}

/// Some parts, on one short line.
pub(crate) fn gist(parts: &[Part]) -> String {
    let mut pieces: Vec<String> = Vec::new();
    for part in parts.iter().take(VALUE_WIDTH) {
        let piece = match &part.payload {
            Payload::Text(text) => safe::excerpt(text, VALUE_WIDTH),
            Payload::Data(data) => safe::excerpt(data.as_str(), VALUE_WIDTH),
            Payload::Url(url) => safe::excerpt(url, VALUE_WIDTH),
            Payload::Raw(bytes) => format!("[{} {} bytes]", part.filename, bytes.len()),
        };
        // A tool usually repeats its data as text.
        if !pieces.contains(&piece) {
            pieces.push(piece);
        }
    }
    safe::excerpt(&pieces.join(" "), 2 * VALUE_WIDTH)
}
