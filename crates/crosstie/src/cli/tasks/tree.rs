//! A task's timeline, drawn as a tree.

use crosstie_a2a::{Part, Payload, Timestamp};
use crosstie_engine::timeline::{Activity, ActivityKind as Kind, Standing};
use crosstie_engine::{Ruling, TaskReport, Verdict};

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
    node(&Activity::of(report), detail).draw("", "", &mut lines);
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

fn node(activity: &Activity, detail: Detail) -> Node {
    let name = safe::line(&activity.name);
    let subject = match activity.kind {
        Kind::Task => paint(STRONG, name),
        Kind::Call | Kind::Model => {
            let effect = activity.effect.map(|it| paint(FAINT, format!(" ({it})")));
            name + &effect.unwrap_or_default()
        }
        Kind::Work => name,
        Kind::Step => format!("step {name}"),
        Kind::Question => format!("asked \"{}\"", gist(&activity.input.parts)),
        Kind::Approval => format!("approval of {name}"),
        Kind::UnknownOutcome => format!("unknown outcome of {name}"),
        Kind::Undecided => format!("undecided {name}"),
        Kind::Decision => return decision(activity),
        Kind::Credential => "the caller's credential".into(),
        Kind::Pause => "pause".into(),
        Kind::Restart => {
            let at = activity.started_at;
            return Node::leaf(format!("{} at {at}", paint(WAITING, "restarted")));
        }
    };
    let mut line = format!("{subject}  {}", ending(activity));
    if let Some(end) = activity.ended_at {
        line += &took(activity.started_at, end);
    }
    let children = activity.children.iter().map(|child| {
        let mut node = node(child, detail);
        if detail == Detail::Values && child.state.is_some() {
            node.line += &paint(FAINT, format!("  task {}", child.task_id));
        }
        node
    });
    Node {
        line,
        notes: match detail {
            Detail::Outline => Vec::new(),
            Detail::Values => values(activity),
        },
        children: children.collect(),
    }
}

fn decision(activity: &Activity) -> Node {
    let mut node = Node::leaf("decision".into());
    if let Some(decision) = &activity.decision {
        let lines = decision.ballots.iter().map(ballots::line);
        node.children.extend(lines.map(Node::leaf));
        node.line += &format!(" {}", ballots::headline(decision));
    }
    if activity.standing == Standing::Failed {
        node.line += &paint(BAD, "  called off");
    }
    node
}

fn values(activity: &Activity) -> Vec<String> {
    let mut notes = Vec::new();
    if matches!(activity.kind, Kind::Call | Kind::Model) {
        notes.push(format!("with {}", gist(&activity.input.parts)));
        if activity.standing == Standing::Done {
            notes.push(format!("gave {}", gist(&activity.output.parts)));
        }
    }
    let item = activity.item_id.iter();
    notes.extend(item.map(|id| format!("inbox item {}", safe::line(&id.0))));
    notes
}

fn ending(activity: &Activity) -> String {
    if let Some(state) = activity.state {
        return terminal::state(state);
    }
    let (word, reason) = match (&activity.ruling, activity.standing) {
        (Some(ruling), _) => (verdict(ruling), &ruling.reason),
        (None, Standing::Done) if activity.kind == Kind::Question => {
            let answer = gist(&activity.output.parts);
            return format!("{} \"{answer}\"", paint(GOOD, "answered"));
        }
        (None, Standing::Done | Standing::Ruled) => return paint(GOOD, "done"),
        (None, Standing::Running) => return paint(STRONG, "running"),
        (None, Standing::Waiting) => return paint(WAITING, "waiting"),
        (None, Standing::CalledOff) => return paint(BAD, "called off"),
        (None, Standing::Failed) => (paint(BAD, "failed"), &activity.reason),
        (None, Standing::Unknown) => (paint(WAITING, "unknown"), &activity.reason),
    };
    match reason {
        Some(reason) => format!("{word}: {}", safe::excerpt(reason, REASON_WIDTH)),
        None => word,
    }
}

fn verdict(ruling: &Ruling) -> String {
    let verdict = match &ruling.verdict {
        Verdict::Approve => paint(GOOD, "approved"),
        Verdict::Deny => paint(BAD, "denied"),
        Verdict::Retry => paint(GOOD, "retried"),
        Verdict::Settle(result) => {
            let result = safe::excerpt(result.as_str(), VALUE_WIDTH);
            format!("{} as {result}", paint(GOOD, "settled"))
        }
    };
    format!("{verdict} by {}", safe::line(&ruling.by))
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
