//! What happened to one task, light enough to be read again each time that it changes.

use crosstie_a2a::{Error, Json, Part, Payload, Role, Task};
use schemars::JsonSchema;
use serde::Serialize;

use super::Engine;
use crate::journal::Intent;
use crate::machine::Machine;
use crate::store::Read;
use crate::timeline::Activity;
use crate::{TaskId, TaskReport, TaskSummary, View};

/// More text or data than this is left to be fetched as a file.
const LONGEST_INLINE: usize = 256 * 1024;

/// A revision names each unfinished task of a tree, and must fit into an address.
const MOST_WATCHED: usize = 64;

/// A task's conversation, artifacts and timeline.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Story {
    /// Whose it is and where it stands.
    pub summary: TaskSummary,
    /// Stands for this state of the task and its descendants.
    pub revision: String,
    /// The caller's messages, and the questions.
    pub messages: Vec<Remark>,
    /// What its status says.
    pub status: Vec<Piece>,
    /// Its results.
    pub artifacts: Vec<Exhibit>,
    /// What it did.
    pub timeline: Activity,
}

/// A message of a conversation.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Remark {
    /// Who sent it.
    pub role: Role,
    /// What it says.
    pub pieces: Vec<Piece>,
}

/// An artifact, with its chunks put together.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Exhibit {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub pieces: Vec<Piece>,
}

/// What went into an entry of the journal, and what came out.
#[derive(Debug, Serialize, JsonSchema)]
pub struct EntryValues {
    /// The arguments, or the question.
    pub input: Vec<Piece>,
    /// The result, or the answer.
    pub output: Vec<Piece>,
}

/// A part, without the bytes of a file.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Piece {
    /// Text, or the beginning of a long one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Data, unless there is much of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
    /// Where its sender says that a file is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Its name among the task's files.
    pub file: String,
    /// How many bytes it has, if they are not all here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<usize>,
    /// The name that its sender gave it.
    pub filename: String,
    /// The media type that its sender gave it.
    pub media_type: String,
}

impl Piece {
    fn all(source: &str, parts: &[Part]) -> Vec<Self> {
        let parts = parts.iter().enumerate();
        parts
            .map(|(index, part)| Self::of(format!("{source}-{index}"), part))
            .collect()
    }

    fn of(file: String, part: &Part) -> Self {
        let mut piece = Self {
            file,
            filename: part.filename.clone(),
            media_type: part.media_type.clone(),
            ..Self::default()
        };
        match &part.payload {
            Payload::Text(text) => {
                piece.text = Some(text[..text.floor_char_boundary(LONGEST_INLINE)].into());
                piece.size = Some(text.len()).filter(|size| *size > LONGEST_INLINE);
            }
            Payload::Data(data) if data.as_str().len() > LONGEST_INLINE => {
                piece.media_type = "application/json".into();
                piece.size = Some(data.as_str().len());
            }
            Payload::Data(data) => piece.data = Some(data.clone()),
            Payload::Raw(bytes) => piece.size = Some(bytes.len()),
            Payload::Url(url) => piece.url = Some(url.clone()),
        }
        piece
    }
}

impl Engine {
    /// What happened to a task, or nothing if it is still at the revision `known`. Finding that out
    /// reads only heads, so it may be asked often, and it sees what any node has committed.
    pub async fn story(&self, id: &str, known: Option<&str>) -> Result<Option<Story>, Error> {
        if let Some(known) = known
            && known.starts_with(id)
            && self.is_still(known).await?
        {
            return Ok(None);
        }
        let machine = self.machine(id).await?;
        let task = machine.whole_task();
        let report = self.report_on(machine).await?;
        let messages = task.history.iter().enumerate();
        let messages = messages.map(|(index, message)| Remark {
            role: message.role,
            pieces: Piece::all(&format!("message-{index}"), &message.parts),
        });
        let artifacts = task.artifacts.iter().enumerate();
        let artifacts = artifacts.map(|(index, artifact)| Exhibit {
            name: artifact.name.clone(),
            pieces: Piece::all(&format!("artifact-{index}"), &artifact.parts),
        });
        Ok(Some(Story {
            revision: revision(&report),
            messages: messages.collect(),
            status: Piece::all("status-0", status_parts(&task)),
            artifacts: artifacts.collect(),
            timeline: Activity::of(&report),
            summary: report.summary,
        }))
    }

    /// The values of the entry at `path` in a task's journal, if it has such an entry.
    pub async fn entry(&self, id: &str, path: &str) -> Result<Option<EntryValues>, Error> {
        let activity = self.activity(id, path).await?;
        Ok(activity.map(|activity| EntryValues {
            input: Piece::all(&format!("input-{path}"), &activity.input.parts),
            output: Piece::all(&format!("output-{path}"), &activity.output.parts),
        }))
    }

    /// The whole part that a [`Piece`] of this task names as its `file`.
    pub async fn file(&self, id: &str, file: &str) -> Result<Option<Part>, Error> {
        let [source, place, index] = file.split('-').collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        let parts = match source {
            "input" => self.activity(id, place).await?.map(|it| it.input.parts),
            "output" => self.activity(id, place).await?.map(|it| it.output.parts),
            _ => {
                let task = self.machine(id).await?.whole_task();
                match source {
                    "message" => nth(task.history, place).map(|it| it.parts),
                    "artifact" => nth(task.artifacts, place).map(|it| it.parts),
                    "status" => task.status.message.map(|it| it.parts),
                    _ => None,
                }
            }
        };
        Ok(parts.and_then(|parts| nth(parts, index)))
    }

    pub(super) async fn activity(&self, id: &str, path: &str) -> Result<Option<Activity>, Error> {
        let report = TaskReport::alone(self.machine(id).await?);
        let mut activities = Activity::of(&report).children.into_iter();
        Ok(activities.find(|it| it.path.as_deref() == Some(path)))
    }

    pub(super) async fn machine(&self, id: &str) -> Result<Machine, Error> {
        let stored = self.find(&View::everything(), id, Read::Everything).await?;
        Ok(Machine::restore(stored)?)
    }

    async fn is_still(&self, revision: &str) -> Result<bool, Error> {
        for (count, watched) in revision.split('_').enumerate() {
            let parsed = watched.split_once('.').and_then(|(id, version)| {
                Some((id.parse::<TaskId>().ok()?, version.parse::<u64>().ok()?))
            });
            let Some((id, version)) = parsed.filter(|_| count < MOST_WATCHED) else {
                return Ok(false);
            };
            let stored = self.shared.store.load(id, Read::Head).await?;
            if stored.map_or(0, |stored| stored.head.version) != version {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn nth<T>(list: Vec<T>, index: &str) -> Option<T> {
    list.into_iter().nth(index.parse().ok()?)
}

pub(super) fn status_parts(task: &Task) -> &[Part] {
    let message = task.status.message.as_ref();
    message.map(|it| &it.parts[..]).unwrap_or_default()
}

/// The version of the task and of each descendant that can still change. With too many of those it
/// is empty, which is never current.
fn revision(report: &TaskReport) -> String {
    let mut watched = vec![format!("{}.{}", report.summary.id, report.version)];
    let mut parents = vec![report];
    while let Some(parent) = parents.pop() {
        for entry in &parent.journal {
            match (&entry.child, &entry.opening.intent) {
                (Some(child), _) => {
                    if !child.summary.state.is_terminal() {
                        watched.push(format!("{}.{}", child.summary.id, child.version));
                    }
                    parents.push(child);
                }
                (None, Intent::Child { task, .. }) if entry.closing.is_none() => {
                    watched.push(format!("{task}.0"));
                }
                _ => {}
            }
        }
    }
    if watched.len() > MOST_WATCHED {
        watched.clear();
    }
    watched.join("_")
}
