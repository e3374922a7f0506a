//! What an agent gave back: text and data to print, and files to save.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::path::Path;

use anyhow::Context;
use crosstie_a2a::{Artifact, Json, Part, Payload, SendMessageResponse, StreamResponse, TaskState};
use indexmap::IndexMap;

use super::files::Folder;
use crate::cli::terminal::{self, safe};

/// How an artifact arrived, which tells the chunks of one thing from several things.
#[derive(Clone, Copy, PartialEq)]
enum Arrival {
    Whole,
    InChunks,
}

#[derive(Default)]
pub(super) struct Results {
    arrivals: HashMap<String, Arrival>,
}

/// The parts of an artifact or of a message.
struct Group<'a> {
    name: &'a str,
    parts: &'a [Part],
    /// Unknown for an artifact that was only seen in a snapshot.
    arrival: Option<Arrival>,
}

impl Results {
    pub(super) fn observe(&mut self, event: &StreamResponse) {
        if let StreamResponse::ArtifactUpdate(update) = event {
            let arrival = match update.append {
                true => Arrival::InChunks,
                false => Arrival::Whole,
            };
            let id = update.artifact.artifact_id.clone();
            self.arrivals.insert(id, arrival);
        }
    }

    pub(super) fn save(&self, reply: &SendMessageResponse, path: &Path) -> anyhow::Result<()> {
        let mut folder = Folder::new(path);
        for group in self.groups(reply) {
            let is_one_file = |a: &Part, b: &Part| {
                group.arrival == Some(Arrival::InChunks)
                    && !a.filename.is_empty()
                    && a.filename == b.filename
            };
            for run in group.parts.chunk_by(is_one_file) {
                let chunks: Vec<_> = run.iter().filter_map(bytes).collect();
                if chunks.is_empty() {
                    continue;
                }
                let name = [&run[0].filename, group.name]
                    .into_iter()
                    .find(|name| !name.is_empty());
                let saved = folder
                    .save(name.unwrap_or_default(), &chunks)
                    .with_context(|| format!("cannot save a file in {}", path.display()))?;
                terminal::note(format!("Saved {}", safe::line(&saved.to_string_lossy())));
            }
        }
        Ok(())
    }

    pub(super) fn print(&self, reply: &SendMessageResponse) -> anyhow::Result<()> {
        self.groups(reply).iter().try_for_each(Group::print)
    }

    /// The artifacts. Failing those, what the agent said as it completed.
    fn groups<'a>(&self, reply: &'a SendMessageResponse) -> Vec<Group<'a>> {
        let task = match reply {
            SendMessageResponse::Message(message) => return vec![Group::whole(&message.parts)],
            SendMessageResponse::Task(task) => task,
        };
        if task.artifacts.is_empty() && task.status.state == TaskState::Completed {
            let message = task.status.message.iter();
            return message.map(|it| Group::whole(&it.parts)).collect();
        }
        let group = |artifact: &'a Artifact| Group {
            name: &artifact.name,
            parts: &artifact.parts,
            arrival: self.arrivals.get(&artifact.artifact_id).copied(),
        };
        task.artifacts.iter().map(group).collect()
    }
}

impl<'a> Group<'a> {
    fn whole(parts: &'a [Part]) -> Self {
        Self {
            name: "",
            parts,
            arrival: Some(Arrival::Whole),
        }
    }

    fn print(&self) -> anyhow::Result<()> {
        let is_one_text = |a: &Part, b: &Part| {
            self.arrival != Some(Arrival::Whole) && a.as_text().and(b.as_text()).is_some()
        };
        for run in self.parts.chunk_by(is_one_text) {
            let text = match &run[0].payload {
                Payload::Text(_) => run.iter().filter_map(Part::as_text).collect(),
                Payload::Data(data) => lay_out(data),
                Payload::Url(url) => url.clone(),
                Payload::Raw(_) => continue,
            };
            let text = safe::text(&text);
            terminal::print(text.strip_suffix('\n').unwrap_or(&text))?;
        }
        Ok(())
    }
}

/// Prints a question, with the form that goes with it.
pub(super) fn print_question(parts: &[Part]) -> anyhow::Result<()> {
    Group::whole(parts).print()
}

fn bytes(part: &Part) -> Option<&[u8]> {
    match &part.payload {
        Payload::Raw(bytes) => Some(bytes),
        _ => None,
    }
}

/// One line for a program, and a line for each field for a person. Numbers keep their digits.
fn lay_out(data: &Json) -> String {
    let fields = std::io::stdout().is_terminal().then(|| data.parse().ok());
    let fields: Option<IndexMap<String, Json>> = fields.flatten();
    let pretty = fields.and_then(|fields| serde_json::to_string_pretty(&fields).ok());
    pretty.unwrap_or_else(|| data.to_string())
}
