use std::fmt;
use std::ops::Bound;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A place in a task's tree of branches and calls.
///
/// Entries are found by place and not by order of arrival, so branches that run side by side
/// replay correctly however they interleave.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
#[schemars(rename = "JournalPath")]
pub struct Path(Arc<[u32]>);

impl Path {
    pub(crate) fn child(&self, index: u32) -> Self {
        Self(self.0.iter().copied().chain([index]).collect())
    }

    /// The place after this one, in the same branch.
    pub(crate) fn next(&self) -> Option<Self> {
        let (last, branch) = self.0.split_last()?;
        Some(Self(branch.iter().copied().chain([last + 1]).collect()))
    }

    /// The place before this one, in the same branch.
    pub(crate) fn previous(&self) -> Option<Self> {
        let (last, branch) = self.0.split_last()?;
        let last = last.checked_sub(1)?;
        Some(Self(branch.iter().copied().chain([last]).collect()))
    }

    /// The index at each depth.
    pub fn indexes(&self) -> &[u32] {
        &self.0
    }

    /// This path and all beneath it, as a range of a sorted collection.
    pub(crate) fn and_beneath(&self) -> (Bound<Self>, Bound<Self>) {
        (
            Bound::Included(self.clone()),
            Bound::Excluded(self.child(u32::MAX)),
        )
    }
}

impl std::borrow::Borrow<[u32]> for Path {
    fn borrow(&self) -> &[u32] {
        &self.0
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for index in self.indexes() {
            write!(f, "{separator}{index}")?;
            separator = ".";
        }
        Ok(())
    }
}
