//! Whether the parts of a peer's artifact are whole, or pieces. Only its stream tells.

use std::collections::HashMap;

use crosstie_a2a::{Artifact, TaskArtifactUpdateEvent};
use crosstie_engine::Content;

/// For each artifact seen in a stream: how many parts it came with, unless it was appended to.
#[derive(Default)]
pub(super) struct Arrivals(HashMap<String, Option<usize>>);

impl Arrivals {
    pub(super) fn note(&mut self, update: &TaskArtifactUpdateEvent) {
        let artifact = &update.artifact;
        let whole = (!update.append).then_some(artifact.parts.len());
        self.0.insert(artifact.artifact_id.clone(), whole);
    }

    /// All artifacts as one content. Of one that was only read, adjacent texts count as pieces.
    pub(super) fn content(&self, artifacts: &[Artifact]) -> Content {
        let parts = artifacts.iter().flat_map(
            |Artifact {
                 artifact_id, parts, ..
             }| match self.0.get(artifact_id) {
                Some(Some(whole)) if *whole == parts.len() => parts.clone(),
                Some(_) => Content::from_appended(parts).parts,
                None => Content::from_chunks(parts).parts,
            },
        );
        parts.collect::<Vec<_>>().into()
    }
}
