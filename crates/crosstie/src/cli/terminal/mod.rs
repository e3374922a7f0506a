//! Reading from the user, and writing to them.
//!
//! Results go to standard output and everything else to standard error. Colors are dropped where
//! they are not wanted. Text from anywhere else must pass through [`safe`] first.

pub(super) mod safe;
mod table;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::Context;
use crosstie_a2a::{TaskState, Timestamp};
use serde::Serialize;
pub(super) use table::table;

pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(super) const WAITING: Style = AnsiColor::Yellow.on_default().bold();
pub(super) const COMMAND: Style = AnsiColor::Cyan.on_default();

/// Whoever read standard output has gone, as `head` does once it has enough.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub(super) struct Closed;

/// Writes a line to standard output.
pub(super) fn print(line: impl Display) -> anyhow::Result<()> {
    match writeln!(anstream::stdout().lock(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Closed.into()),
        written => written.context("cannot write to standard output"),
    }
}

/// Writes a value to standard output, as one line of JSON.
pub(super) fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    print(safe::text(&serde_json::to_string(value)?))
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
pub(super) fn note(line: impl Display) {
    let _ = writeln!(anstream::stderr().lock(), "{line}");
}

/// Whether a person can see a question and answer it.
pub(super) fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Reads a line from the user, or `None` at the end of their input.
pub(super) async fn prompt(label: &str) -> anyhow::Result<Option<String>> {
    let _ = write!(anstream::stderr().lock(), "{label} ");
    let line = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?;
    if line.is_none() {
        note("");
    }
    let line = line.transpose().context("cannot read the answer")?;
    Ok(line.map(|line| line.trim().to_owned()))
}

pub(super) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub(super) fn state(state: TaskState) -> String {
    let style = match state {
        TaskState::Completed => GOOD,
        state if state.is_terminal() => BAD,
        state if state.is_interrupted() => WAITING,
        _ => STRONG,
    };
    paint(style, state)
}

/// A length of time, in its largest unit.
pub(super) fn period(length: Duration) -> String {
    match length.as_secs() {
        0 => format!("{}ms", length.as_millis()),
        seconds @ 1..120 => format!("{seconds}s"),
        seconds @ 120..7200 => format!("{}m", seconds / 60),
        seconds @ 7200..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub(super) fn ago(time: Timestamp) -> String {
    format!("{} ago", period(Timestamp::now().since(time)))
}

/// Such as `1 tool` or `3 tools`.
pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
