//! A task as people read it, rather than as it was streamed.

use std::collections::HashSet;

use crosstie_a2a::Task;

use super::Machine;
use crate::Content;
use crate::event::Event;

impl Machine {
    /// The task now, with the chunks of each text and file put together.
    pub(crate) fn whole_task(&self) -> Task {
        let mut appended = HashSet::new();
        for event in &self.events {
            if let Event::Artifact {
                artifact, append, ..
            } = event
            {
                match *append {
                    true => appended.insert(&artifact.artifact_id),
                    false => appended.remove(&artifact.artifact_id),
                };
            }
        }
        let mut task = self.snapshot(self.seq());
        for artifact in &mut task.artifacts {
            if appended.contains(&artifact.artifact_id) {
                artifact.parts = Content::from_appended(&artifact.parts).parts;
            }
        }
        task
    }
}
