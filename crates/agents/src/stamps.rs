//! Noticing that files have changed.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

/// Some files as they were at one moment. One that is missing counts too.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stamps(BTreeMap<PathBuf, Option<Stamp>>);

#[derive(Clone, Debug, PartialEq)]
struct Stamp {
    modified: Option<SystemTime>,
    length: u64,
    /// A file that is moved into place may bring the same time.
    inode: u64,
}

impl Stamps {
    /// Looks at files, through any links.
    pub fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let stamps = paths.into_iter().map(|path| {
            let stamp = path.metadata().ok().map(|file| Stamp {
                modified: file.modified().ok(),
                length: file.len(),
                inode: file.ino(),
            });
            (path, stamp)
        });
        Self(stamps.collect())
    }

    /// The same files as they are now.
    pub fn again(&self) -> Self {
        Self::of(self.0.keys().cloned())
    }

    /// Adds the files of `other`. Those that are in both keep their stamp.
    pub fn add(&mut self, other: &Self) {
        for (path, stamp) in &other.0 {
            self.0.entry(path.clone()).or_insert_with(|| stamp.clone());
        }
    }
}
