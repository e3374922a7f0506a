//! What a run gives back: to the caller as it comes, and to the journal at its end.

use crosstie_a2a::client::SMALLEST_CHUNK;
use crosstie_a2a::{Json, Part, Payload};
use crosstie_engine::{Call, CallError, Chunk, Content, Context, RESULT};
use serde::{Deserialize, Serialize};

use super::Run;
use super::events::{BOM, Event, Lines};

/// Marks the part of an outcome that is an [`Ending`]. No data from a program has a media type.
const ENDING: &str = "application/vnd.crosstie.ending+json";

/// The outcome of a run.
pub(super) struct Report {
    /// Left out if the task's artifact has them and no later run needs them.
    pub(super) parts: Vec<Part>,
    pub(super) ending: Option<Ending>,
}

/// How a run ended, unless it completed the task or failed. This is stored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ending {
    Ask {
        question: String,
        state: Option<Json>,
    },
    Reject(String),
}

impl Report {
    /// Reads a run's own outcome, or the result that a person settled it with.
    pub(super) fn from_outcome(outcome: Content) -> Self {
        let mut parts = outcome.parts;
        let ending = parts.pop_if(|part| part.as_data().is_some() && part.media_type == ENDING);
        Self {
            ending: ending.and_then(|part| part.as_data()?.parse().ok()),
            parts,
        }
    }

    fn into_outcome(self) -> Content {
        let mut outcome = Content::from_chunks(&self.parts);
        outcome.parts.extend(self.ending.map(|ending| Part {
            media_type: ENDING.into(),
            ..Part::data(Json::new(&ending).expect("an ending has only string keys"))
        }));
        outcome
    }
}

/// Takes in the output of one attempt.
pub(super) struct Output<'a> {
    run: &'a Run,
    task: &'a Context,
    size: usize,
    plain: Vec<u8>,
    lines: Lines,
    parts: Vec<Part>,
    /// The `ask`, `reject` or `fail`.
    last: Option<Event>,
    /// Whether the artifact may still hold the chunks of an attempt that did not end.
    is_stale: bool,
}

impl<'a> Output<'a> {
    pub(super) fn new(run: &'a Run, call: &'a Call) -> Self {
        Self {
            run,
            task: &call.task,
            size: 0,
            plain: Vec::new(),
            lines: Lines::default(),
            parts: Vec::new(),
            last: None,
            is_stale: call.attempt > 1,
        }
    }

    /// Output that we cannot read leaves us without knowing what the program did.
    pub(super) fn push(&mut self, piece: &[u8]) -> Result<(), CallError> {
        self.size += piece.len();
        self.check_size(self.size)?;
        if !self.run.program.has_events {
            self.plain.extend_from_slice(piece);
            return Ok(());
        }
        let events: Vec<_> = self.lines.push(piece).collect();
        events.into_iter().try_for_each(|event| self.take(event))
    }

    fn check_size(&self, size: usize) -> Result<(), CallError> {
        let limit = self.run.program.reply_limit;
        if size > limit {
            return Err(CallError::Lost(format!(
                "its output is over the limit of {limit} bytes (`limits.reply`)"
            )));
        }
        Ok(())
    }

    fn take(&mut self, event: Result<Event, String>) -> Result<(), CallError> {
        if matches!(self.last, Some(Event::Reject(_) | Event::Fail(_))) {
            return Ok(());
        }
        match event.map_err(CallError::Lost)? {
            Event::Status(text) => self.task.status(text),
            Event::Part(part) => {
                self.check_size(self.parts.len() * SMALLEST_CHUNK)?;
                self.task.check_depth([&part]).map_err(CallError::Lost)?;
                self.stream(part.clone(), Chunk::Next);
                self.parts.push(part);
            }
            last => self.last = Some(last),
        }
        Ok(())
    }

    fn stream(&mut self, part: Part, chunk: Chunk) {
        if self.run.program.is_checked {
            return;
        }
        if std::mem::take(&mut self.is_stale) {
            let mut content = self.run.earlier.clone();
            content.parts.push(part);
            self.task.artifact(RESULT, content, Chunk::First);
        } else {
            self.task.artifact(RESULT, part.into(), chunk);
        }
    }

    /// The call's result. `end` is the output's media type, or how the run went wrong.
    pub(super) fn finish(self, end: Result<String, CallError>) -> Result<Content, CallError> {
        match self.run.program.has_events {
            true => self.finish_events(end.map(drop)),
            false => self.finish_plain(end?),
        }
    }

    fn finish_plain(self, media_type: String) -> Result<Content, CallError> {
        let result = plain(self.plain, media_type);
        self.task
            .check_depth(&result.parts)
            .map_err(CallError::Lost)?;
        if self.run.program.is_checked {
            return Ok(result);
        }
        self.task.artifact(RESULT, result, Chunk::Whole);
        Ok(Content::default())
    }

    fn finish_events(mut self, end: Result<(), CallError>) -> Result<Content, CallError> {
        let tail = self.lines.finish().map_or(Ok(()), |event| self.take(event));
        let end = end.and(tail);
        // A program's own word on why it gave up says more than the exit code that follows it.
        let ending = match self.last.take() {
            Some(Event::Fail(reason)) => return Err(CallError::Definite(reason)),
            Some(Event::Reject(reason)) => Some(Ending::Reject(reason)),
            Some(Event::Ask(question, state)) => {
                end.map(|()| Some(Ending::Ask { question, state }))?
            }
            _ => end.map(|()| None)?,
        };
        if self.is_stale {
            self.stream(Part::text(""), Chunk::Next);
        }
        // Only now is it known which chunk was the last. An empty one adds nothing to a text.
        let last_part = self.parts.last().or(self.run.earlier.parts.last());
        if ending.is_none() && last_part.is_some_and(|part| part.as_text().is_some()) {
            self.stream(Part::text(""), Chunk::Last);
        }
        let is_needed = self.run.program.is_checked || matches!(ending, Some(Ending::Ask { .. }));
        let parts = if is_needed { self.parts } else { Vec::new() };
        Ok(Report { parts, ending }.into_outcome())
    }
}

/// The output of a program without events, as data, text or a file.
fn plain(output: Vec<u8>, media_type: String) -> Content {
    let Ok(text) = str::from_utf8(&output) else {
        let file = Payload::Raw(output.into()).into();
        return Part { media_type, ..file }.into();
    };
    let text = text.strip_prefix(BOM).unwrap_or(text);
    if text.is_empty() {
        return Content::default();
    }
    if text.trim_start().starts_with(['{', '['])
        && let Ok(data) = text.parse::<Json>()
    {
        return Part::data(data).into();
    }
    let line = text.strip_suffix("\r\n").or(text.strip_suffix('\n'));
    line.unwrap_or(text).into()
}
