//! The lines that a program with `events: true` answers in.

use crosstie_a2a::{Json, Part};
use indexmap::IndexMap;

use crate::{Place, Problem};

pub(super) const BOM: &str = "\u{feff}";

const KINDS: [&str; 7] = ["status", "text", "data", "file", "ask", "reject", "fail"];

/// An unknown key that is longer is not repeated to the caller.
const LONGEST_KEY: usize = 32;

/// What one line says.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Progress.
    Status(String),
    /// The next part of the result.
    Part(Part),
    /// A question, and the state to run again with.
    Ask(String, Option<Json>),
    /// The task is refused, for this reason.
    Reject(String),
    /// The task has failed, for this reason.
    Fail(String),
}

/// Finds the events in output that comes in pieces. No error quotes a line: it may be a stray
/// print of something that the caller must not see.
#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
    count: usize,
    has_asked: bool,
}

impl Lines {
    /// The events of the lines that this piece finishes.
    pub fn push(&mut self, piece: &[u8]) -> impl Iterator<Item = Result<Event, String>> {
        let pieces = piece.split_inclusive(|byte| *byte == b'\n');
        pieces.filter_map(|piece| {
            self.unfinished.extend_from_slice(piece);
            piece.ends_with(b"\n").then(|| self.finish())?
        })
    }

    /// The event of the line so far, which at the end of the output needs no line break.
    pub fn finish(&mut self) -> Option<Result<Event, String>> {
        let line = std::mem::take(&mut self.unfinished);
        let line = line.strip_prefix(BOM.as_bytes()).unwrap_or(&line);
        self.count += 1;
        if line.trim_ascii().is_empty() {
            return None;
        }
        let event = match self.has_asked {
            true => Err("it comes after `ask`, which must be the last".into()),
            false => parse(line),
        };
        self.has_asked |= matches!(event, Ok(Event::Ask(..)));
        Some(event.map_err(|why| format!("line {} of its output is wrong: {why}", self.count)))
    }
}

fn parse(line: &[u8]) -> Result<Event, String> {
    let mut members: IndexMap<String, Json> = serde_json::from_slice(line)
        .map_err(|_| "it is not one JSON object in UTF-8, as each must be with `events: true`")?;
    let state = members.shift_remove("state");
    if let Some(key) = members.keys().find(|key| !KINDS.contains(&key.as_str())) {
        let key = if key.len() > LONGEST_KEY { "..." } else { key };
        return Err(Problem::unknown(&Place::default(), "key", key, KINDS).to_string());
    }
    let (Some((kind, value)), true) = (members.pop(), members.is_empty()) else {
        return Err(format!("it needs exactly one of `{}`", KINDS.join("`, `")));
    };
    if state.is_some() && kind != "ask" {
        return Err(format!("`state` goes with `ask`, not with `{kind}`"));
    }
    let text = || (value.parse::<String>()).map_err(|_| format!("`{kind}` must be a string"));
    Ok(match kind.as_str() {
        "status" => Event::Status(text()?),
        "text" => Event::Part(Part::text(text()?)),
        "data" => Event::Part(Part::data(value)),
        "file" => Event::Part(value.parse().ok().filter(Part::is_file).ok_or(
            "`file` needs either `raw`, in base64, or `url`, and may have `filename` and `mediaType`",
        )?),
        "ask" if text()?.trim().is_empty() => return Err("the question is empty".into()),
        "ask" => Event::Ask(text()?, state),
        "reject" => Event::Reject(text()?),
        _ => Event::Fail(text()?),
    })
}

#[cfg(test)]
mod tests;
